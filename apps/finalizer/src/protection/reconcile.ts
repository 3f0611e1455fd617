import { UNINSTALL_FINALIZER, type Release } from '@belay/api';
import { done, requeueAfter, type Result } from '@belay/controller';
import { hasFinalizer } from '@belay/k8s';
import { isOutstanding, withSpec } from '@belay/releases';
import type { Finalizer, FinalizerContext } from '../context';
import { findObjects } from '../objects';
import { addUninstallFinalizer, annotateWaitedAs, clearIntent, removeFinalizerUnlessTerminating } from '../writes';
import { labelStorage } from './actions/label-storage';
import { decideProtection, decideWaitedAs } from './decide';
import { observeProtection } from './observe';

export async function checkProtection(finalizer: Finalizer, release: Release): Promise<Result | undefined> {
  // The deployer has seen this Release own a revision, which a cached record from before a hand-over would deny.
  if (release.status.revision !== undefined && !hasFinalizer(release, UNINSTALL_FINALIZER)) return undefined;
  const facts = await observeProtection(finalizer, 'cached', release);
  const { action } = decideProtection(facts);
  if (action === 'wait') return requeueAfter(finalizer.app.settings.recheck);
  return action === 'none' && !decideWaitedAs(facts) ? done : undefined;
}

/** Reconciles a Release that is not terminating. */
export async function reconcileProtection(context: FinalizerContext, release: Release): Promise<Result> {
  const { app, log } = context;
  let facts = await observeProtection(context, 'live', release);

  // One write often calls for the next. That needs no new reads, because the facts differ only by what was written.
  for (;;) {
    const { claim, record, cluster } = facts;
    const decision = decideProtection(facts);
    if ('reason' in decision) log.info(decision, 'changing the protection');

    switch (decision.action) {
      case 'none': {
        const change = decideWaitedAs(facts);
        if (change) await annotateWaitedAs(app, release, change);
        return done;
      }
      case 'wait':
        return requeueAfter(app.settings.recheck);
      case 'add finalizer':
        if (!(await addUninstallFinalizer(app, release))) return requeueAfter(0);
        facts = { ...facts, claim: { ...claim, hasFinalizer: true } };
        continue;
      case 'clear intent':
        if (!record) return done;
        await clearIntent(app, record);
        facts = { ...facts, record: withSpec(record, { intent: undefined }) };
        continue;
      case 'label storage':
        if (record) labelStorage(context, claim, record);
        return requeueAfter(app.settings.recheck);
      case 'check objects': {
        if (!cluster) return done;
        const objects = await findObjects(cluster, claim.storage, record?.spec.inventory?.objects ?? []);
        if (!objects.some(isOutstanding)) await removeFinalizerUnlessTerminating(app, release);
        return done;
      }
      case 'remove finalizer':
        await removeFinalizerUnlessTerminating(app, release);
        return done;
    }
  }
}
