import { KEPT_ANNOTATION } from '@belay/api';
import { asksToBeKept, isNeverDeleted, keyIn, servedKinds } from '@belay/helm';
import { ApiError, isForbidden, metadataOnly, withMetadata } from '@belay/k8s';
import type { InventoryItem } from '@belay/releases';
import type { Cluster } from '@belay/runtime';

const POLICY = 'helm.sh/resource-policy';

type Annotations = Record<string, string>;

/**
 * Helm's upgrade and rollback prune by the live annotation alone, and only helm knows what the next revision will
 * drop. So each object that must stay gets the annotation first. Returns those on which it was refused.
 */
export function markAsKept(cluster: Cluster, items: readonly InventoryItem[]): Promise<InventoryItem[]> {
  return annotate(cluster, items, (item, annotations) => {
    if (annotations[POLICY] === 'keep') return annotations;
    const isPermanent = item.keep === true || isNeverDeleted(item) || asksToBeKept(annotations);
    return { ...annotations, [POLICY]: 'keep', ...(!isPermanent && { [KEPT_ANNOTATION]: 'true' }) };
  });
}

/** Undoes `markAsKept` for objects that the newest revision still has. An annotation that stays does no harm. */
export async function unmark(cluster: Cluster, items: readonly InventoryItem[]): Promise<void> {
  const marked = items.filter((item) => !isNeverDeleted(item));
  await annotate(cluster, marked, (item, { [KEPT_ANNOTATION]: isTemporary, ...annotations }) => {
    const { [POLICY]: _, ...others } = annotations;
    // The new revision's chart may ask for the annotation itself.
    return isTemporary === undefined || item.keep ? annotations : others;
  });
}

async function annotate(
  { client }: Cluster,
  items: readonly InventoryItem[],
  change: (item: InventoryItem, annotations: Annotations) => Annotations,
): Promise<InventoryItem[]> {
  const refused: InventoryItem[] = [];
  const kindOf = servedKinds(client);
  for (const item of items) {
    const served = await kindOf(item);
    if (!served) continue;
    const kind = metadataOnly(served);
    const object = await client.get(kind, keyIn(kind, item)).catch((error: unknown) => {
      // Helm runs as the same identity, and prunes nothing that it may not read.
      if (!isForbidden(error)) throw error;
    });
    if (!object) continue;
    try {
      await client.patch(kind, object, (live) =>
        withMetadata(live, { annotations: change(item, live.metadata.annotations ?? {}) }),
      );
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      refused.push(item);
    }
  }
  return refused;
}
