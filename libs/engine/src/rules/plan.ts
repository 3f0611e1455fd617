import { asksToBeKept, isCrd, objectId, type History, type Revision } from '@belay/helm';
import type { Key, ObjectRef } from '@belay/k8s';
import { isKept, notIn, toRef, type InventoryItem } from '@belay/releases';
import { isOfAnotherRelease, releaseOf, type ChartObject, type LiveObject } from './object';

/** What a revision does to one object. */
export type PlannedChange =
  | { action: 'create' | 'update' | 'take over'; object: ChartObject }
  /** The object exists and is not the release's. A rollback skips it, and anything else is refused. */
  | { action: 'refuse' | 'skip'; ref: ObjectRef; live: LiveObject }
  /** The revision no longer has it. */
  | { action: 'delete' | 'keep'; ref: ObjectRef };

export interface PlanFacts {
  release: Required<Key>;
  objects: readonly ChartObject[];
  /** What earlier revisions may have made, and this one no longer has. */
  dropped: readonly InventoryItem[];
  /** The live objects by id, of `objects` and `dropped`. */
  live: ReadonlyMap<string, LiveObject | undefined>;
  /** The ids of all that earlier revisions may have made. */
  listed: ReadonlySet<string>;
  /** The names of the CRDs that its charts have had in `crds/`. */
  crds: readonly string[];
  /** The ids of the hooks of this and earlier revisions. */
  hooks: ReadonlySet<string>;
  /** The ids of the objects that hold data. */
  data: ReadonlySet<string>;
  /** The ids of the objects that a live release other than this one lists. */
  listedElsewhere: ReadonlySet<string>;
  takeOver: boolean;
  isRollback: boolean;
}

export function plan(facts: PlanFacts): PlannedChange[] {
  const deletions = facts.dropped.flatMap((item) => {
    const id = objectId(item);
    const action = planDeletion(facts.release, item, facts.live.get(id), facts.data.has(id));
    return action ? [{ action, ref: toRef(item) }] : [];
  });
  return [...facts.objects.map((object) => planObject(facts, object)), ...deletions];
}

function planObject(facts: PlanFacts, object: ChartObject): PlannedChange {
  const { ref } = object;
  const id = objectId(ref);
  const live = facts.live.get(id);
  if (!live) return { action: 'create', object };
  if (isOfAnotherRelease(live, facts.release)) {
    if (facts.takeOver && !facts.listedElsewhere.has(id)) return { action: 'take over', object };
    // A rollback must not be blocked by an object that has moved on, nor take it back.
    return { action: facts.isRollback ? 'skip' : 'refuse', ref, live };
  }
  if (releaseOf(live) || facts.listed.has(id)) return { action: 'update', object };
  const wasHook = facts.hooks.has(id) && live.metadata.annotations?.['helm.sh/hook'] !== undefined;
  const wasInCrdsFolder = isCrd(ref) && facts.crds.includes(ref.name);
  // As with Helm, a rollback asks nobody.
  const mayTake = facts.takeOver || facts.isRollback || wasHook || wasInCrdsFolder;
  return mayTake ? { action: 'take over', object } : { action: 'refuse', ref, live };
}

/** The items that a revision has neither among its objects, nor as a hook, nor in `crds/`. */
export function droppedBy(
  revision: { objects: readonly ChartObject[]; hooks: readonly ChartObject[]; crdNames?: readonly string[] },
  items: readonly InventoryItem[],
): InventoryItem[] {
  const refs = [...revision.objects, ...revision.hooks].map(({ ref }) => ref);
  return notIn(refs, items).filter((item) => !isCrd(item) || !revision.crdNames?.includes(item.name));
}

/** What becomes of an object that the release no longer has. Undefined if it is gone, or is no longer the release's. */
export function planDeletion(
  release: Key,
  item: InventoryItem,
  live: LiveObject | undefined,
  holdsData: boolean,
): 'delete' | 'keep' | undefined {
  if (!live || !releaseOf(live) || isOfAnotherRelease(live, release)) return undefined;
  return holdsData || isKept(item) || asksToBeKept(live.metadata.annotations) ? 'keep' : 'delete';
}

/** Consecutive objects of one kind, which Helm applies in parallel. */
export function batchesOf<T extends { ref: ObjectRef }>(objects: readonly T[]): T[][] {
  const batches: [T, ...T[]][] = [];
  for (const object of objects) {
    const last = batches.at(-1);
    if (last?.[0].ref.kind === object.ref.kind) last.push(object);
    else batches.push([object]);
  }
  return batches;
}

/** No more are deleted after one fence than could be under way at once, unless they are of one kind. */
const FEW_OBJECTS = 8;

/** Joins consecutive small batches, so that they are read together and share one fence. */
export function groupsOf<T extends { ref: ObjectRef }>(objects: readonly T[]): T[][] {
  const groups: T[][] = [];
  for (const batch of batchesOf(objects)) {
    const last = groups.at(-1);
    if (last && last.length + batch.length <= FEW_OBJECTS) last.push(...batch);
    else groups.push(batch);
  }
  return groups;
}

/** Helm's order of deletion. Any other kind comes last, by name. */
const UNINSTALL_ORDER =
  `ValidatingWebhookConfiguration MutatingWebhookConfiguration APIService Ingress IngressClass Service CronJob Job
  StatefulSet HorizontalPodAutoscaler Deployment ReplicaSet ReplicationController Pod DaemonSet RoleBinding Role
  ClusterRoleBinding ClusterRole PersistentVolumeClaim PersistentVolume StorageClass ConfigMap Secret ServiceAccount
  PodDisruptionBudget LimitRange ResourceQuota NetworkPolicy PriorityClass`.split(/\s+/);

export function inUninstallOrder<T extends ObjectRef>(items: readonly T[]): T[] {
  const rank = ({ kind }: T): number =>
    UNINSTALL_ORDER.includes(kind) ? UNINSTALL_ORDER.indexOf(kind) : UNINSTALL_ORDER.length;
  return items.toSorted((a, b) => rank(a) - rank(b) || a.kind.localeCompare(b.kind, 'en'));
}

/** The revisions to delete so that `max` are left: failed ones first, and never the newest or a deployed one. */
export function surplusRevisions(history: History, max: number): Revision[] {
  const older = history.slice(0, -1).filter(({ status }) => status !== 'deployed');
  const failedFirst = [
    ...older.filter(({ status }) => status === 'failed'),
    ...older.filter(({ status }) => status !== 'failed'),
  ];
  return failedFirst.slice(0, Math.max(0, history.length - max));
}
