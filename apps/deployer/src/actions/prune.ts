import type { Inventory } from '@belay/api';
import { holdingData, objectsOf, takeInventory } from '@belay/engine';
import { describeObject, objectId, type History } from '@belay/helm';
import { MAX_EVENT_MESSAGE, type ObjectRef } from '@belay/k8s';
import { describeKept, isMadeByBelay, isOutstanding, listSome, notIn } from '@belay/releases';
import { pruneObjects, readObjects, type OperationResult } from '@belay/runtime';
import type { Locked } from '../context';
import { unmark } from '../kept/annotations';
import { observeKept, withKept } from '../kept/observe';
import type { Prepared } from './prepare';

const DELETED_NAMED = 15;

/** What became of the objects that the newest revision no longer has. */
export interface Pruned {
  kept: ObjectRef[];
  gone: ObjectRef[];
}

/**
 * Of the objects that the newest revision no longer has, keeps those that hold data. Once a revision of Belay's is
 * deployed it deletes the others, since Helm prunes against one manifest only.
 */
export async function prune(
  { facts: { release, claim }, cluster, held }: Locked,
  history: History,
  before: Inventory | undefined,
): Promise<Pruned & { inventory: Inventory }> {
  const newest = history.at(-1);
  const isFinished = newest?.status === 'deployed' || newest?.status === 'failed';
  // An unreadable revision lists nothing, which must not look as if it had dropped everything.
  const current = isFinished && (await objectsOf(cluster, newest));
  if (!current) return { inventory: await takeInventory(cluster, history, before), kept: [], gone: [] };

  const mayDelete = newest.status === 'deployed' && isMadeByBelay(newest);
  const inventory = mayDelete
    ? { revision: newest.number, everDeployed: true, objects: before?.objects ?? [], crds: before?.crds }
    : await takeInventory(cluster, history, before);
  const known = withKept(release, inventory);
  const absent = notIn(current, known);
  const data = new Set((await holdingData(cluster, known)).map(objectId));
  const dropped = absent
    .filter((item) => item.dropped === true || data.has(objectId(item)))
    .map((item) => ({ ...item, dropped: true }));
  const others = notIn(dropped, absent);
  if (held.signal.aborted) {
    // Pruning is not finished, so the inventory stays pending for the next reconcile.
    const pending = absent.length > 0 || data.size > 0 || undefined;
    return { inventory: { ...inventory, pending, objects: [...current, ...dropped, ...others] }, kept: [], gone: [] };
  }

  await unmark(
    cluster,
    current.filter((item) => data.has(objectId(item))),
  );
  const kept = await observeKept(cluster, claim.storage, dropped);
  const states = await (mayDelete ? pruneObjects : readObjects)(cluster, claim.storage, others);
  // An object that could not be deleted stays listed, for the next upgrade or the uninstall.
  const finished = mayDelete ? states.filter((each) => !isOutstanding(each)).map(({ ref }) => ref) : [];
  const objects = [...current, ...kept.map((ref) => ({ ...ref, dropped: true })), ...notIn(finished, others)];
  const gone = states.filter(({ state }) => state === 'gone' || state === 'terminating').map(({ ref }) => ref);
  return { inventory: { ...inventory, objects }, kept, gone };
}

/** Adds to the events of a helm run what it deleted and what was kept. */
export function withPrunedObjects(
  result: OperationResult,
  { cluster }: Locked,
  { present }: Prepared,
  { kept, gone }: Pruned,
): OperationResult {
  const existed = new Set(present.map(objectId));
  const deleted = gone.filter((ref) => existed.has(objectId(ref))).map(describeObject);
  const withRemarks = (message: string, named: number): string => {
    const whole = [
      message,
      ...(deleted.length > 0 ? [`Deleted: ${listSome(deleted, named)}.`] : []),
      ...(kept.length > 0 ? [describeKept(kept, cluster.access)] : []),
    ].join(' ');
    // A Kubernetes Event is cut at its limit, and would lose the end, which says what was kept.
    return whole.length > MAX_EVENT_MESSAGE && named > 1 ? withRemarks(message, named - 1) : whole;
  };
  const events = result.events?.map((event) => ({ ...event, message: withRemarks(event.message, DELETED_NAMED) }));
  return { ...result, events };
}
