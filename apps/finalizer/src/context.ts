import type { App } from '@belay/controller';
import type { Helm } from '@belay/helm';
import type { Log } from '@belay/k8s';
import type { Caches, Operations } from '@belay/runtime';

/** What the finalizer manager's passes and actions work with. */
export interface Finalizer {
  app: App;
  caches: Caches;
  helm: Helm;
  operations: Operations;
}

/** The same, for one pass over one key. */
export interface Context extends Finalizer {
  log: Log;
  /** Has the key looked at again, live. */
  nudge: () => void;
}
