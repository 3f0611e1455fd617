import { setTimeout as sleep } from 'node:timers/promises';
import { LEASE, type AppPod } from '../pods';
import { eventually, type ProxiedRequest, type World } from '../harness';
import { isRenewal } from '../evidence';
import type { RandomFault } from './schedule';

/** How long a fault waits for its app to make a write. */
const WAIT_FOR_WRITE = 2000;
const FREEZE = LEASE * 1.75;

/** Injects faults into the apps, the API server and NATS. A fault of an app runs in the background. */
export class FaultInjector {
  private readonly down = new Map<AppPod, Promise<void>>();
  private readonly starts: Promise<void>[] = [];
  private outage: Promise<void> | undefined;
  private readonly faults: Promise<void>[] = [];

  constructor(
    private readonly world: World,
    private readonly pods: readonly AppPod[],
  ) {}

  isUp(pod: AppPod): boolean {
    return !this.down.has(pod);
  }

  async inject(fault: RandomFault): Promise<void> {
    const { nats } = this.world;
    switch (fault.do) {
      case 'restart the API server':
        return (this.outage = this.restartApiServer().finally(() => (this.outage = undefined)));
      case 'stop NATS':
        return nats.stop();
      case 'start NATS':
      case 'wipe NATS':
        return nats.restart({ wipe: fault.do === 'wipe NATS' });
      default: {
        const running = this.injectIntoApp(fault);
        // `finish` rethrows the error.
        running.catch(() => undefined);
        this.faults.push(running);
      }
    }
  }

  /** Waits until every fault has ended. */
  async finish(): Promise<void> {
    await Promise.all(this.faults);
  }

  private async injectIntoApp(fault: Extract<RandomFault, { app: unknown }>): Promise<void> {
    const appPods = this.pods.filter(({ app }) => app === fault.app);
    const pod = (await this.nextWriter(appPods)) ?? appPods[fault.replica];
    if (!pod) throw new Error(`There is no replica ${fault.replica} of the ${fault.app}.`);
    while (!this.isUp(pod)) await this.down.get(pod);

    const run = async ({ replica } = pod): Promise<void> => {
      if (fault.do === 'freeze') {
        replica.freeze();
        await sleep(FREEZE);
        return replica.thaw();
      }
      await replica.crash();
      // The harness gets a new replica's token from the API server.
      while (this.outage) await this.outage;
      const start = pod.restart();
      this.starts.push(start);
      await start;
    };
    const running = run().finally(() => this.down.delete(pod));
    this.down.set(pod, running);
    await running;
  }

  /** Waits for one of these Pods to write, because a fault at a random moment would mostly find the app idle. */
  private async nextWriter(appPods: readonly AppPod[]): Promise<AppPod | undefined> {
    const isWork = (request: ProxiedRequest): boolean => request.write && !isRenewal(request);
    const holds = appPods.map((pod) => ({ pod, rule: pod.proxy.holdReply(isWork) }));
    const writer = await Promise.race([
      sleep(WAIT_FOR_WRITE),
      ...holds.map(({ pod, rule }) => rule.arrived.then(() => pod)),
    ]);
    for (const { rule } of holds) rule.release();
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
    const proxies = this.pods.map(({ proxy }) => proxy);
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
