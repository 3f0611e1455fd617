import type { Entry } from '../read/timeline';
import type { Summary } from '../status/summary';

/** The answer of `belay why` about an object of any kind. It is also what `-o` prints. */
export interface Explanation {
  object: Summary;
  /** Why the rest may be stale. It is said first. */
  warning?: string;
  cause: string;
  details: Detail[];
  /** What Belay does by itself, and when. */
  next: string;
  actions: Action[];
  timeline: Entry[];
  /** What could not be read. */
  gaps: string[];
}

export interface Detail {
  label: string;
  text: string;
}

/** Something that the user can do. The commands are safe to paste, in this order. */
export interface Action {
  purpose: string;
  commands: string[];
}

export type Advice = Pick<Explanation, 'next' | 'actions'>;

export function action(purpose: string, ...commands: string[]): Action {
  return { purpose, commands };
}

export const KEEPS_LOOKING = 'Belay keeps looking, and goes on by itself';
