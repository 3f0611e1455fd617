import { createHash } from 'node:crypto';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { locationOf, type FluxLocation } from '@belay/flux';
import { manifestObjects, readHistory, readPayload, type History, type Payload, type Revision } from '@belay/helm';
import { Client, Connection, Secrets, ServiceAccounts } from '@belay/k8s';
import { writeKubeconfig, type ControlPlane } from '@belay/sandbox';
import { parse } from 'yaml';
import * as z from 'zod';
import type { TestCluster } from '../cluster';
import type { ManagedHelmRelease } from './object';
import { startStorageRedirect } from './storage-redirect';

/** What the stand-in works with. */
export interface StandInContext {
  dir: string;
  client: Client;
  kubeconfigText: string;
  tls: ControlPlane['tls'];
  run: TestCluster['run'];
  signal: AbortSignal;
  /** The folder of the helm plugin that labels objects. */
  plugins: string;
}

export interface ObservedRevision {
  revision: Revision;
  payload: Payload;
  /** Flux takes a revision whose digest it does not know for someone else's. */
  digest: string;
}

const sandboxKubeconfig = z.object({
  clusters: z.tuple([
    z.object({ cluster: z.object({ server: z.string(), 'certificate-authority-data': z.string() }) }),
  ]),
  users: z.tuple([z.object({ user: z.object({ token: z.string() }) })]),
});

export const digestOf = (value: unknown): string =>
  `sha256:${createHash('sha256')
    .update(JSON.stringify(value ?? {}))
    .digest('hex')}`;

/** The cluster and the Helm release of one HelmRelease, for one reconcile. */
export class ReleaseClient {
  readonly client: Client;
  readonly location: FluxLocation;

  private constructor(
    private readonly context: StandInContext,
    object: ManagedHelmRelease,
    private readonly kubeconfig: string,
    private readonly user: string | undefined,
  ) {
    this.client = new Client(Connection.fromUntrusted(kubeconfig), { fieldManager: 'helm-controller' }).as(user);
    this.location = locationOf(object);
  }

  /** Undefined if its kubeconfig or its ServiceAccount is gone. */
  static async open(context: StandInContext, object: ManagedHelmRelease): Promise<ReleaseClient | undefined> {
    const { namespace } = object.metadata;
    const { kubeConfig, serviceAccountName: name } = object.spec;
    const user = name && `system:serviceaccount:${namespace}:${name}`;
    if (!kubeConfig) {
      const isGone = name && !(await context.client.get(ServiceAccounts, { namespace, name }));
      return isGone ? undefined : new ReleaseClient(context, object, context.kubeconfigText, user);
    }
    const data = (await context.client.get(Secrets, { namespace, name: kubeConfig.secretRef.name }))?.data;
    const encoded = kubeConfig.secretRef.key ? data?.[kubeConfig.secretRef.key] : (data?.value ?? data?.['value.yaml']);
    return encoded === undefined
      ? undefined
      : new ReleaseClient(context, object, Buffer.from(encoded, 'base64').toString(), user);
  }

  close(): void {
    this.client.connection.close();
  }

  history(): Promise<History> {
    const { name, storageNamespace: namespace } = this.location;
    return readHistory(this.client, { namespace, name });
  }

  /** The newest revision that Helm can decode. */
  async last(): Promise<ObservedRevision | undefined> {
    for (const revision of (await this.history()).toReversed()) {
      const read = await readPayload(this.client, revision);
      if (read.state !== 'read') continue;
      return { revision, payload: read.payload, digest: digestOf([revision.number, read.payload]) };
    }
    return undefined;
  }

  /** Helm tells storage in which it can decode nothing from storage that is empty. */
  async isEmpty(): Promise<boolean> {
    return (await this.history()).length === 0;
  }

  async inventory({ payload }: ObservedRevision): Promise<ManagedHelmRelease['status']['inventory']> {
    const objects = await manifestObjects(this.client, payload.manifest, this.location.targetNamespace);
    const entries = objects.map(({ apiVersion, kind, namespace = '', name }) => {
      const [v = '', group = ''] = apiVersion.split('/').reverse();
      return { id: [namespace, name.replaceAll(':', '__'), group, kind].join('_'), v };
    });
    return { entries };
  }

  /** Runs the real helm on the release, and gives its error if it failed. */
  async helm(command: string, args: string[], input?: string): Promise<string | undefined> {
    const { name, storageNamespace, targetNamespace } = this.location;
    const { clusters, users } = sandboxKubeconfig.parse(parse(this.kubeconfig));
    const { server, 'certificate-authority-data': ca } = clusters[0].cluster;
    const direct = { server, ca: Buffer.from(ca, 'base64').toString() };
    const redirect =
      storageNamespace === targetNamespace
        ? undefined
        : await startStorageRedirect(this.context.tls, direct, { from: targetNamespace, to: storageNamespace });
    const kubeconfig = writeKubeconfig(this.scratch('kubeconfig'), { ...(redirect ?? direct), ...users[0].user });
    const as = this.user ? ['--kube-as-user', this.user] : [];
    this.context.signal.throwIfAborted();
    const run = this.context.run('helm4', [command, name, ...args, '-n', targetNamespace, ...as], {
      kubeconfig,
      input,
      env: { HELM_PLUGINS: this.context.plugins },
    });
    const kill = (): void => void run.kill('SIGKILL');
    this.context.signal.addEventListener('abort', kill);
    try {
      await run;
      this.context.signal.throwIfAborted();
      return undefined;
    } catch (error) {
      this.context.signal.throwIfAborted();
      const { stderr } = z.object({ stderr: z.string() }).parse(error);
      return stderr.replace(/^[^]*?Error: ([A-Z]+ FAILED: )?/, '').trim();
    } finally {
      this.context.signal.removeEventListener('abort', kill);
      redirect?.stop();
    }
  }

  save(archive: Buffer): string {
    const file = this.scratch('chart.tgz');
    writeFileSync(file, archive);
    return file;
  }

  private scratch(name: string): string {
    return join(mkdtempSync(join(this.context.dir, 'flux-')), name);
  }
}
