import type { Ownership } from '@belay/api';
import type { App } from '@belay/controller';
import { isTerminating, type Cache, type KubeObject, type Log, type ReadFrom } from '@belay/k8s';
import type { Caches, Operations } from '@belay/runtime';
import type { SharedReads } from './deletion/shared-reads';

export interface Finalizer {
  app: App;
  caches: Caches;
  /** A cache of Belay's own namespace, and of no other. */
  belayNamespace: Cache<KubeObject>;
  operations: Operations;
  shared: SharedReads;
  /** The versions of cached records that a deletion has acted on. */
  actedOn: WeakSet<Ownership>;
}

/** What one reconcile and its actions work with. */
export interface FinalizerContext extends Finalizer {
  log: Log;
  /** Asks for another live reconcile of the same key. */
  enqueue: () => void;
}

/** Whether Belay's own namespace is being deleted. */
export async function isBelayNamespaceTerminating(
  { shared, belayNamespace }: Finalizer,
  from: ReadFrom,
): Promise<boolean> {
  return from === 'live' ? shared.isBelayNamespaceTerminating() : belayNamespace.all().some(isTerminating);
}
