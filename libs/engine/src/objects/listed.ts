import { HelmStorage, objectId, toHistory, withPayload, type Revision } from '@belay/helm';
import { formatKey, isForbidden, type Key, type ObjectRef } from '@belay/k8s';
import type { ReleaseContext } from '../context';
import { takeInventory } from '../inventory';
import { isOfAnotherRelease, releaseOf, type LiveObject } from '../rules/object';

const NAME = /^[a-z\d](?:[a-z\d.-]{0,61}[a-z\d])?$/;

/** The ids of the objects that another release, which their annotations name, still lists, or may list. */
export async function listedByOthers(
  context: ReleaseContext,
  objects: readonly { ref: ObjectRef; live: LiveObject }[],
): Promise<Set<string>> {
  const listed = new Set<string>();
  const lists = new Map<string, Set<string> | 'unknown'>();
  for (const { ref, live } of objects) {
    const owner = isOfAnotherRelease(live, context.release) && releaseOf(live);
    if (!owner) continue;
    const list = lists.get(formatKey(owner)) ?? (await listOf(context, owner));
    lists.set(formatKey(owner), list);
    if (list === 'unknown' || list.has(objectId(ref))) listed.add(objectId(ref));
  }
  return listed;
}

async function listOf(context: ReleaseContext, owner: Required<Key>): Promise<Set<string> | 'unknown'> {
  const ids = new Set<string>();
  // Anyone who can annotate an object can write these.
  if (!NAME.test(owner.namespace) || !NAME.test(owner.name)) return ids;
  // Flux can keep a history in another namespace than the objects. A kubeconfig may be confined to one, though.
  const revisions =
    (await revisionsOf(context, owner.name)) ?? (await revisionsOf(context, owner.name, owner.namespace));
  if (!revisions) return 'unknown';
  for (const namespace of new Set(revisions.map(({ release }) => release.namespace))) {
    const history = revisions.filter(({ release }) => release.namespace === namespace);
    const read = await withPayload(context.storage, history.at(-1) as Revision, context, (each) => ({
      state: each.state,
      namespace: each.state === 'read' ? each.payload.namespace : undefined,
    }));
    if (read.state === 'undecodable' && namespace === owner.namespace) return 'unknown';
    if (read.namespace !== owner.namespace) continue;
    const { objects } = await takeInventory(context, history, undefined, owner.namespace);
    for (const item of objects) if (!item.dropped) ids.add(objectId(item));
  }
  return ids;
}

/** Undefined if listing them is forbidden. */
async function revisionsOf(
  { storage, signal }: ReleaseContext,
  name: string,
  namespace?: string,
): Promise<readonly Revision[] | undefined> {
  try {
    return toHistory(await storage.list(HelmStorage, { namespace, labels: { owner: 'helm', name }, signal }));
  } catch (error) {
    if (isForbidden(error)) return undefined;
    throw error;
  }
}
