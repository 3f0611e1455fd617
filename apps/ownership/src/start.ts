import type { App } from '@belay/controller';
import { Caches } from '@belay/runtime';
import { startFluxConflicts } from './flux-conflicts/start';
import { startFluxRecords } from './flux-records/start';
import { startMetrics } from './metrics/start';
import { startRecords } from './records/start';

export function startOwnership(app: App): void {
  const caches = new Caches(app);
  startFluxRecords(app, caches);
  startFluxConflicts(app, caches.flux);
  startMetrics(app, caches);
  startRecords(app, caches);
}
