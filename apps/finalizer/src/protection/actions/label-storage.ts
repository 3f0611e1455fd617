import type { Ownership } from '@belay/api';
import { describeOwner, describeRelease, ownsStorage, type Claim } from '@belay/releases';
import { fenced, labelOwner } from '@belay/runtime';
import type { FinalizerContext } from '../../context';

/**
 * Ends a hand-over by labelling Helm's storage with the new owner. The deployer does not do this, because a successor
 * that is suspended, or whose chart is broken, must take over too.
 */
export function labelStorage(
  { caches, operations, log, enqueue }: FinalizerContext,
  claim: Claim,
  record: Ownership,
): void {
  operations.start({
    record,
    lock: { operation: 'stamp' },
    log,
    work: async (held) => {
      const read = await caches.history('live', claim);
      if (!read.ok) throw new Error(read.failure.message);
      if (!ownsStorage(claim.ownerHash, read.history, record)) return undefined;
      await labelOwner(fenced(read.cluster, held), read.history, claim);
      const message = `${describeRelease(claim.storage)} is now labelled as owned by ${describeOwner(claim.owner)}.`;
      const about = { object: claim.owner, release: record.spec.release };
      return { events: [{ type: 'ownership.granted', ...about, reason: 'Stamped', message }] };
    },
    onEnd: enqueue,
  });
}
