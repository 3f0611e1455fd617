import type { AppName } from '@belay/api';
import { pickOwner } from '@belay/controller';
import { formatKey } from '@belay/k8s';
import { formatRecordKey } from '@belay/releases';
import { LOOPBACK, onFreePort } from '@belay/sandbox';
import { eventually, startService, type GuardService, type Replica, type ReplicaOptions, type World } from '../harness';

/** The name under which a replica holds its Lease. */
export const leaseOf = (replica: Replica): string => String(replica.logs()[0]?.replica);

/** One sample of a replica's scrape, as in `belay_orphans{kind="Release"}`. */
export async function sampleOf(replica: Replica, series: string): Promise<number> {
  const line = (await replica.metrics()).split('\n').find((each) => each.startsWith(`${series} `));
  if (!line) throw new Error(`${replica.id} has no series ${series}`);
  return Number(line.slice(series.length));
}

/** Does for the apps what their Deployments do, and for the guard what its Service does. */
export class Deployments {
  /** The replicas that have not been told to stop, oldest first. */
  current: Replica[] = [];
  readonly ever: Replica[] = [];
  readonly #guardPorts = new Map<Replica, number>();
  #service: GuardService | undefined;

  constructor(private readonly world: World) {}

  of(name: AppName): Replica[] {
    return this.current.filter((replica) => replica.name === name);
  }

  /** Starts two replicas of each app, and waits until they share its keys. */
  async start(names: readonly AppName[], options: (name: AppName) => ReplicaOptions = () => ({})): Promise<void> {
    this.#service ??= await startService(() =>
      this.of('metadata-guard').flatMap((guard) => this.#guardPorts.get(guard) ?? []),
    );
    await Promise.all([...names, ...names].map((name) => this.#add(name, options(name))));
    for (const replica of this.current) await eventually(async () => (await sampleOf(replica, 'belay_replicas')) === 2);
  }

  /** One step of a rolling restart: a new replica is ready, and then the oldest gets SIGTERM. Returns that one. */
  async replaceOldest(name: AppName): Promise<Replica> {
    const [oldest] = this.of(name);
    if (!oldest) throw new Error(`There is no replica of ${name} to replace`);
    await this.#add(name, {});
    this.current = this.current.filter((replica) => replica !== oldest);
    if (name === 'metadata-guard') await this.hangUp();
    void oldest.stop();
    await eventually(() => oldest.output().includes('shutting down'));
    return oldest;
  }

  async hangUp(): Promise<void> {
    await this.#service?.hangUp();
  }

  /** Two names of Releases whose keys fall to different replicas of every app that runs releases. */
  namesApart(namespace: string): [string, string] {
    const owners = (name: string): (string | undefined)[] => {
      const recordKey = formatRecordKey({ release: { cluster: 'local', namespace, name } });
      return (['ownership', 'deployer', 'finalizer', 'plunger'] as const).map((app) =>
        pickOwner(this.of(app).map(leaseOf), app === 'ownership' ? recordKey : formatKey({ namespace, name })),
      );
    };
    const first = owners('web');
    for (let n = 1; ; n++) if (owners(`web-${n}`).every((owner, at) => owner !== first[at])) return ['web', `web-${n}`];
  }

  close(): void {
    this.#service?.stop();
    this.#service = undefined;
  }

  async #add(name: AppName, options: ReplicaOptions): Promise<void> {
    const replica = await (name === 'metadata-guard' ? this.#startGuard(options) : this.world.startApp(name, options));
    this.current.push(replica);
    this.ever.push(replica);
  }

  #startGuard(options: ReplicaOptions): Promise<Replica> {
    return onFreePort(async (port) => {
      const settings = { BELAY_WEBHOOK_URL: this.#service?.url, BELAY_WEBHOOK_ADDRESS: `${LOOPBACK}:${port}` };
      const guard = await this.world.startApp('metadata-guard', { ...options, settings });
      this.#guardPorts.set(guard, port);
      return guard;
    });
  }
}
