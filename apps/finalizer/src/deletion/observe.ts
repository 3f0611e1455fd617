import { crdName, Releases, UNINSTALL_FINALIZER, type Ownership, type Release } from '@belay/api';
import type { App } from '@belay/controller';
import { CustomResourceDefinitions, formatKey, hasFinalizer, isTerminating, metadataOnly, type Key } from '@belay/k8s';
import {
  chainOfDependencies,
  dependenciesOf,
  hasNoRelease,
  isVisibleTo,
  recordNameOf,
  withoutStaleOwnerLabels,
  type Claim,
  type Succession,
  type Tenancy,
} from '@belay/releases';
import { findSuccession, fluxOwnerOf, liveLock, type Caches, type Cluster, type HistoryRead } from '@belay/runtime';
import type { Finalizer } from '../context';
import { findObjects, isNamespaceTerminating } from '../objects';
import { deletionOf, runningHook, type Deletion, type Facts } from './facts';

export interface ObservedDeletion {
  facts: Facts;
  /** It is absent if it cannot be used. */
  cluster: Cluster | undefined;
}

/** Reads everything live. It needs neither the chart nor the values, so their absence cannot block a deletion. */
export async function observeDeletion(
  { app, caches }: Finalizer,
  deletion: Deletion,
  record: Ownership | undefined,
  { holdingLock = false } = {},
): Promise<ObservedDeletion> {
  const { location, owner } = deletion;
  const lock = holdingLock ? undefined : await liveLock(app, record);
  const [read, isNamespaceLost] = await Promise.all([
    caches.history('live', location),
    isLosingNamespace(app, deletion),
  ]);

  const isReleased = record?.spec.owner.uid === owner.uid && record.spec.phase === 'Releasing' && !lock;
  const usable = isReleased && record.spec.uninstall !== 'Done' && read.ok ? read : undefined;
  const isPurged = usable && hasNoRelease(usable.history) && record?.spec.uninstall === 'Purging';
  const denied = record?.spec.attempts?.denied;
  const facts: Facts = {
    deletion,
    record,
    lock,
    storage: read.ok ? { ok: true, history: withoutStaleOwnerLabels(read.history, record) } : read,
    isNamespaceTerminating: isNamespaceLost,
    runningHook: lock?.operation === 'uninstall' && !deletion.skipHooks ? runningHook(record?.spec.journal) : undefined,
    succession: isReleased ? await observeSuccession(caches, record, read) : {},
    dependents: usable && !deletion.hasVanished ? await findDependents(caches, deletion, app.settings) : [],
    objects: isPurged ? await findObjects(usable.cluster, location.storage, record.spec.inventory?.objects ?? []) : [],
    permissionGranted: Boolean(usable && denied && (await usable.cluster.client.can(denied))),
    // This is read live and late, because a HelmRelease that no cache has seen yet must still stop the uninstall.
    fluxOwner:
      isReleased && record.spec.uninstall !== 'Done'
        ? await fluxOwnerOf(caches, 'live', { ...location, owner })
        : undefined,
    isBelayNamespaceTerminating: await isNamespaceTerminating(app, app.settings.namespace),
    // This is read last, because a deleted CRD is marked as terminating only milliseconds before its objects are.
    crdUid: await readCrdUid(app),
    stuckAfter: app.settings.stuckAfter,
    now: app.clock.now(),
  };
  return { facts, cluster: read.ok ? read.cluster : undefined };
}

/** Whether the owner's namespace, or the local one that holds Helm's storage, is being deleted. */
export async function isLosingNamespace(app: App, { owner, location }: Deletion): Promise<boolean> {
  const names = new Set([owner.namespace, ...(location.access.kubeConfig ? [] : [location.storage.namespace])]);
  return (await Promise.all([...names].map((name) => isNamespaceTerminating(app, name)))).includes(true);
}

/** Returns the UID of the Release CRD, unless that is gone or terminating. */
async function readCrdUid({ client }: App): Promise<string | undefined> {
  const crd = await client.get(metadataOnly(CustomResourceDefinitions), { name: crdName(Releases) });
  return crd && !isTerminating(crd) ? crd.metadata.uid : undefined;
}

/** Lists the Releases live, because a successor that no cache has seen yet must still stop the uninstall. */
async function observeSuccession(caches: Caches, record: Ownership, read: HistoryRead): Promise<Succession> {
  if (read.ok && hasNoRelease(read.history)) return {};
  return findSuccession(caches, record, await caches.listClaimsOn(record.spec.release), read.ok ? read : undefined);
}

/** Observes for an uninstall that holds the lock. Returns undefined if the Release has vanished meanwhile. */
export async function observeUnderLock(
  finalizer: Finalizer,
  { metadata }: Release,
): Promise<ObservedDeletion | undefined> {
  const { caches } = finalizer;
  const live = await readHeldRelease(caches, metadata);
  if (!live) return undefined;
  const claim = caches.claimOf(live);
  const record = await caches.record('live', recordNameOf(claim));
  return observeDeletion(finalizer, deletionOf(live, claim), record, { holdingLock: true });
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
