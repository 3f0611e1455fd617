import { crdName, Releases, type Ownership } from '@belay/api';
import type { App } from '@belay/controller';
import { CustomResourceDefinitions, isTerminating, metadataOnly, Namespaces } from '@belay/k8s';
import {
  findHeirs,
  isVacant,
  liveLock,
  storedChartName,
  succession,
  survey,
  type Cluster,
  type Fleet,
  type Succession,
  type Visit,
} from '@belay/releases';
import type { Finalizer } from './context';
import type { DeletionFacts } from './deletion';
import type { Departure } from './departure';

export interface Observation {
  facts: DeletionFacts;
  /** Absent if it cannot be used. */
  cluster: Cluster | undefined;
}

/** All live. It reads neither chart nor values, so their absence can never hold a deletion up. */
export async function observeDeletion(
  { app, fleet }: Finalizer,
  departure: Departure,
  record: Ownership | undefined,
  { holdingLock = false } = {},
): Promise<Observation> {
  const { place, owner } = departure;
  const lock = holdingLock ? undefined : await liveLock(app, record);
  const namespaces = new Set([owner.namespace, ...(place.access.kubeConfig ? [] : [place.storage.namespace])]);
  const [visit, going] = await Promise.all([
    fleet.visit('live', place),
    Promise.all([...namespaces].map((name) => isNamespaceGoing(app, name))),
  ]);

  const isOursToEnd = record?.spec.owner.uid === owner.uid && record.spec.phase === 'Releasing' && !lock;
  const open = isOursToEnd && record.spec.uninstall !== 'Done' && visit.ok ? visit : undefined;
  const isPurged = open && isVacant(open.history) && record?.spec.uninstall === 'Purging';
  const denied = record?.spec.attempts?.denied;
  const facts: DeletionFacts = {
    departure,
    record,
    lock,
    storage: visit,
    isNamespaceGoing: going.includes(true),
    succession: isOursToEnd ? await findSuccession(fleet, record, visit) : {},
    remains: isPurged ? await survey(open.cluster, place.storage, record.spec.inventory?.objects ?? []) : [],
    rightGranted: Boolean(open && denied && (await open.cluster.client.can(denied))),
    // Last, and after the Release was seen terminating: the CRD is marked only milliseconds before its objects.
    ...(await observeBelay(app)),
    stuckAfter: app.settings.stuckAfter,
    now: app.clock.now(),
  };
  return { facts, cluster: visit.ok ? visit.cluster : undefined };
}

export async function isNamespaceGoing({ client }: App, name: string): Promise<boolean> {
  const namespace = await client.get(metadataOnly(Namespaces), { name });
  return !namespace || isTerminating(namespace);
}

async function observeBelay(app: App): Promise<Pick<DeletionFacts, 'crdUid' | 'isBelayNamespaceGoing'>> {
  const [crd, isBelayNamespaceGoing] = await Promise.all([
    app.client.get(metadataOnly(CustomResourceDefinitions), { name: crdName(Releases) }),
    isNamespaceGoing(app, app.settings.namespace),
  ]);
  return { crdUid: crd && !isTerminating(crd) ? crd.metadata.uid : undefined, isBelayNamespaceGoing };
}

/** From a live list: an heir that no cache has seen yet must still stop the uninstall. */
async function findSuccession(fleet: Fleet, record: Ownership, visit: Visit): Promise<Succession> {
  if (visit.ok && isVacant(visit.history)) return {};
  const heirs = await findHeirs(fleet, record, await fleet.listClaimsOn(record.spec.release));
  if (heirs.length === 0) return {};
  const chart = visit.ok ? await storedChartName(visit.cluster, visit.history, record) : record.spec.chart?.name;
  return succession(heirs, chart);
}
