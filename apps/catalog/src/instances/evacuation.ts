import { CATALOG_FINALIZER, instancesOf } from '@belay/api';
import { done, type App } from '@belay/controller';
import { hasFinalizer, isTerminating, metadataOnly, Namespaces } from '@belay/k8s';
import { removeCatalogFinalizer } from '@belay/runtime';
import pLimit from 'p-limit';
import type { Kinds } from './kinds';

const KEY = 'evacuation';
const PARALLEL_WRITES = 32;

export interface Evacuation {
  /** Whether this is Belay's own namespace, and that is being deleted. */
  concerns: (namespace: string) => boolean;
  wake: () => void;
}

/**
 * Five seconds after Belay's namespace is deleted, Kubernetes takes away this Pod and its token, and then waits for the
 * finalizers of the instances there. So every replica lets go of them all at once, and deletes no Release.
 */
export function evacuateHome(app: App, kinds: Kinds): Evacuation {
  const home = app.watch(metadataOnly(Namespaces), { fieldSelector: `metadata.name=${app.settings.namespace}` });
  const concerns = (name: string): boolean =>
    home.all().some((each) => each.metadata.name === name && isTerminating(each));

  const queue = app.queue({
    name: KEY,
    keys: () => [KEY],
    sharded: false,
    async reconcile() {
      const held = kinds.all().flatMap(({ crd, instances }) =>
        instances
          .all()
          .filter((instance) => concerns(instance.metadata.namespace) && hasFinalizer(instance, CATALOG_FINALIZER))
          .map((instance) => ({ kind: instancesOf(crd), instance })),
      );
      await pLimit(PARALLEL_WRITES).map(held, ({ kind, instance }) =>
        removeCatalogFinalizer(app.client, kind, instance),
      );
      return done;
    },
  });
  const wake = (): void => void (concerns(app.settings.namespace) && queue.add(KEY));
  home.onChange(wake);
  return { concerns, wake };
}
