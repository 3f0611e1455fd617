import type { App } from '@belay/controller';
import { Caches } from '@belay/runtime';
import { followBackups } from './backups/follow';
import type { Plunger } from './context';
import { followHelmReleases } from './flux/follow';
import { followReleases } from './releases/follow';
import { Repairs } from './repairs';

export function startPlunger(app: App): void {
  const plunger: Plunger = { app, caches: new Caches(app), repairs: new Repairs(app) };
  followReleases(plunger);
  followHelmReleases(plunger);
  followBackups(plunger);
  plunger.repairs.pruneRegularly();
}
