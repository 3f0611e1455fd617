import { CATALOG_FINALIZER, instancesOf } from '@belay/api';
import { done, type Result } from '@belay/controller';
import { hasFinalizer, type Client } from '@belay/k8s';
import { removeCatalogFinalizer } from '@belay/runtime';
import pLimit from 'p-limit';
import type { Kinds } from '../instances/kinds';

const PARALLEL_WRITES = 32;

/** Goes by the caches, because there is no time for live reads. */
export async function reconcile(
  client: Client,
  kinds: Kinds,
  isDeleted: (namespace: string) => boolean,
): Promise<Result> {
  const held = kinds.all().flatMap(({ crd, instances }) =>
    instances
      .all()
      .filter((instance) => isDeleted(instance.metadata.namespace) && hasFinalizer(instance, CATALOG_FINALIZER))
      .map((instance) => ({ kind: instancesOf(crd), instance })),
  );
  await pLimit(PARALLEL_WRITES).map(held, ({ kind, instance }) => removeCatalogFinalizer(client, kind, instance));
  return done;
}
