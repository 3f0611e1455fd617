import type { Workload, WorkloadOutcome, Workloads } from '@belay/sandbox';
import { deferred } from './deferred';
import { matches, type Match } from './match';

export interface WorkloadRule {
  /** The first workload that the rule caught. */
  readonly arrived: Promise<Workload>;
  /** Ends the rule. What it caught succeeds, unless that is a Job or Pod that has failed already. */
  release(): void;
  /** Ends the rule, and fails what it caught. */
  fail(): void;
}

/** Lets a test decide what becomes of workloads. The oldest rule that matches a workload counts. */
export class WorkloadRules {
  readonly #rules = new Set<(workload: Workload) => WorkloadOutcome | undefined>();
  readonly #failedRollouts = new Set<string>();

  constructor(private readonly workloads: Workloads) {
    this.#apply();
  }

  /** Keeps matching workloads pending. One that is ready already is caught at its next change of spec. */
  hold(match: Match<Workload>): WorkloadRule {
    return this.#add(match, 'hold');
  }

  /** Fails matching workloads, until the rule is released. */
  fail(match: Match<Workload>): WorkloadRule {
    return this.#add(match, 'fail');
  }

  releaseAll(): void {
    this.#rules.clear();
    this.#apply();
  }

  #add(match: Match<Workload>, outcome: WorkloadOutcome): WorkloadRule {
    const arrived = deferred<Workload>();
    const caught = new Set<string>();
    const rule = (workload: Workload): WorkloadOutcome | undefined => {
      if (!matches(match, workload)) return undefined;
      caught.add(rolloutOf(workload));
      arrived.resolve(workload);
      return outcome;
    };
    this.#rules.add(rule);
    const release = (): void => {
      this.#rules.delete(rule);
      this.#apply();
    };
    const fail = (): void => {
      for (const rollout of caught) this.#failedRollouts.add(rollout);
      release();
    };
    return { arrived: arrived.promise, release, fail };
  }

  #apply(): void {
    this.workloads.override((workload) => {
      if (this.#failedRollouts.has(rolloutOf(workload))) return 'fail';
      for (const rule of this.#rules) {
        const outcome = rule(workload);
        if (outcome) return outcome;
      }
      return undefined;
    });
  }
}

const rolloutOf = ({ object: { metadata } }: Workload): string => `${metadata.uid}/${metadata.generation}`;
