import { setTimeout as sleep } from 'node:timers/promises';
import { check, describeViolation } from '../checker/check';
import type { StoredObject } from '../checker/snapshot';
import { LEASE, type AppPod } from '../pods';
import { traceOf, type FailedRun } from '../report';
import { untilIdle, type IdleOptions } from '../idle';
import type { CleanRun } from './clean-runs';
import { isCrash, nameOf, type Fault, type ScenarioName } from './fault';
import { ScenarioRun } from './scenario-run';
import type { TestBed } from './test-bed';
import { differences } from './state';
import { injectFault, slowDown, type InjectedFault } from './inject';

/** A batch has fewer runs than a queue has workers, because a run that has reached its crash occupies a worker. */
const BATCH_SIZE = 15;
/** These renewals take longer than `BELAY_STUCK_AFTER`, during which a repair waits and writes nothing. */
const FROZEN_RENEWALS = 6;
/** In slow motion a run needs this long at most to come to its last write. */
const SLOW_DEADLINE = 180_000;

export interface FaultTrial {
  fault: Fault;
  run: ScenarioRun;
}

interface ArmedTrial {
  trial: FaultTrial;
  pod: AppPod;
  injected: InjectedFault;
}

export interface FaultResult extends FaultTrial {
  hasFired: boolean;
  /** From this index of the audit log on, Belay must not write to the run. */
  idleAt: number;
  failure: FailedRun | undefined;
}

/** Groups faults that can run together: those that share a restart or a frozen watch, or that touch only one run. */
export function toBatches(faults: readonly Fault[]): Fault[][] {
  const groups = new Map<string, Fault[]>([['', []]]);
  for (const fault of faults) {
    const shared = fault.kind === 'freeze' ? `${fault.app} ${fault.watch}` : sharedBy(fault);
    groups.set(shared, [...(groups.get(shared) ?? []), fault]);
  }
  return [...groups.values()].flatMap((group) => {
    // A set has two Releases.
    const sets = group.filter(({ scenario }) => scenario.startsWith('set-'));
    const batches = Math.ceil((group.length + sets.length) / BATCH_SIZE);
    return Array.from({ length: batches }, (_, batch) => group.filter((_, index) => index % batches === batch));
  });
}

function sharedBy(fault: Fault): string {
  if (fault.kind === 'late-write') return `late writes of ${fault.app}`;
  return isCrash(fault) ? fault.app : '';
}

export class Batches {
  constructor(
    private readonly bed: TestBed,
    private readonly clean: ReadonlyMap<ScenarioName, CleanRun>,
    /** Whether the runs are slowed down until their faults are off. */
    private readonly isSlow: boolean,
  ) {}

  /** Each batch is set up while the one before recovers, which is mostly waiting for a Lease to expire. */
  async *run(batches: readonly Fault[][]): AsyncGenerator<FaultResult[]> {
    let trials = await this.prepare(batches[0]);
    for (const index of batches.keys()) {
      const fired = await this.inject(trials);
      const [results, next] = await Promise.all([this.conclude(trials, fired), this.prepare(batches[index + 1])]);
      yield results;
      trials = next;
    }
  }

  private async prepare(faults: readonly Fault[] = []): Promise<FaultTrial[]> {
    const scenarios = faults.map(({ scenario }) => scenario);
    const runs = await ScenarioRun.prepare(this.bed, scenarios);
    return runs.flatMap((run, index) => (faults[index] ? { run, fault: faults[index] } : []));
  }

