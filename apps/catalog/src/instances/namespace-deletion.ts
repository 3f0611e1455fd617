import { CATALOG_FINALIZER, instancesOf } from '@belay/api';
import { done, type App, type OwnNamespace } from '@belay/controller';
import { hasFinalizer } from '@belay/k8s';
import { removeCatalogFinalizer } from '@belay/runtime';
import pLimit from 'p-limit';
import type { Kinds } from './kinds';

/** The queue's name is a label value of its metrics. */
const KEY = 'evacuation';
const PARALLEL_WRITES = 32;

/**
 * When Belay's own namespace is deleted, every replica removes the finalizers of the instances there at once, and
 * deletes no Release. It goes by the caches, since there is no time for live reads. Returns what enqueues that work.
 */
export function startNamespaceDeletion(app: App, ownNamespace: OwnNamespace, kinds: Kinds): () => void {
  const queue = app.queue({
    name: KEY,
    keys: () => [KEY],
    sharded: false,
    async reconcile() {
      const held = kinds.all().flatMap(({ crd, instances }) =>
        instances
          .all()
          .filter((each) => ownNamespace.isDeleted(each.metadata.namespace) && hasFinalizer(each, CATALOG_FINALIZER))
          .map((instance) => ({ kind: instancesOf(crd), instance })),
      );
      await pLimit(PARALLEL_WRITES).map(held, ({ kind, instance }) =>
        removeCatalogFinalizer(app.client, kind, instance),
      );
      return done;
    },
  });
  const enqueue = (): void => {
    if (ownNamespace.isDeleted(app.settings.namespace)) queue.add(KEY);
  };
  ownNamespace.onChange(enqueue);
  return enqueue;
}
