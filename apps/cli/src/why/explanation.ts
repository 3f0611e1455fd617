import type { TimelineEntry } from '../read/timeline';
import type { ObjectSummary } from '../status/summary';

/** The answer of `belay why` about an object of any kind. It is also what `-o` prints. */
export interface WhyAnswer {
  object: ObjectSummary;
  /** Why the rest may be stale. It is printed first. */
  warning?: string;
  cause: string;
  details: Detail[];
  /** What Belay does by itself, and when. */
  next: string;
  actions: Suggestion[];
  timeline: TimelineEntry[];
  /** What could not be read. */
  gaps: string[];
}

export interface Detail {
  label: string;
  text: string;
}

/** Something that the user can do. The commands are safe to paste, in this order. */
export interface Suggestion {
  purpose: string;
  commands: string[];
}

export type Advice = Pick<WhyAnswer, 'next' | 'actions'>;

export function suggestion(purpose: string, ...commands: string[]): Suggestion {
  return { purpose, commands };
}

export const KEEPS_CHECKING = 'Belay keeps looking, and goes on by itself';

/** An explanation before it is known whether Belay is there to do what it says. */
export interface PartialAnswer extends Omit<WhyAnswer, 'warning' | 'timeline' | 'gaps'> {
  /** The apps without which it would not go on, or not be reported. */
  awaited: string[];
}