  /** Starts each run under its fault, and then removes the faults. Returns the trials whose fault fired. */
  private async inject(trials: readonly FaultTrial[]): Promise<Set<FaultTrial>> {
    const { bed } = this;
    const { observer, pods, remote } = bed;
    const proxies = [...pods, ...(remote ? [remote] : [])].map(({ proxy }) => proxy);
    const armed = trials.map((trial) => {
      const pod = this.podOf(trial.fault);
      return { trial, pod, injected: injectFault({ bed, pod, namespace: trial.run.namespace }, trial.fault) };
    });
    const slowed = trials.filter(({ fault }) => this.isSlow && fault.kind !== 'freeze');
    const delays = slowed.flatMap(({ run }) => proxies.map((proxy) => slowDown(proxy, run.namespace)));
    const frozen = trials.flatMap(({ fault }) => (fault.kind === 'freeze' ? fault.watch : []));
    // The watch of Leases must be frozen for a whole lease before a live replica can look dead.
    if (frozen.includes('leases')) await sleep(LEASE);
    await Promise.all(trials.map(({ run }) => run.start()));

    // A watch stays frozen until Belay has done all that it can without it.
    const pending = (): FaultTrial[] =>
      armed.filter(({ injected }) => frozen[0] || !injected.isReached()).map(({ trial }) => trial);
    await untilIdle(observer, pods, {
      namespaces: () => pending().map(({ run }) => run.namespace),
      isConverged: (objects) => frozen.length > 0 || pending().every((trial) => this.isAsClean(trial, objects)),
      ...(this.isSlow && { deadline: SLOW_DEADLINE }),
      ...(frozen.length > 0 && { renewals: FROZEN_RENEWALS }),
    });

    const reached = armed.filter(({ injected }) => injected.isReached());
    const victim = reached.find(({ trial }) => isCrash(trial.fault))?.pod;
    const overtaken = reached.find(({ trial }) => trial.fault.kind === 'late-write')?.pod;
    await victim?.replica.crash();
    overtaken?.replica.freeze();
    for (const { injected } of armed) injected.remove();
    for (const end of delays) end();
    for (const proxy of proxies) proxy.forget();
    await victim?.restart();
    const fired = overtaken ? await this.overtake(overtaken, reached) : reached;
    return new Set(fired.map(({ trial }) => trial));
  }

  /**
   * Has a new replica finish the runs. Only then do the frozen one's writes arrive, and it goes on where it stood.
   * Returns the trials whose write did arrive.
   */
  private async overtake(pod: AppPod, armed: readonly ArmedTrial[]): Promise<ArmedTrial[]> {
    const { observer, pods } = this.bed;
    const frozen = pod.replica;
    const runs: IdleOptions = {
      namespaces: () => armed.map(({ trial }) => trial.run.namespace),
      isConverged: (objects) => armed.every(({ trial }) => this.isAsClean(trial, objects)),
    };
    await pod.restart();
    await untilIdle(observer, pods, { ...runs, renewals: 1 });
    const hasArrived = await Promise.all(armed.map(async ({ injected }) => injected.deliver?.()));
    frozen.thaw();
    // With its own Lease counted too, the thawed replica has been at work again by the end of this wait.
    await untilIdle(observer, [...pods, { replica: frozen }], { ...runs, isConverged: () => true, renewals: 2 });
    await frozen.stop();
    return armed.filter((_, index) => hasArrived[index]);
  }

  private async conclude(trials: readonly FaultTrial[], fired: ReadonlySet<FaultTrial>): Promise<FaultResult[]> {
    const { observer, pods } = this.bed;
    const { objects, isIdle } = await untilIdle(observer, pods, {
      namespaces: () => trials.map(({ run }) => run.namespace),
      isConverged: (objects) => trials.every((trial) => this.isAsClean(trial, objects)),
    });
    const idleAt = observer.writes().length;
    const violations = check(observer.evidence(objects, trials[0]?.run.beganAt ?? 0));
    return trials.map((trial) => {
      const { fault, run } = trial;
      const problems = [
        ...violations.filter(({ release }) => release.startsWith(`${run.namespace}/`)).map(describeViolation),
        ...this.differences(trial, objects),
        ...(isIdle ? [] : ['Belay does not stop writing, for this run or another of its batch.']),
      ];
      const failure =
        problems.length > 0
          ? { problems, replay: nameOf(fault), trace: traceOf(observer, pods, run.namespace) }
          : undefined;
      return { ...trial, hasFired: fired.has(trial), idleAt, failure };
    });
  }

  private differences({ run }: FaultTrial, objects: ReadonlyMap<string, StoredObject[]>): string[] {
    return [...run.problems(), ...differences(this.clean.get(run.scenario)?.state ?? [], run.state(objects))];
  }

  private isAsClean(trial: FaultTrial, objects: ReadonlyMap<string, StoredObject[]>): boolean {
    return this.differences(trial, objects).length === 0;
  }

  private podOf(fault: Fault): AppPod {
    const pod = this.bed.pods.find(({ app }) => app === fault.app);
    if (!pod) throw new Error(`${nameOf(fault)} names ${fault.app}, which is none of the apps of the exhaustive run.`);
    return pod;
  }
}
