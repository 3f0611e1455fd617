import { setTimeout as sleep } from 'node:timers/promises';
import { check, describeViolation } from '../checker/check';
import type { StoredObject } from '../checker/snapshot';
import { LEASE, type AppPod } from '../pods';
import { evidenceOf } from '../evidence';
import { traceOf, type FailedRun } from '../report';
import { untilIdle } from '../idle';
import type { CleanRun } from './clean-runs';
import { isCrash, nameOf, type Fault, type ScenarioName } from './fault';
import { ScenarioRun, type TestBed } from './scenario-run';
import { differences } from './state';
import { injectFault, slowDown } from './inject';

/** A batch has fewer runs than a queue has workers, because a run that has reached its crash occupies a worker. */
const BATCH_SIZE = 12;
/** These renewals take longer than `BELAY_STUCK_AFTER`, during which a repair waits and writes nothing. */
const FROZEN_RENEWALS = 6;

export interface FaultTrial {
  fault: Fault;
  run: ScenarioRun;
}

export interface FaultResult extends FaultTrial {
  hasFired: boolean;
  /** From this index of the audit log on, Belay must not write to the run. */
  idleAt: number;
  failure: FailedRun | undefined;
}

/** Groups faults that can run together: crashes of one app, freezes of one watch, or faults that touch only one run. */
export function toBatches(faults: readonly Fault[]): Fault[][] {
  const groups = new Map<string, Fault[]>([['', []]]);
  for (const fault of faults) {
    const shared = fault.kind === 'freeze' ? `${fault.app} ${fault.watch}` : isCrash(fault) ? fault.app : '';
    groups.set(shared, [...(groups.get(shared) ?? []), fault]);
  }
  return [...groups.values()].flatMap((group) => {
    const batches = Math.ceil(group.length / BATCH_SIZE);
    return Array.from({ length: batches }, (_, batch) => group.filter((_, index) => index % batches === batch));
  });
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
    const { world, pods } = this.bed;
    const armed = trials.map((trial) => {
      const pod = this.podOf(trial.fault);
      return { trial, pod, injected: injectFault({ world, pod, namespace: trial.run.namespace }, trial.fault) };
    });
    const slowed = trials.filter(({ fault }) => this.isSlow && fault.kind !== 'freeze');
    const delays = slowed.flatMap(({ run }) => pods.map(({ proxy }) => slowDown(proxy, run.namespace)));
    const frozen = trials.flatMap(({ fault }) => (fault.kind === 'freeze' ? fault.watch : []));
    // The watch of Leases must be frozen for a whole lease before a live replica can look dead.
    if (frozen.includes('leases')) await sleep(LEASE);
    await Promise.all(trials.map(({ run }) => run.start()));

    // A watch stays frozen until Belay has done all that it can without it.
    const pending = (): FaultTrial[] =>
      armed.filter(({ injected }) => frozen[0] || !injected.hasFired()).map(({ trial }) => trial);
    await untilIdle(world, pods, {
      namespaces: () => pending().map(({ run }) => run.namespace),
      isConverged: (objects) => frozen.length > 0 || pending().every((trial) => this.isAsClean(trial, objects)),
      ...(frozen.length > 0 && { renewals: FROZEN_RENEWALS }),
    });

    const fired = armed.filter(({ injected }) => injected.hasFired());
    const victim = fired.find(({ trial }) => isCrash(trial.fault))?.pod;
    await victim?.replica.crash();
    for (const { injected } of armed) injected.remove();
    for (const end of delays) end();
    for (const { proxy } of pods) proxy.forget();
    await victim?.restart();
    return new Set(fired.map(({ trial }) => trial));
  }

  private async conclude(trials: readonly FaultTrial[], fired: ReadonlySet<FaultTrial>): Promise<FaultResult[]> {
    const { world, pods } = this.bed;
    const { objects, isIdle } = await untilIdle(world, pods, {
      namespaces: () => trials.map(({ run }) => run.namespace),
      isConverged: (objects) => trials.every((trial) => this.isAsClean(trial, objects)),
    });
    const idleAt = world.plane.writes().length;
    const violations = check(evidenceOf(world, objects, trials[0]?.run.beganAt ?? 0));
    return trials.map((trial) => {
      const { fault, run } = trial;
      const problems = [
        ...violations.filter(({ release }) => release.startsWith(`${run.namespace}/`)).map(describeViolation),
        ...this.differences(trial, objects),
        ...(isIdle ? [] : ['Belay does not stop writing, for this run or another of its batch.']),
      ];
      const failure =
        problems.length > 0
          ? { problems, replay: nameOf(fault), trace: traceOf(world, pods, run.namespace) }
          : undefined;
      return { ...trial, hasFired: fired.has(trial), idleAt, failure };
    });
  }

  private differences({ run }: FaultTrial, objects: ReadonlyMap<string, StoredObject[]>): string[] {
    return differences(this.clean.get(run.scenario)?.state ?? [], run.state(objects));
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
