import { UNINSTALL_FINALIZER, type Release } from '@belay/api';
import { done, requeueAfter, type Result } from '@belay/controller';
import { hasFinalizer, type ReadFrom } from '@belay/k8s';
import { recordNameOf, withoutStaleOwnerLabels, withSpec } from '@belay/releases';
import { liveLock, type Cluster } from '@belay/runtime';
import { clearIntent, hasObjectsLeft, protect, setWaitingMark, stampHeir, unprotect } from './actions/finalizer';
import type { Context, Finalizer } from './context';
import { isNamespaceGoing } from './leftovers';
import { decideProtection, type ProtectionFacts } from './protection';
import { decideMark, type MarkFacts } from './waiting-mark';

export async function glanceAtProtection(
  finalizer: Finalizer,
  release: Release,
  isHomeGoing: boolean,
): Promise<Result | undefined> {
  // The deployer has seen it hold a revision. A cached record from before a hand-over would deny that.
  if (release.status.revision !== undefined && !hasFinalizer(release, UNINSTALL_FINALIZER)) return undefined;
  const { facts } = await observeProtection(finalizer, 'cached', release, () => Promise.resolve(isHomeGoing));
  const { action } = decideProtection(facts);
  if (action === 'wait') return requeueAfter(finalizer.app.settings.recheck);
  return action === 'rest' && !decideMark(facts) ? done : undefined;
}

async function observeProtection(
  { app, caches }: Finalizer,
  source: ReadFrom,
  release: Release,
  isHomeGoing: () => Promise<boolean>,
): Promise<{ facts: ProtectionFacts & MarkFacts; cluster: Cluster | undefined }> {
  const claim = caches.claimOf(release);
  const record = await caches.record(source, recordNameOf(claim));
  const isLocked = (await liveLock(app, record)) !== undefined;
  const goesWithBelay = claim.owner.namespace === app.settings.namespace && (await isHomeGoing());
  const visit = claim.cluster === undefined ? undefined : await caches.history(source, claim);
  const cluster = visit?.ok ? visit.cluster : undefined;
  const history = visit?.ok ? withoutStaleOwnerLabels(visit.history, record) : undefined;
  const claims = caches.cachedClaimsOn(claim.storage);
  return { facts: { claim, claims, record, isLocked, history, goesWithBelay }, cluster };
}

export async function keepProtected(context: Context, release: Release): Promise<Result> {
  const { app } = context;
  const { facts, cluster } = await observeProtection(context, 'live', release, () =>
    isNamespaceGoing(app, app.settings.namespace),
  );
  return changeProtection(context, release, facts, cluster);
}

/** One step often calls for the next, and that needs no new reads: it differs only by what was just written. */
async function changeProtection(
  context: Context,
  release: Release,
  facts: ProtectionFacts & MarkFacts,
  cluster: Cluster | undefined,
): Promise<Result> {
  const { app, log } = context;
  const { claim, record } = facts;
  const decision = decideProtection(facts);
  if ('reason' in decision) log.info({ action: decision.action, reason: decision.reason }, 'changing the protection');

  switch (decision.action) {
    case 'rest': {
      const mark = decideMark(facts);
      if (mark) await setWaitingMark(context, release, mark === 'mark');
      return done;
    }
    case 'wait':
      return requeueAfter(app.settings.recheck);
    case 'protect':
      if (!(await protect(context, release))) return requeueAfter(0);
      return changeProtection(context, release, { ...facts, claim: { ...claim, hasFinalizer: true } }, cluster);
    case 'clear intent':
      if (!record) return done;
      await clearIntent(context, record);
      return changeProtection(context, release, { ...facts, record: withSpec(record, { intent: undefined }) }, cluster);
    case 'stamp':
      if (record) stampHeir(context, claim, record);
      return requeueAfter(app.settings.recheck);
    case 'check objects':
      if (!record || !cluster || (await hasObjectsLeft(cluster, record))) return done;
      await unprotect(context, release);
      return done;
    case 'unprotect':
      await unprotect(context, release);
      return done;
  }
}
