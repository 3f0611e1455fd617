import type { App } from '@belay/controller';
import { Caches } from '@belay/runtime';
import { startBackups } from './backups/start';
import type { Plunger } from './context';
import { startFluxRepairs } from './flux/start';
import { startReleaseRepairs } from './releases/start';
import { Repairs } from './repairs';

export function startPlunger(app: App): void {
  const plunger: Plunger = { app, caches: new Caches(app), repairs: new Repairs(app) };
  startReleaseRepairs(plunger);
  startFluxRepairs(plunger);
  startBackups(plunger);
}
