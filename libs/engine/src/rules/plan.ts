import { asksToBeKept, isCrd, objectId, type History, type Revision } from '@belay/helm';
import type { Key, ObjectRef } from '@belay/k8s';
import { isKept, notIn, toRef, type InventoryItem } from '@belay/releases';
import { isOfAnotherRelease, releaseOf, type ChartObject, type LiveObject } from './object';

/** What a revision does to one object. */
export type PlannedChange =
  | { action: 'create' | 'update' | 'take over'; object: ChartObject }
  /** The object exists and is not the release's. `owner` is the release that its annotations name. */
  | { action: 'refuse'; object: ChartObject; owner?: Required<Key> }
  /** The revision no longer has it. */
  | { action: 'delete' | 'keep'; ref: ObjectRef };

export interface PlanFacts {
  release: Required<Key>;
  objects: readonly ChartObject[];
  /** The live objects by id, of `objects` and of the inventory. */
  live: ReadonlyMap<string, LiveObject | undefined>;
  /** Every object that earlier revisions may have made. */
  inventory: readonly InventoryItem[];
  /** The names of the CRDs that its charts have had in `crds/`. */
  crds: readonly string[];
  /** The ids of the revision's hooks, and of those of earlier revisions. */
  hooks: ReadonlySet<string>;
  earlierHooks: ReadonlySet<string>;
  /** The ids of the objects that hold data. */
  data: ReadonlySet<string>;
  /** The ids of the objects that a live release other than this one lists. */
  listedElsewhere: ReadonlySet<string>;
  takeOver: boolean;
}

export function plan(facts: PlanFacts): PlannedChange[] {
  const listed = new Set(facts.inventory.map(objectId));
  const dropped = notIn(
    facts.objects.map(({ ref }) => ref),
    facts.inventory,
  );
  return [
    ...facts.objects.map((object) => planObject(facts, object, listed)),
    ...dropped.flatMap((item) => {
      const id = objectId(item);
      const action = planDeletion(facts.release, item, facts.live.get(id), facts.data.has(id));
      return action && !facts.hooks.has(id) ? [{ action, ref: toRef(item) }] : [];
    }),
  ];
}

function planObject(facts: PlanFacts, object: ChartObject, listed: ReadonlySet<string>): PlannedChange {
  const { ref } = object;
  const id = objectId(ref);
  const live = facts.live.get(id);
  if (!live) return { action: 'create', object };
  const owner = releaseOf(live);
  if (isOfAnotherRelease(live, facts.release)) {
    return facts.takeOver && !facts.listedElsewhere.has(id)
      ? { action: 'take over', object }
      : { action: 'refuse', object, owner };
  }
  if (owner || listed.has(id)) return { action: 'update', object };
  const wasHook =
    (facts.hooks.has(id) || facts.earlierHooks.has(id)) && live.metadata.annotations?.['helm.sh/hook'] !== undefined;
  const wasInCrdsFolder = isCrd(ref) && facts.crds.includes(ref.name);
  return { action: facts.takeOver || wasHook || wasInCrdsFolder ? 'take over' : 'refuse', object };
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
  const batches: T[][] = [];
  for (const object of objects) {
    const last = batches.at(-1);
    if (last?.[0]?.ref.kind === object.ref.kind) last.push(object);
    else batches.push([object]);
  }
  return batches;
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
  if (max === 0) return [];
  const older = history.slice(0, -1).filter(({ status }) => status !== 'deployed');
  const failedFirst = [
    ...older.filter(({ status }) => status === 'failed'),
    ...older.filter(({ status }) => status !== 'failed'),
  ];
  return failedFirst.slice(0, Math.max(0, history.length - max));
}
