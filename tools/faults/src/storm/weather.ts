import { setTimeout as sleep } from 'node:timers/promises';
import { LEASE, type Member } from '../crew';
import { eventually, type ProxiedRequest, type World } from '../harness';
import { isRenewal } from '../record';
import type { Blow } from './script';

/** How long a blow waits for its app to be in the middle of something. */
const AIM = 2000;
const FREEZE = LEASE * 1.75;

/** Strikes the apps, the API server and NATS. A blow to an app plays out while the storm goes on. */
export class Weather {
  private readonly struck = new Map<Member, Promise<void>>();
  private readonly starts: Promise<void>[] = [];
  private outage: Promise<void> | undefined;
  private readonly blows: Promise<void>[] = [];

  constructor(
    private readonly world: World,
    private readonly crew: readonly Member[],
  ) {}

  isUp(member: Member): boolean {
    return !this.struck.has(member);
  }

  async strike(blow: Blow): Promise<void> {
    const { nats } = this.world;
    switch (blow.do) {
      case 'restart the API server':
        return (this.outage = this.restartApiServer().finally(() => (this.outage = undefined)));
      case 'stop NATS':
        return nats.stop();
      case 'start NATS':
      case 'wipe NATS':
        return nats.restart({ wipe: blow.do === 'wipe NATS' });
      default: {
        const playing = this.strikeApp(blow);
        // `clear` reports it.
        playing.catch(() => undefined);
        this.blows.push(playing);
      }
    }
  }

  /** Faults off. */
  async clear(): Promise<void> {
    await Promise.all(this.blows);
  }

  private async strikeApp(blow: Extract<Blow, { app: unknown }>): Promise<void> {
    const twins = this.crew.filter(({ app }) => app === blow.app);
    const member = (await this.nextWriter(twins)) ?? twins[blow.replica];
    if (!member) throw new Error(`There is no replica ${blow.replica} of the ${blow.app}.`);
    while (!this.isUp(member)) await this.struck.get(member);

    const play = async ({ replica } = member): Promise<void> => {
      if (blow.do === 'freeze') {
        replica.freeze();
        await sleep(FREEZE);
        return replica.thaw();
      }
      await (blow.do === 'kill' ? replica.kill() : replica.crash());
      // The harness gets a new replica's token from the API server.
      while (this.outage) await this.outage;
      const start = member.restart();
      this.starts.push(start);
      await start;
    };
    const playing = play().finally(() => this.struck.delete(member));
    this.struck.set(member, playing);
    await playing;
  }

  /** A blow at a random moment would mostly find the app at rest. */
  private async nextWriter(twins: readonly Member[]): Promise<Member | undefined> {
    const isWork = (request: ProxiedRequest): boolean => request.write && !isRenewal(request);
    const aims = twins.map((member) => ({ member, rule: member.proxy.holdReply(isWork) }));
    const writer = await Promise.race([sleep(AIM), ...aims.map(({ member, rule }) => rule.arrived.then(() => member))]);
    for (const { rule } of aims) rule.release();
    return writer ?? undefined;
  }

  /**
   * A write that was stored as the API server was killed would be missing from its audit log. So the apps' last writes
   * are let through to the log, and their replies are lost, as they would be then.
   */
  private async restartApiServer(): Promise<void> {
    await Promise.all(this.starts);
    const { plane } = this.world;
    const always = { times: Infinity };
    const proxies = this.crew.map(({ proxy }) => proxy);
    const rules = proxies.map((proxy) => proxy.loseReply({ write: true }, always));
    await sleep(LEASE / 20);
    const dropping = proxies.map((proxy) => proxy.drop({ write: true }, always));
    const dropped = (request: ProxiedRequest): boolean => dropping.some(({ caught }) => caught.includes(request));
    const isInFlight = (request: ProxiedRequest): boolean => request.write && !request.status && !dropped(request);
    await eventually(() => proxies.every((proxy) => proxy.count(isInFlight) === 0));
    // A write is logged just after its reply.
    await eventually(async () => {
      const { length } = plane.writes();
      await sleep(LEASE / 20);
      return plane.writes().length === length;
    });

    await plane.stopApiServer();
    await plane.startApiServer();
    for (const proxy of proxies) proxy.forget();
    for (const rule of [...rules, ...dropping]) rule.release();
  }
}
