import type { App } from '@belay/controller';
import type { Caches } from '@belay/runtime';
import type { Repairs } from './repairs';

/** What the plunger works with, whichever kind of object owns the release. */
export interface Plunger {
  app: App;
  caches: Caches;
  repairs: Repairs;
}
