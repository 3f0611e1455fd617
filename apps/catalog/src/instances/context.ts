import type { CatalogEntry, Release } from '@belay/api';
import type { App } from '@belay/controller';
import type { Cache, EventRecorder } from '@belay/k8s';
import type { InstanceAddress } from './facts';
import type { Kinds } from './kinds';

export interface InstanceContext {
  app: App;
  recorder: EventRecorder;
  kinds: Kinds;
  entries: Cache<CatalogEntry>;
  releases: Cache<Release>;
  releasesLinkedTo: (address: InstanceAddress) => Release[];
  /** Whether the instance is in Belay's own namespace while that is being deleted. Another controller handles those. */
  isInDeletedHome: (address: InstanceAddress) => boolean;
}
