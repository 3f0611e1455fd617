import type { AppName } from '@belay/api';
import { ConfigMaps, formatKey, Namespaces, type AnyObject, type Client, type Kind } from '@belay/k8s';
import * as z from 'zod';
import { deploymentOf } from '../app';
import { untilAllowed, untilDefinitionsAreServed } from '../install';
import type { NatsLogin } from '../nats';
import { grantsIn, type Grant } from './grants';
import { readPod, type Pod } from './pod';
import type { RenderedObject } from './render';

const NATS = 'belay-nats';
/** An app's token never needs to expire: no kubelet renews it, and its signing key dies with the sandbox. */
const TOKEN_SECONDS = 10 * 365 * 86_400;
/** These settings name Services or every interface, so the sandbox replaces them with addresses on loopback. */
const ADDRESSES = ['BELAY_HTTP_ADDRESS', 'BELAY_WEBHOOK_ADDRESS', 'BELAY_WEBHOOK_SERVICE'];

const idOf = ({ kind, metadata }: RenderedObject): string => `${kind} ${formatKey(metadata)}`;

const tokenSchema = z.object({ status: z.object({ token: z.string() }) });

/** An app as its Deployment would run it, but for the addresses. */
export interface AppLaunch extends Pick<Pod, 'args' | 'env'> {
  token: string;
}

/** Belay's chart in a cluster that has no nodes. The caller does the kubelet's work and starts the apps. */
export class Installation {
  #manifests: readonly RenderedObject[];

  /** `installed` is what the cluster has of the chart already. */
  constructor(
    private readonly client: Client,
    readonly namespace: string,
    installed: readonly RenderedObject[] = [],
  ) {
    this.#manifests = installed;
  }

  get grants(): Grant[] {
    return grantsIn(this.#manifests);
  }

  /** Installs or upgrades the chart, and waits until its kinds are served and its permissions are in effect. */
  async apply(rendered: readonly RenderedObject[], signal?: AbortSignal): Promise<void> {
    const { client } = this;
    const before = new Map(this.#manifests.map((manifest) => [idOf(manifest), manifest]));
    // In an upgrade the chart looks its password up. `helm template` cannot, and has made a new one.
    this.#manifests = rendered.map((one) => (one.kind === 'Secret' && before.get(idOf(one))) || one);
    for (const manifest of rendered) before.delete(idOf(manifest));

    const options = { force: true, fieldManager: 'sandbox', signal };
    await client.apply(Namespaces, { metadata: { name: this.namespace } }, options);
    const kindOf = async ({ apiVersion, kind }: RenderedObject): Promise<Kind<AnyObject>> => {
      const served = await client.discover(apiVersion, kind, { signal });
      if (!served) throw new Error(`The chart has a ${kind}, and the sandbox does not serve ${apiVersion}.`);
      return served;
    };
    await Promise.all([
      ...this.#manifests.map(async (one) => client.apply(await kindOf(one), one, options)),
      ...[...before.values()].map(async (one) => client.delete(await kindOf(one), one.metadata, { signal })),
    ]);

    const lastOfEachRole = new Map(this.grants.map((grant) => [`${grant.user} ${grant.namespace}`, grant]));
    await Promise.all([
      untilDefinitionsAreServed(client, signal),
      ...[...lastOfEachRole.values()].map(({ user, ...permission }) => untilAllowed(client, user, permission, signal)),
    ]);
  }

  /** Returns an app's arguments, environment and token. If the chart sets a NATS URL, `natsUrl` replaces it. */
  async launchOf(app: AppName | 'all', natsUrl: string): Promise<AppLaunch> {
    const key = { namespace: this.namespace, name: deploymentOf(app) };
    const { args, env, account } = await readPod(this.client, 'Deployment', key);
    if (!account) throw new Error(`Deployment ${key.name} mounts no token, so it could not reach the API server.`);
    for (const name of ADDRESSES) delete env[name];
    env.BELAY_NATS_URL &&= natsUrl;

    const answer = await this.client.request({
      method: 'POST',
      path: `/api/v1/namespaces/${account.namespace}/serviceaccounts/${account.name}/token`,
      body: {
        apiVersion: 'authentication.k8s.io/v1',
        kind: 'TokenRequest',
        spec: { expirationSeconds: TOKEN_SECONDS },
      },
      repeatable: true,
    });
    return { args, env, token: tokenSchema.parse(answer).status.token };
  }

  /** What the chart's own NATS would ask of a client. Undefined if the chart brings none. */
  async natsLogin(): Promise<NatsLogin | undefined> {
    const key = { namespace: this.namespace, name: NATS };
    const config = (await this.client.get(ConfigMaps, key))?.data?.['nats.conf'];
    if (config === undefined) return undefined;
    const user = /^authorization \{([^{}]+)\}/m.exec(config)?.[1];
    if (!user) throw new Error(`The nats.conf of ConfigMap ${NATS} has no authorization block with one user.`);
    return { user, env: (await readPod(this.client, 'StatefulSet', key)).env };
  }
}
