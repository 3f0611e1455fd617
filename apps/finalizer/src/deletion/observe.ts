import { UNINSTALL_FINALIZER, type Ownership, type Release } from '@belay/api';
import type { App } from '@belay/controller';
import { formatKey, hasFinalizer, type Key, type ReadFrom } from '@belay/k8s';
import {
  chainOfDependencies,
  dependenciesOf,
  describeRelease,
  hasNoRelease,
  isVisibleTo,
  withoutStaleOwnerLabels,
  type Claim,
  type Succession,
  type Tenancy,
} from '@belay/releases';
import { findSuccession, fluxOwnerOf, liveLock, type Caches, type Cluster, type HistoryRead } from '@belay/runtime';
import { isBelayNamespaceTerminating, type FinalizerContext } from '../context';
import { findObjects, isNamespaceTerminating } from '../objects';
import { deletionOf, isFirstAttempt, runningHook, type Deletion, type Facts } from './facts';
import { uninstalling } from './messages';
import { reportPending } from './status';

/** A watch that is further behind than this share of BELAY_RECHECK is not waited for. */
const WATCH_LAG = 0.2;

export interface ObservedDeletion {
  facts: Facts;
  /** It is absent if it cannot be used. */
  cluster: Cluster | undefined;
  /** With `cached`, the facts justify only taking the lock. */
  from: ReadFrom;
}

interface ObserveOptions {
  holdingLock?: boolean;
  from?: ReadFrom;
}

/** Reads live by default. It needs neither the chart nor the values, so their absence cannot block a deletion. */
export async function observeDeletion(
  context: FinalizerContext,
  deletion: Deletion,
  record: Ownership | undefined,
  { holdingLock = false, from: wanted = 'live' }: ObserveOptions = {},
): Promise<ObservedDeletion> {
  const { app, caches, shared } = context;
  const { location, owner } = deletion;
  const lock = holdingLock ? undefined : await liveLock(app, record);
  const read = await caches.history(wanted, location);
  // With no cluster there is no uninstall, and a second observation would wait for that cluster again.
  const from = read.ok ? wanted : 'live';
  const isNamespaceLost = from === 'live' && (await isLosingNamespace(app, deletion));

  const isReleased = record?.spec.owner.uid === owner.uid && record.spec.phase === 'Releasing' && !lock;
  const isUnfinished = isReleased && record.spec.uninstall !== 'Done';
  const usable = isUnfinished && read.ok ? read : undefined;
  const isPurged = usable && hasNoRelease(usable.history) && record?.spec.uninstall === 'Purging';
  const denied = record?.spec.attempts?.denied;
  const early = {
    deletion,
    record,
    lock,
    storage: read.ok ? { ok: read.ok, history: withoutStaleOwnerLabels(read.history, record) } : read,
    isNamespaceTerminating: isNamespaceLost,
    runningHook: lock?.operation === 'uninstall' && !deletion.skipHooks ? runningHook(record?.spec.journal) : undefined,
    succession: isReleased ? await observeSuccession(context, deletion, record, read, { holdingLock, from }) : {},
    dependents: usable && !deletion.hasVanished ? await findDependents(caches, deletion, app.settings) : [],
    objects: isPurged ? await findObjects(usable.cluster, location.storage, record.spec.inventory?.objects ?? []) : [],
    permissionGranted: Boolean(usable && denied && (await usable.cluster.client.can(denied))),
    stuckAfter: app.settings.stuckAfter,
  };
  // These are read last. A HelmRelease that no cache has seen yet must still stop the uninstall, and a deleted CRD is
  // marked as terminating only milliseconds before its objects are.
  const [fluxOwner, isBelayLeaving, crdUid] = await Promise.all([
    isUnfinished ? fluxOwnerOf(caches, from, { ...location, owner }) : undefined,
    isBelayNamespaceTerminating(context, from),
    shared.crdUid(),
  ]);
  const facts = { ...early, fluxOwner, isBelayNamespaceTerminating: isBelayLeaving, crdUid, now: app.clock.now() };
  return { facts, cluster: read.ok ? read.cluster : undefined, from };
}

