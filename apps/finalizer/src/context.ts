import type { App } from '@belay/controller';
import type { Cache, KubeObject, Log } from '@belay/k8s';
import type { Caches, Operations } from '@belay/runtime';

export interface Finalizer {
  app: App;
  caches: Caches;
  /** A cache of Belay's own namespace, and of no other. */
  belayNamespace: Cache<KubeObject>;
  operations: Operations;
}

/** What one reconcile and its actions work with. */
export interface FinalizerContext extends Finalizer {
  log: Log;
  /** Asks for another live reconcile of the same key. */
  enqueue: () => void;
}
