import { crdName, Releases, type Ownership } from '@belay/api';
import type { App } from '@belay/controller';
import { parseManifest, readPayload, type PayloadRead } from '@belay/helm';
import { CustomResourceDefinitions, isTerminating, metadataOnly } from '@belay/k8s';
import { hasNoRelease, toRef, withoutStaleOwnerLabels, type Succession } from '@belay/releases';
import { findSuccession, fluxOwnerOf, liveLock, type Caches, type Cluster, type HistoryRead } from '@belay/runtime';
import type { Finalizer } from './context';
import type { DeletionFacts } from './deletion';
import type { Departure } from './departure';
import { findDependents } from './dependents';
import { findObjects, isNamespaceGoing } from './leftovers';
import type { DeleteHook } from './remains';

export interface Observation {
  facts: DeletionFacts;
  /** Absent if it cannot be used. */
  cluster: Cluster | undefined;
}

/** All live. It reads neither chart nor values, so their absence can never hold a deletion up. */
export async function observeDeletion(
  { app, caches }: Finalizer,
  departure: Departure,
  record: Ownership | undefined,
  { holdingLock = false } = {},
): Promise<Observation> {
  const { location, owner } = departure;
  const lock = holdingLock ? undefined : await liveLock(app, record);
  const [visit, isGoing] = await Promise.all([caches.history('live', location), isLosingNamespace(app, departure)]);

  const isOursToEnd = record?.spec.owner.uid === owner.uid && record.spec.phase === 'Releasing' && !lock;
  const open = isOursToEnd && record.spec.uninstall !== 'Done' && visit.ok ? visit : undefined;
  const isPurged = open && hasNoRelease(open.history) && record?.spec.uninstall === 'Purging';
  const denied = record?.spec.attempts?.denied;
  const facts: DeletionFacts = {
    departure,
    record,
    lock,
    storage: visit.ok ? { ok: true, history: withoutStaleOwnerLabels(visit.history, record) } : visit,
    isNamespaceGoing: isGoing,
    runningHook: lock?.operation === 'uninstall' && !departure.skipHooks ? await findRunningHook(visit) : undefined,
    succession: isOursToEnd ? await observeSuccession(caches, record, visit) : {},
    dependents: open && !departure.hasVanished ? await findDependents(caches, departure, app.settings) : [],
    remains: isPurged ? await findObjects(open.cluster, location.storage, record.spec.inventory?.objects ?? []) : [],
    permissionGranted: Boolean(open && denied && (await open.cluster.client.can(denied))),
    // From a live list, and late: a HelmRelease that no cache has seen yet must still stop the uninstall.
    fluxOwnerOf:
      isOursToEnd && record.spec.uninstall !== 'Done'
        ? await fluxOwnerOf(caches, 'live', { ...location, owner })
        : undefined,
    // Last, and after the Release was seen terminating: the CRD is marked only milliseconds before its objects.
    ...(await observeBelay(app)),
    stuckAfter: app.settings.stuckAfter,
    now: app.clock.now(),
  };
  return { facts, cluster: visit.ok ? visit.cluster : undefined };
}

/** Whether the owner's namespace, or the local one that holds Helm's storage, is being deleted. */
export async function isLosingNamespace(app: App, { owner, location }: Departure): Promise<boolean> {
  const names = new Set([owner.namespace, ...(location.access.kubeConfig ? [] : [location.storage.namespace])]);
  return (await Promise.all([...names].map((name) => isNamespaceGoing(app, name)))).includes(true);
}

/** Finds the delete hook that Helm started and did not see succeed. */
export function unfinishedHook(read: PayloadRead | undefined): DeleteHook | undefined {
  if (read?.state !== 'read') return undefined;
  const { hooks, namespace } = read.payload;
  for (const event of ['pre-delete', 'post-delete']) {
    const hook = hooks.find(({ events, phase }) => events.includes(event) && ['Running', 'Failed'].includes(phase));
    if (!hook) continue;
    const [ref] = parseManifest(hook.manifest);
    const object = ref && { ...toRef(ref), namespace: ref.namespace ?? namespace };
    return { description: `${event} hook ${hook.kind} ${hook.name}`, object };
  }
  return undefined;
}

async function findRunningHook(visit: HistoryRead): Promise<DeleteHook | undefined> {
  const newest = visit.ok ? visit.history.at(-1) : undefined;
  if (!visit.ok || newest?.status !== 'uninstalling') return undefined;
  return unfinishedHook(await readPayload(visit.cluster.storage, newest));
}

async function observeBelay(app: App): Promise<Pick<DeletionFacts, 'crdUid' | 'isBelayNamespaceGoing'>> {
  const [crd, isBelayNamespaceGoing] = await Promise.all([
    app.client.get(metadataOnly(CustomResourceDefinitions), { name: crdName(Releases) }),
    isNamespaceGoing(app, app.settings.namespace),
  ]);
  return { crdUid: crd && !isTerminating(crd) ? crd.metadata.uid : undefined, isBelayNamespaceGoing };
}

/** From a live list: an heir that no cache has seen yet must still stop the uninstall. */
async function observeSuccession(caches: Caches, record: Ownership, visit: HistoryRead): Promise<Succession> {
  if (visit.ok && hasNoRelease(visit.history)) return {};
  return findSuccession(caches, record, await caches.listClaimsOn(record.spec.release), visit.ok ? visit : undefined);
}