/** Whether the owner's namespace, or the local one that holds Helm's storage, is being deleted. */
export async function isLosingNamespace(app: App, { owner, location }: Deletion): Promise<boolean> {
  const names = new Set([owner.namespace, ...(location.access.kubeConfig ? [] : [location.storage.namespace])]);
  return (await Promise.all([...names].map((name) => isNamespaceTerminating(app, name)))).includes(true);
}

/** Lists the Releases live unless the cache has caught up, because any successor that exists must stop the uninstall. */
async function observeSuccession(
  context: FinalizerContext,
  { release }: Deletion,
  record: Ownership,
  read: HistoryRead,
  { holdingLock, from }: ObserveOptions,
): Promise<Succession> {
  if (read.ok && hasNoRelease(read.history)) return {};
  const { caches } = context;
  const storage = record.spec.release;
  // The status of a later attempt must go on showing why the last one failed.
  const mayReport = holdingLock && release && isFirstAttempt(record);
  const isCached = from === 'cached' || (mayReport && (await reportAndCatchUp(context, release, storage)));
  const claims = isCached ? caches.cachedClaimsOn(storage) : await caches.listClaimsOn(storage);
  return findSuccession(caches, record, claims, read.ok ? read : undefined);
}

/**
 * Reports that the uninstall begins, and says whether the watch has delivered that write. The cache then has every
 * Release that was created before it. Unlike a list, this costs the same however many Releases there are. Of the
 * uninstalls that begin together only one reports, and the others do so if they last.
 */
function reportAndCatchUp(context: FinalizerContext, release: Release, storage: Key): Promise<boolean> {
  const message = uninstalling(describeRelease(storage));
  const report = async (): Promise<Release | undefined> => {
    // An admission policy may refuse the status for good, and that must not hold up the deletion.
    const written = await reportPending(context, release, { action: 'wait', message }).catch(() => undefined);
    return written?.metadata.resourceVersion === release.metadata.resourceVersion ? undefined : written;
  };
  const { app, caches, shared } = context;
  return shared.catchUp(() => caches.releases.catchUp(report, app.settings.recheck * WATCH_LAG));
}

/** Observes for an uninstall that holds the lock. Returns undefined if the Release has vanished meanwhile. */
export async function observeUnderLock(
  context: FinalizerContext,
  { metadata }: Release,
  record: Ownership,
): Promise<ObservedDeletion | undefined> {
  const { caches } = context;
  const live = await readHeldRelease(caches, metadata);
  return live && observeDeletion(context, deletionOf(live, caches.claimOf(live)), record, { holdingLock: true });
}

/** Reads the Release live. Returns undefined if it is gone, or has lost Belay's finalizer. */
export async function readHeldRelease(caches: Caches, owner: Key & { uid: string }): Promise<Release | undefined> {
  const live = await caches.release('live', owner);
  return live?.metadata.uid === owner.uid && hasFinalizer(live, UNINSTALL_FINALIZER) ? live : undefined;
}

/** Finds the Releases that must be uninstalled before this one. Those in a cycle with it are not waited for. */
async function findDependents(caches: Caches, { owner }: Deletion, tenancy: Tenancy): Promise<Claim[]> {
  const key = formatKey(owner);
  const visible = caches.cachedDependentsOf(key).filter((each) => isVisibleTo(owner.namespace, each, tenancy));
  const live = await Promise.all(visible.map(({ metadata }) => caches.release('live', metadata)));

  // A dependency that does not wait for its dependent closes no cycle.
  const withAwaitingDependencies = (each: Key): Release | undefined => {
    const release = caches.releases.cached(each);
    const dependsOn = release?.spec.dependsOn?.filter(({ namespace = release.metadata.namespace }) =>
      isVisibleTo(namespace, release, tenancy),
    );
    return release && { ...release, spec: { ...release.spec, dependsOn } };
  };
  const self = withAwaitingDependencies(owner);
  return live
    .flatMap((release) => (release && dependenciesOf(release).includes(key) ? caches.claimOf(release) : []))
    .filter((claim) => claim.hasFinalizer)
    .filter((claim) => !self || !chainOfDependencies(self, formatKey(claim.owner), withAwaitingDependencies));
}
