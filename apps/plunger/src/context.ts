import type { App } from '@belay/controller';
import type { Caches } from '@belay/runtime';
import type { Repairs } from './repairs';

/** What the plunger's three controllers share. */
export interface Plunger {
  app: App;
  caches: Caches;
  repairs: Repairs;
}
