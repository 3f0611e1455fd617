import type { AppName } from '@belay/api';
import { LOOPBACK, onFreePort } from '@belay/sandbox';
import type { ApiProxy, Replica, ReplicaOptions, World } from './harness';

/** Short, so that a crash costs seconds, and long enough for a busy machine to renew in. */
export const LEASE = 4000;
export const STUCK_AFTER = 2000;

export const SETTINGS = {
  BELAY_LEASE: `${LEASE}ms`,
  BELAY_STUCK_AFTER: `${STUCK_AFTER}ms`,
  BELAY_RECHECK: '1s',
  BELAY_RETRY_MAX: '1s',
  // A run that is stopped at its fault keeps its helm slot until the rest of its wave has got there.
  BELAY_CONCURRENCY: '32',
  BELAY_FLUX: 'enforce',
};

/** One place in a Deployment: a replica behind a proxy, and those that take its place. */
export class Member {
  private readonly replicas: Replica[] = [];

  private constructor(
    private readonly world: World,
    readonly app: AppName,
    readonly proxy: ApiProxy,
    private readonly settings: ReplicaOptions['settings'],
  ) {}

  static async start(world: World, app: AppName, settings?: ReplicaOptions['settings']): Promise<Member> {
    const member = new Member(world, app, await world.startProxy(app), settings);
    await member.restart();
    return member;
  }

  /** Where the guard's webhook listens now. */
  webhookPort = 0;

  get replica(): Replica {
    const replica = this.replicas.at(-1);
    if (!replica) throw new Error(`The ${this.app} has not been started.`);
    return replica;
  }

  /** Starts the next replica. The last one must have ended. */
  async restart(): Promise<void> {
    const { world, app, proxy } = this;
    await onFreePort(async (port) => {
      const address = app === 'metadata-guard' ? { BELAY_WEBHOOK_ADDRESS: `${LOOPBACK}:${port}` } : {};
      this.replicas.push(await world.startApp(app, { proxy, settings: { ...this.settings, ...address } }));
      this.webhookPort = port;
    });
  }

  /** The lines that all its replicas have logged. */
  logs(): unknown[] {
    return this.replicas.flatMap((replica) => replica.logs());
  }
}

/** Throws if a replica has ended that no fault had struck. */
export async function expectRunning(crew: readonly Member[]): Promise<void> {
  const ended = crew.find(({ replica }) => !replica.running)?.replica;
  if (ended) throw new Error(`${ended.id} ${await ended.exited}. Its log ends with:\n${ended.output().slice(-2000)}`);
}
