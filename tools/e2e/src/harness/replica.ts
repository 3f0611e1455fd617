import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { AppName } from '@belay/api';
import { ensurePrograms } from '@belay/programs';
import {
  AppProcess,
  entryPointFor,
  LOOPBACK,
  privateHome,
  writeKubeconfig,
  type ControlPlane,
  type Installation,
} from '@belay/sandbox';
import { execa } from 'execa';
import { APPS_DIR, precompiled } from './bundles';
import type { HelmVersion } from './cluster';
import type { HelmRunLog } from './helm-runs';
import type { ApiProxy } from './proxy/proxy';

export interface ReplicaOptions {
  /** Environment, such as `{ BELAY_RECHECK: '1h' }`. `undefined` unsets one of the chart's or the harness's. */
  settings?: Record<string, string | undefined>;
  helm?: HelmVersion;
  /** Put it behind a new proxy, or behind this one, which may have rules already. Its helm goes through it too. */
  proxy?: boolean | ApiProxy;
  /** `false` returns at once, for an app that is not expected to become ready. */
  wait?: boolean;
}

/** What the replicas of one world share. */
export interface ReplicaContext {
  dir: string;
  plane: ControlPlane;
  installation: Installation;
  natsUrl: string;
  helmRunLog: HelmRunLog;
}

/** One process of an app in a test. */
export class Replica extends AppProcess {
  private constructor(
    /** As in `deployer-2`. */
    readonly id: string,
    name: AppName | 'all',
    args: string[],
    env: NodeJS.ProcessEnv,
    logFile: string,
    private readonly ownProxy: ApiProxy | undefined,
  ) {
    super({ name, nodeArgs: precompiled(), bundle: entryPointFor(APPS_DIR, name), args, env, logFile });
  }

  static async launch(
    { dir, plane, installation, natsUrl, helmRunLog }: ReplicaContext,
    name: AppName | 'all',
    id: string,
    { settings, helm, proxy }: { settings?: NodeJS.ProcessEnv; helm: HelmVersion; proxy?: ApiProxy },
  ): Promise<Replica> {
    const program = `helm${helm}` as const;
    const { args, token, env: deployed } = await installation.launchOf(name, natsUrl);
    const env = {
      ...deployed,
      ...privateHome(join(dir, id)),
      KUBECONFIG: proxy?.kubeconfig ?? writeKubeconfig(join(dir, `${id}.kubeconfig`), { ...plane.access(), token }),
      BELAY_HTTP_ADDRESS: `${LOOPBACK}:0`,
      BELAY_HELM: helmRunLog.wrap((await ensurePrograms([program]))[program], name, id),
      BELAY_KUSTOMIZE: (await ensurePrograms(['kubectl'])).kubectl,
      BELAY_LOG_LEVEL: 'debug',
      ...settings,
    };
    return new Replica(id, name, args, env, join(dir, `${id}.log`), proxy);
  }

  get proxy(): ApiProxy {
    if (!this.ownProxy) throw new Error(`${this.id} has no proxy. Start it with proxy: true.`);
    return this.ownProxy;
  }

  /** Lets it take only so much more memory than it has now. Past that it dies, as in a Pod. */
  async capMemory(mebibytes: number): Promise<void> {
    const kibibytes = Number(/^VmData:\s*(\d+)/m.exec(await readFile(`/proc/${this.pid}/status`, 'utf8'))?.[1]);
    await execa('prlimit', [`--pid=${this.pid}`, `--data=${(kibibytes + mebibytes * 1024) * 1024}:`]);
  }

  /** The text of its `/metrics`. */
  async metrics(): Promise<string> {
    return (await fetch(new URL('/metrics', this.url))).text();
  }
}
