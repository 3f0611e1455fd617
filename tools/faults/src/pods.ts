import type { AppName } from '@belay/api';
import { LOOPBACK, onFreePort } from '@belay/sandbox';
import type { ApiProxy, Replica, ReplicaOptions, World } from './harness';

/** The lease is short so that a crash costs seconds, but long enough for a busy machine to renew it. */
export const LEASE = 4000;
export const STUCK_AFTER = 2000;

export const SETTINGS = {
  BELAY_LEASE: `${LEASE}ms`,
  BELAY_STUCK_AFTER: `${STUCK_AFTER}ms`,
  BELAY_RECHECK: '1s',
  BELAY_RETRY_MAX: '1s',
  // A run that is stopped at its fault keeps its helm slot until every run of its batch has reached its own fault.
  BELAY_CONCURRENCY: '32',
  BELAY_FLUX: 'enforce',
};

/** One Pod of an app, behind a proxy. Each restart starts a new replica in it. */
export class AppPod {
  private readonly replicas: Replica[] = [];

  private constructor(
    private readonly world: World,
    readonly app: AppName,
    readonly proxy: ApiProxy,
    private readonly settings: ReplicaOptions['settings'],
  ) {}

  static async start(world: World, app: AppName, settings?: ReplicaOptions['settings']): Promise<AppPod> {
    const pod = new AppPod(world, app, await world.startProxy(app), settings);
    await pod.restart();
    return pod;
  }

  /** Where the guard's webhook listens now. */
  webhookPort = 0;

  get replica(): Replica {
    const replica = this.replicas.at(-1);
    if (!replica) throw new Error(`The ${this.app} has not been started.`);
    return replica;
  }

  /** Starts the next replica. The last one must have ended, or be frozen. */
  async restart(): Promise<void> {
    const { world, app, proxy } = this;
    await onFreePort(async (port) => {
      const address = app === 'metadata-guard' ? { BELAY_WEBHOOK_ADDRESS: `${LOOPBACK}:${port}` } : {};
      this.replicas.push(await world.startApp(app, { proxy, settings: { ...this.settings, ...address } }));
      this.webhookPort = port;
    });
  }

  /** How often a replica of it has lost its Lease. */
  lapses(): number {
    return this.logs().filter((line) => JSON.stringify(line).includes('lost the Lease')).length;
  }

  /** The lines that all its replicas have logged. */
  logs(): unknown[] {
    return this.replicas.flatMap((replica) => replica.logs());
  }
}

/** Throws if a replica has exited although no fault killed it. */
export async function expectRunning(pods: readonly Pick<AppPod, 'replica'>[]): Promise<void> {
  const ended = pods.find(({ replica }) => !replica.running)?.replica;
  if (ended) throw new Error(`${ended.id} ${await ended.exited}. Its log ends with:\n${ended.output().slice(-2000)}`);
}
