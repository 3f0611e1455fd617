import type { Ownership } from '@belay/api';
import type { App, OwnNamespace } from '@belay/controller';
import type { Log, ReadFrom } from '@belay/k8s';
import type { Caches, Operations } from '@belay/runtime';
import type { SharedReads } from './deletion/shared-reads';

export interface Finalizer {
  app: App;
  caches: Caches;
  ownNamespace: OwnNamespace;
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
  { app, shared, ownNamespace }: Finalizer,
  from: ReadFrom,
): Promise<boolean> {
  return from === 'live' ? shared.isBelayNamespaceTerminating() : ownNamespace.isDeleted(app.settings.namespace);
}
