import type { BelayEvent } from '@belay/events';

export interface Facts {
  event: Pick<BelayEvent, 'message' | 'revision'>;
  /** The Release as it is now. Absent for an event about another kind. */
  live?: { revision?: number } | 'gone';
}

export interface Decision {
  action: 'announce' | 'skip';
  reason: string;
}

/** An example to replace with your own rule: news is announced, unless a later revision has overtaken it. */
export function decide({ event, live }: Facts): Decision {
  if (live === 'gone') return { action: 'announce', reason: `${event.message} The Release is gone.` };
  const newest = live?.revision ?? 0;
  if (newest > (event.revision ?? newest)) return { action: 'skip', reason: `Revision ${newest} has followed since.` };
  return { action: 'announce', reason: event.message };
}
