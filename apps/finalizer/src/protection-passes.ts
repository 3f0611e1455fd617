import { UNINSTALL_FINALIZER, type Release } from '@belay/api';
import { hasFinalizer } from '@belay/k8s';
import {
  atRest,
  liveLock,
  lookAgain,
  recordNameOf,
  withoutStaleOwnerLabels,
  withSpec,
  type Cluster,
  type ReadFrom,
  type Verdict,
} from '@belay/releases';
import { clearIntent, hasObjectsLeft, protect, setWaitingMark, stampHeir, unprotect } from './actions/finalizer';
import type { Context, Finalizer } from './context';
import { isNamespaceGoing } from './leftovers';
import { decideProtection, type ProtectionFacts } from './protection';
import { decideMark, type MarkFacts } from './waiting-mark';

export async function glanceAtProtection(
  finalizer: Finalizer,
  release: Release,
  isHomeGoing: boolean,
): Promise<Verdict | undefined> {
  // The deployer has seen it hold a revision. A cached record from before a hand-over would deny that.
  if (release.status.revision !== undefined && !hasFinalizer(release, UNINSTALL_FINALIZER)) return undefined;
  const { facts } = await observeProtection(finalizer, 'cached', release, () => Promise.resolve(isHomeGoing));
  const { action } = decideProtection(facts);
  if (action === 'wait') return lookAgain(finalizer.app.settings.recheck);
  return action === 'rest' && !decideMark(facts) ? atRest() : undefined;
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
  const visit = claim.cluster === undefined ? undefined : await caches.visit(source, claim);
  const cluster = visit?.ok ? visit.cluster : undefined;
  const history = visit?.ok ? withoutStaleOwnerLabels(visit.history, record) : undefined;
  const claims = caches.cachedClaimsOn(claim.storage);
  return { facts: { claim, claims, record, isLocked, history, goesWithBelay }, cluster };
}

export async function keepProtected(context: Context, release: Release): Promise<Verdict> {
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
): Promise<Verdict> {
  const { app, log } = context;
  const { claim, record } = facts;
  const decision = decideProtection(facts);
  if ('reason' in decision) log.info({ action: decision.action, reason: decision.reason }, 'changing the protection');

  switch (decision.action) {
    case 'rest': {
      const mark = decideMark(facts);
      if (mark) await setWaitingMark(context, release, mark === 'mark');
      return atRest();
    }
    case 'wait':
      return lookAgain(app.settings.recheck);
    case 'protect':
      if (!(await protect(context, release))) return lookAgain(0);
      return changeProtection(context, release, { ...facts, claim: { ...claim, hasFinalizer: true } }, cluster);
    case 'clear intent':
      if (!record) return atRest();
      await clearIntent(context, record);
      return changeProtection(context, release, { ...facts, record: withSpec(record, { intent: undefined }) }, cluster);
    case 'stamp':
      if (record) stampHeir(context, claim, record);
      return lookAgain(app.settings.recheck);
    case 'check objects':
      if (!record || !cluster || (await hasObjectsLeft(cluster, record))) return atRest();
      await unprotect(context, release);
      return atRest();
    case 'unprotect':
      await unprotect(context, release);
      return atRest();
  }
}
