import type { WorkQueue } from '@belay/controller';
import type { HistoryDecoder, Liveness } from '@belay/helm';
import type { Operations } from '@belay/runtime';
import type { Plunger } from '../context';

export interface ReleaseRepairContext extends Plunger {
  queue: WorkQueue;
  operations: Operations;
  /** What has been read of each release that may need a repair. A healthy release has no entry. */
  suspects: Map<string, Suspect>;
}

interface Suspect {
  decoder: HistoryDecoder;
  liveness: Liveness;
  /** Since when, on the monotonic clock, the newest revision has been seen with no live lock. */
  unlocked?: { revision: string | undefined; since: number };
}
