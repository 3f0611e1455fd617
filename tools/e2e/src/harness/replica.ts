import { join } from 'node:path';
import {
  App,
  bundleOf,
  ensurePrograms,
  privateHome,
  userOf,
  type ApiProxy,
  type AppName,
  type ControlPlane,
} from '@belay/sandbox';
import { APPS_DIR } from './bundles';
import type { HelmVersion } from './cluster';
import type { HelmRecord } from './helm-record';

export interface ReplicaOptions {
  /** Environment, such as `{ BELAY_RECHECK: '1h' }`. `undefined` unsets one of the harness's own. */
  settings?: Record<string, string | undefined>;
  helm?: HelmVersion;
  /** Put it behind a new proxy, or behind this one, which may have rules already. Its helm goes through it too. */
  proxy?: boolean | ApiProxy;
  /** `false` returns at once, for an app that is not expected to become ready. */
  wait?: boolean;
}

/** What the replicas of one world share. */
export interface Stage {
  dir: string;
  plane: ControlPlane;
  natsUrl: string;
  helmRecord: HelmRecord;
}

/** One process of an app in a test. */
export class Replica extends App {
  private constructor(
    /** As in `deployer-2`. */
    readonly id: string,
    name: AppName,
    env: NodeJS.ProcessEnv,
    logFile: string,
    private readonly ownProxy: ApiProxy | undefined,
  ) {
    super({ name, bundle: bundleOf(APPS_DIR, name), env, logFile });
  }

  static async launch(
    { dir, plane, natsUrl, helmRecord }: Stage,
    name: AppName,
    id: string,
    { settings, helm, proxy }: { settings?: NodeJS.ProcessEnv; helm: HelmVersion; proxy?: ApiProxy },
  ): Promise<Replica> {
    const program = `helm${helm}` as const;
    const env = {
      ...privateHome(join(dir, id)),
      KUBECONFIG: proxy?.kubeconfig ?? plane.kubeconfigFor(userOf(name)),
      BELAY_NATS_URL: natsUrl,
      BELAY_HELM: helmRecord.wrap((await ensurePrograms([program]))[program], name, id),
      BELAY_KUSTOMIZE: (await ensurePrograms(['kubectl'])).kubectl,
      BELAY_LOG_LEVEL: 'debug',
      ...settings,
    };
    return new Replica(id, name, env, join(dir, `${id}.log`), proxy);
  }

  get proxy(): ApiProxy {
    if (!this.ownProxy) throw new Error(`${this.id} has no proxy. Start it with proxy: true.`);
    return this.ownProxy;
  }

  /** The text of its `/metrics`. */
  async metrics(): Promise<string> {
    return (await fetch(new URL('/metrics', this.url))).text();
  }
}
