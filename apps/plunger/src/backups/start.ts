import { requeueAfter } from '@belay/controller';
import { backedUpRelease, BACKUP_SELECTION, Backups } from '@belay/helm';
import { formatKey, parseKey, type Key } from '@belay/k8s';
import type { Plunger } from '../context';
import { checkCache, reconcile } from './reconcile';

const PRUNE_EVERY = 3_600_000;

/**
 * Deletes the backups of releases that are uninstalled. It goes by what the cluster holds, not by the end of an
 * uninstall, so it also covers an uninstall by Flux or a person, and one that happened while the plunger was down.
 */
export function startBackups(plunger: Plunger): void {
  const { app, caches, repairs } = plunger;
  const backups = app.watch(Backups, BACKUP_SELECTION);
  const backupsOf = backups.index((backup) => {
    const release = backedUpRelease(backup);
    return release ? [formatKey(release)] : [];
  });
  const recordsOn = caches.records.index(({ spec }) => [formatKey(spec.release)]);
  const queue = app.queue({
    name: 'backup-owners',
    keys: () => backups.all().map(({ metadata }) => formatKey(metadata)),
    checkCache: (key) => checkCache(plunger, backups.cached(parseKey(key)), recordsOn),
    reconcile: (key, context) => reconcile(plunger, backups.cached(parseKey(key)), context),
  });
  const enqueue = (release: Key): void =>
    backupsOf(formatKey(release)).forEach(({ metadata }) => queue.add(formatKey(metadata)));
  backups.onChange(({ object }) => queue.add(formatKey(object.metadata)));
  caches.onRecordChange(({ release }) => enqueue(release));
  caches.flux.onClaimChange(enqueue);

  // Backups also expire when nothing is repaired.
  app.queue({
    name: 'backups',
    keys: () => ['backups'],
    reconcile: () => repairs.pruneBackups().then(() => requeueAfter(PRUNE_EVERY)),
  });
}
