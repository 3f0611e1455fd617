import type { App } from '@belay/controller';
import type { Caches } from '@belay/runtime';
import { Gauge } from 'prom-client';
import { countReleases, type Counts } from './count';
import { HookReader } from './hooks';
import { toSeries } from './problems';

/** A number, or one level of records for each label. */
type Samples = number | { [labelValue: string]: Samples };

/**
 * Exports the state of all releases, counted from the caches at each scrape. This app does it because it also runs
 * beside Flux. Every replica counts everything, since shards overlap or leave a gap whenever a replica comes or goes.
 */
export function startMetrics(app: App, caches: Caches): void {
  const hooks = new HookReader(app, caches);
  let cached: Counts | undefined;

  /** A scrape collects all its gauges in one turn of the event loop, so they share one count. */
  function counts(): Counts {
    if (cached) return cached;
    setImmediate(() => (cached = undefined));
    return (cached = countReleases({
      releases: caches.releases.all(),
      helmReleases: caches.flux.helmReleases.all(),
      isOff: (release) => caches.flux.cachedModeOf(release) === 'off',
      records: caches.records.all(),
      histories: caches.cachedHistories(),
      seemsAlive: (replica) => app.replicas.seemsAlive(replica),
      hooks,
      stuckAfter: app.settings.stuckAfter,
      now: app.clock.now(),
    }));
  }

  const gauge = (name: string, labelNames: string[], field: Exclude<keyof Counts, 'problems'>, help: string): Gauge =>
    new Gauge({
      name,
      help: `${help} Every replica counts all releases: aggregate with max.`,
      labelNames,
      registers: [app.metrics],
      collect() {
        for (const [labels, value] of flatten(counts()[field])) this.labels(...labels).set(value);
      },
    });

  gauge('belay_releases', ['kind', 'state'], 'states', 'Releases and HelmReleases, by state.');
  gauge('belay_releases_by_reason', ['reason'], 'reasons', 'Releases, by the reason of their Ready condition.');
  gauge('belay_conflicts', ['kind'], 'conflicts', 'Objects that claim a Helm release which another one drives.');
  gauge('belay_orphans', ['kind'], 'orphans', 'Helm releases that a deletion left behind.');
  gauge('belay_stuck_releases', ['kind'], 'stuck', 'Helm releases whose storage is overdue for a repair.');
  gauge(
    'belay_churning_releases',
    ['kind'],
    'churning',
    'Helm releases with four or more revisions from the last hour.',
  );
  gauge('belay_deletion_oldest_age_seconds', ['kind'], 'oldestDeletionSeconds', 'The age of the oldest deletion.');
  gauge('belay_operation_oldest_age_seconds', [], 'oldestOperationSeconds', 'The age of the oldest live lock.');
  gauge('belay_unprotected_helmreleases', [], 'unprotected', "HelmReleases that have lost Flux's finalizer.");
  gauge('belay_drifted_releases', [], 'drifted', 'Releases whose status reports drift.');
  gauge('belay_releases_by_health', ['healthy'], 'health', 'Releases, by the status of their Healthy condition.');
  new Gauge({
    name: 'belay_release_problems',
    help: 'The releases that have a problem, by name up to a limit. Every replica reports all: aggregate with max.',
    labelNames: ['problem', 'kind', 'namespace', 'name', 'reason'],
    registers: [app.metrics],
    collect() {
      this.reset();
      for (const { labels, count } of toSeries(counts().problems)) this.set(labels, count);
    },
  });
}

function flatten(samples: Samples, labels: string[] = []): [labels: string[], value: number][] {
  if (typeof samples === 'number') return [[labels, samples]];
  return Object.entries(samples).flatMap(([label, inner]) => flatten(inner, [...labels, label]));
}
