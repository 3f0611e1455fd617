import type { Ownership } from '@belay/api';
import type { App } from '@belay/controller';
import type { LockedRelease, ReleaseContext } from '@belay/engine';
import type { Location } from '@belay/releases';
import type { Caches } from './caches';
import type { Cluster } from './clusters';
import type { HeldLock } from './operations';

// What the engine takes in place of an App.

export function releaseContext(
  { app, caches }: { app: App; caches: Caches },
  { client, storage }: Cluster,
  release: Location['storage'],
  signal: AbortSignal,
): ReleaseContext {
  return { client, storage, release, signal, clock: app.clock, watches: caches.objectWatches };
}

/** `record` must have been read under the lock. The engine keeps its journal and its inventory there. */
export function lockedRelease(
  context: ReleaseContext,
  { update, assertHeld, freeSlot }: HeldLock,
  { spec: { journal, inventory } }: Ownership,
  onWait?: LockedRelease['onWait'],
): LockedRelease {
  return {
    ...context,
    state: { journal, inventory },
    save: (state) => update(() => state),
    assertLocked: () => {
      assertHeld();
      context.signal.throwIfAborted();
    },
    onWait: (wait) => {
      freeSlot();
      onWait?.(wait);
    },
  };
}
