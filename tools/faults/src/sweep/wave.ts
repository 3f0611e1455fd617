import { setTimeout as sleep } from 'node:timers/promises';
import { check, describeViolation } from '../checker/check';
import type { Stored } from '../checker/scene';
import { LEASE, type Member } from '../crew';
import { evidenceOf } from '../record';
import { trailOf, type Failure } from '../report';
import { rest } from '../rest';
import type { CleanRun } from './clean-runs';
import { isCrash, nameOf, type Fault, type ScenarioName } from './fault';
import { Run, type Stage } from './run';
import { differences } from './state';
import { layTrap, slowDown } from './traps';

/** Fewer than a queue has workers, since a run that has got to its crash holds one. */
const WAVE = 12;
/** Longer than `BELAY_STUCK_AFTER`, for which a repair waits in silence. */
const FROZEN_RENEWALS = 6;

export interface Trial {
  fault: Fault;
  run: Run;
}

export interface Result extends Trial {
  hasFired: boolean;
  /** The place in the audit log from which it must have no write. */
  restedAt: number;
  failure: Failure | undefined;
}

/** Faults that can be in flight together: crashes of one app, freezes of one watch, or those that touch one run. */
export function toWaves(faults: readonly Fault[]): Fault[][] {
  const groups = new Map<string, Fault[]>([['', []]]);
  for (const fault of faults) {
    const shared = fault.kind === 'freeze' ? `${fault.app} ${fault.watch}` : isCrash(fault) ? fault.app : '';
    groups.set(shared, [...(groups.get(shared) ?? []), fault]);
  }
  return [...groups.values()].flatMap((group) => {
    const waves = Math.ceil(group.length / WAVE);
    return Array.from({ length: waves }, (_, wave) => group.filter((_, index) => index % waves === wave));
  });
}

export class Waves {
  constructor(
    private readonly stage: Stage,
    private readonly clean: ReadonlyMap<ScenarioName, CleanRun>,
    /** Whether the runs are slowed down until their faults are off. */
    private readonly isSlow: boolean,
  ) {}

  /** The scene of each wave is set while the one before recovers, which is mostly waiting for a Lease. */
  async *run(waves: readonly Fault[][]): AsyncGenerator<Result[]> {
    let trials = await this.prepare(waves[0]);
    for (const index of waves.keys()) {
      const fired = await this.strike(trials);
      const [results, next] = await Promise.all([this.conclude(trials, fired), this.prepare(waves[index + 1])]);
      yield results;
      trials = next;
    }
  }

  private async prepare(faults: readonly Fault[] = []): Promise<Trial[]> {
    const scenarios = faults.map(({ scenario }) => scenario);
    const runs = await Run.prepare(this.stage, scenarios);
    return runs.flatMap((run, index) => (faults[index] ? { run, fault: faults[index] } : []));
  }

  /** Plays each run under its fault, and ends with faults off. Returns those whose fault fired. */
  private async strike(trials: readonly Trial[]): Promise<Set<Trial>> {
    const { world, crew } = this.stage;
    const armed = trials.map((trial) => {
      const member = this.memberOf(trial.fault);
      return { trial, member, trap: layTrap({ world, member, namespace: trial.run.namespace }, trial.fault) };
    });
    const slowed = trials.filter(({ fault }) => this.isSlow && fault.kind !== 'freeze');
    const delays = slowed.flatMap(({ run }) => crew.map(({ proxy }) => slowDown(proxy, run.namespace)));
    const frozen = trials.flatMap(({ fault }) => (fault.kind === 'freeze' ? fault.watch : []));
    // For less than that, nobody could be taken for dead.
    if (frozen.includes('leases')) await sleep(LEASE);
    await Promise.all(trials.map(({ run }) => run.play()));

    // A watch stays frozen until Belay has done all that it can without it.
    const pending = (): Trial[] => armed.filter(({ trap }) => frozen[0] || !trap.hasFired()).map(({ trial }) => trial);
    await rest(world, crew, {
      namespaces: () => pending().map(({ run }) => run.namespace),
      isConverged: (objects) => frozen.length > 0 || pending().every((trial) => this.isAsClean(trial, objects)),
      ...(frozen.length > 0 && { renewals: FROZEN_RENEWALS }),
    });

    const fired = armed.filter(({ trap }) => trap.hasFired());
    const victim = fired.find(({ trial }) => isCrash(trial.fault))?.member;
    await victim?.replica.crash();
    for (const { trap } of armed) trap.remove();
    for (const end of delays) end();
    for (const { proxy } of crew) proxy.forget();
    await victim?.restart();
    return new Set(fired.map(({ trial }) => trial));
  }

  private async conclude(trials: readonly Trial[], fired: ReadonlySet<Trial>): Promise<Result[]> {
    const { world, crew } = this.stage;
    const { objects, isQuiet } = await rest(world, crew, {
      namespaces: () => trials.map(({ run }) => run.namespace),
      isConverged: (objects) => trials.every((trial) => this.isAsClean(trial, objects)),
    });
    const restedAt = world.plane.writes().length;
    const violations = check(evidenceOf(world, objects, trials[0]?.run.beganAt ?? 0));
    return trials.map((trial) => {
      const { fault, run } = trial;
      const problems = [
        ...violations.filter(({ release }) => release.startsWith(`${run.namespace}/`)).map(describeViolation),
        ...this.differences(trial, objects),
        ...(isQuiet ? [] : ['Belay does not stop writing, for this run or another of its wave.']),
      ];
      const failure =
        problems.length > 0
          ? { problems, replay: nameOf(fault), trail: trailOf(world, crew, run.namespace) }
          : undefined;
      return { ...trial, hasFired: fired.has(trial), restedAt, failure };
    });
  }

  private differences({ run }: Trial, objects: ReadonlyMap<string, Stored[]>): string[] {
    return differences(this.clean.get(run.scenario)?.state ?? [], run.state(objects));
  }

  private isAsClean(trial: Trial, objects: ReadonlyMap<string, Stored[]>): boolean {
    return this.differences(trial, objects).length === 0;
  }

  private memberOf(fault: Fault): Member {
    const member = this.stage.crew.find(({ app }) => app === fault.app);
    if (!member) throw new Error(`${nameOf(fault)} names ${fault.app}, which is none of the apps of the sweep.`);
    return member;
  }
}
