import { createHash } from 'node:crypto';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { locationOf, type FluxLocation } from '@belay/flux';
import { manifestObjects, readHistory, readPayload, type History, type Payload, type Revision } from '@belay/helm';
import { Client, Connection, Secrets, ServiceAccounts } from '@belay/k8s';
import { writeKubeconfig, type ControlPlane } from '@belay/sandbox';
import { parse } from 'yaml';
import * as z from 'zod';
import type { Cluster } from '../cluster';
import type { Subject } from './object';
import { startStorageDetour } from './storage-detour';

/** What the stand-in works with. */
export interface Rig {
  dir: string;
  client: Client;
  kubeconfigText: string;
  tls: ControlPlane['tls'];
  run: Cluster['run'];
  signal: AbortSignal;
  /** The folder of the helm plugin that labels objects. */
  plugins: string;
}

export interface Stored {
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

/** The cluster and the release of one HelmRelease, for one pass. */
export class Site {
  readonly client: Client;
  readonly location: FluxLocation;

  private constructor(
    private readonly rig: Rig,
    subject: Subject,
    private readonly kubeconfig: string,
    private readonly user: string | undefined,
  ) {
    this.client = new Client(Connection.fromUntrusted(kubeconfig), { fieldManager: 'helm-controller' }).as(user);
    this.location = locationOf(subject);
  }

  /** Undefined if its kubeconfig or its ServiceAccount is gone. */
  static async open(rig: Rig, subject: Subject): Promise<Site | undefined> {
    const { namespace } = subject.metadata;
    const { kubeConfig, serviceAccountName: name } = subject.spec;
    const user = name && `system:serviceaccount:${namespace}:${name}`;
    if (!kubeConfig) {
      const isGone = name && !(await rig.client.get(ServiceAccounts, { namespace, name }));
      return isGone ? undefined : new Site(rig, subject, rig.kubeconfigText, user);
    }
    const data = (await rig.client.get(Secrets, { namespace, name: kubeConfig.secretRef.name }))?.data;
    const encoded = kubeConfig.secretRef.key ? data?.[kubeConfig.secretRef.key] : (data?.value ?? data?.['value.yaml']);
    return encoded === undefined ? undefined : new Site(rig, subject, Buffer.from(encoded, 'base64').toString(), user);
  }

  close(): void {
    this.client.connection.close();
  }

  history(): Promise<History> {
    const { name, storageNamespace: namespace } = this.location;
    return readHistory(this.client, { namespace, name });
  }

  /** The newest revision that Helm can decode. */
  async last(): Promise<Stored | undefined> {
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

  async inventory({ payload }: Stored): Promise<Subject['status']['inventory']> {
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
    const detour =
      storageNamespace === targetNamespace
        ? undefined
        : await startStorageDetour(this.rig.tls, direct, { from: targetNamespace, to: storageNamespace });
    const kubeconfig = writeKubeconfig(this.scratch('kubeconfig'), { ...(detour ?? direct), ...users[0].user });
    const as = this.user ? ['--kube-as-user', this.user] : [];
    this.rig.signal.throwIfAborted();
    const run = this.rig.run('helm4', [command, name, ...args, '-n', targetNamespace, ...as], {
      kubeconfig,
      input,
      env: { HELM_PLUGINS: this.rig.plugins },
    });
    const kill = (): void => void run.kill('SIGKILL');
    this.rig.signal.addEventListener('abort', kill);
    try {
      await run;
      this.rig.signal.throwIfAborted();
      return undefined;
    } catch (error) {
      this.rig.signal.throwIfAborted();
      const { stderr } = z.object({ stderr: z.string() }).parse(error);
      return stderr.replace(/^[^]*?Error: ([A-Z]+ FAILED: )?/, '').trim();
    } finally {
      this.rig.signal.removeEventListener('abort', kill);
      detour?.stop();
    }
  }

  save(archive: Buffer): string {
    const file = this.scratch('chart.tgz');
    writeFileSync(file, archive);
    return file;
  }

  private scratch(name: string): string {
    return join(mkdtempSync(join(this.rig.dir, 'flux-')), name);
  }
}
