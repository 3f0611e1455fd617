import { done, requeueAfter, resyncAfter, type Result } from '@belay/controller';
import type { RecordKey } from '@belay/releases';
import type { Finalizer, FinalizerContext } from '../context';
import { deletionOfVanished } from '../deletion/facts';
import { observeDeletion } from '../deletion/observe';
import { advanceDeletion, pollInterval } from '../deletion/reconcile';
import { endFluxRecord } from './actions/end-flux-record';
import { updateOrphan } from './actions/update-orphan';
import { decideRecord } from './decide';
import { observeRecord } from './observe';

const SLOWEST_POLL = 10 * 60_000;

export async function checkRecord({ caches }: Finalizer, key: RecordKey): Promise<Result | undefined> {
  const facts = await observeRecord(caches, 'cached', key);
  return !facts || decideRecord(facts) === 'none' ? done : undefined;
}

export async function reconcileRecord(context: FinalizerContext, key: RecordKey): Promise<Result> {
  const { clock, settings } = context.app;
  const facts = await observeRecord(context.caches, 'live', key);
  if (!facts) return done;
  const { record } = facts;

  switch (decideRecord(facts)) {
    case 'none':
      return done;
    case 'update orphan': {
      if (await updateOrphan(context, record)) return done;
      const age = clock.now() - Date.parse(record.spec.orphaned?.at ?? record.metadata.creationTimestamp);
      return resyncAfter(pollInterval(age, { min: settings.recheck, max: SLOWEST_POLL }));
    }
    case 'end Flux record':
      await endFluxRecord(context, record);
      return requeueAfter(settings.recheck);
    case 'finish deletion':
      return advanceDeletion(context, deletionOfVanished(record), record, async () => {
        const live = await observeRecord(context.caches, 'live', key);
        if (!live || decideRecord(live) !== 'finish deletion') return undefined;
        return observeDeletion(context, deletionOfVanished(live.record), live.record, { holdingLock: true });
      });
  }
}
