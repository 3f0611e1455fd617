import type { OwnerRef } from '@belay/api';
import type { Problem } from '@belay/helm';
import type { ObjectRef } from '@belay/k8s';

/** The most commands that one step shows. */
export const MOST_COMMANDS = 5;

/** Something to do, and the commands that do it. */
export interface NextStep {
  text: string;
  commands: string[];
}

interface About {
  /** The namespace of Helm's storage. */
  namespace: string;
  name: string;
  /** Set only if it is not the cluster that doctor was pointed at. */
  cluster?: string;
  next: NextStep[];
}

export interface Stuck extends About {
  type: 'stuck';
  /** `running`: a controller is at work on it, and nothing is wrong. `spared` and `left`: see `because`. */
  state: 'repairable' | 'spared' | 'left' | 'running' | 'repaired' | 'failed';
  because?: string;
  unchangedSince: string;
  problems: {
    type: Problem['type'] | 'leftover hook';
    revision: number;
    cause: string;
    repair: string;
    done?: string;
    backup?: string;
  }[];
  owner?: OwnerRef;
}

export interface Contested extends About {
  type: 'contested';
  cause: string;
  claimants: OwnerRef[];
}

export interface Orphaned extends About {
  type: 'orphaned';
  cause: string;
  since?: string;
  leftovers: ObjectRef[];
}

export type Finding = Stuck | Contested | Orphaned;

/** All that doctor has to say. With `-o` it is printed as it is. */
export interface Report {
  /** How many Helm releases were examined. */
  releases: number;
  findings: Finding[];
  notChecked: string[];
}

export function remains(finding: Finding): boolean {
  return finding.type !== 'stuck' || (finding.state !== 'repaired' && finding.state !== 'running');
}

export function step(text: string, ...commands: string[]): NextStep {
  return { text, commands };
}
