import { deferred } from '../deferred';
import { matches, type Match } from '../match';
import type { WorkloadObject } from './kinds';

/** On a workload: `hold` keeps it pending and `fail` fails it, for as long as the annotation is there. */
export const OUTCOME_ANNOTATION = 'sandbox.belay.dev/outcome';

export type Outcome = 'succeed' | 'hold' | 'fail';

export interface Workload {
  kind: string;
  namespace: string;
  name: string;
  /** Its `helm.sh/hook` annotation, if it is a hook. */
  hook: string | undefined;
  object: WorkloadObject;
}

export interface WorkloadRule {
  /** The first workload that it caught. */
  readonly arrived: Promise<Workload>;
  /** Catches nothing more. What it caught succeeds, unless that is a Job or Pod that has failed already. */
  release(): void;
}

export interface Hold extends WorkloadRule {
  /** Catches nothing more, and fails what it caught. */
  fail(): void;
}

/** Decides what becomes of each workload: by the oldest rule that matches it, else by its annotation. */
export class Holds {
  private readonly rules = new Set<(workload: Workload) => Outcome | undefined>();
  private readonly doomed = new Set<string>();

  constructor(private readonly onLift: () => void) {}

  add(match: Match<Workload>, outcome: Outcome): Hold {
    const arrived = deferred<Workload>();
    const caught = new Set<string>();
    const rule = (workload: Workload): Outcome | undefined => {
      if (!matches(match, workload)) return undefined;
      caught.add(rolloutOf(workload.object));
      arrived.resolve(workload);
      return outcome;
    };
    this.rules.add(rule);
    const release = (): void => {
      this.rules.delete(rule);
      this.onLift();
    };
    const fail = (): void => {
      for (const rollout of caught) this.doomed.add(rollout);
      release();
    };
    return { arrived: arrived.promise, release, fail };
  }

  releaseAll(): void {
    this.rules.clear();
    this.onLift();
  }

  decide(kind: string, object: WorkloadObject): Outcome {
    if (this.doomed.has(rolloutOf(object))) return 'fail';
    const { namespace = '', name, annotations = {} } = object.metadata;
    for (const rule of this.rules) {
      const outcome = rule({ kind, namespace, name, hook: annotations['helm.sh/hook'], object });
      if (outcome) return outcome;
    }
    const asked = annotations[OUTCOME_ANNOTATION];
    return asked === 'hold' || asked === 'fail' ? asked : 'succeed';
  }
}

const rolloutOf = ({ metadata }: WorkloadObject): string => `${metadata.uid}/${metadata.generation}`;
