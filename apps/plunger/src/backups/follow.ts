import { LOCAL_CLUSTER, Ownerships, type Ownership } from '@belay/api';
import { done, requeueAfter, type ReconcileContext, type Result } from '@belay/controller';
import { locationOf, type HelmRelease } from '@belay/flux';
import {
  backedUpRelease,
  BACKUP_SELECTION,
  Backups,
  isBackupFrom,
  ownOrDelete,
  readHistory,
  revisionsAsOwners,
  type History,
} from '@belay/helm';
import { formatKey, isNotFound, parseKey, type Key, type KubeObject } from '@belay/k8s';
import { locationOfRecord } from '@belay/releases';
import type { Plunger } from '../context';
import { decideBackup, type BackupFacts } from './decide';

/**
 * Deletes the backups of releases that are uninstalled. It goes by what the cluster holds, and not by an uninstall's
 * end, so it also covers an uninstall by Flux or a person, and one that happened while the plunger was down.
 */
export function followBackups({ app, caches }: Plunger): void {
  const { client, settings } = app;
  const backups = app.watch(Backups, BACKUP_SELECTION);
  const backupsOf = backups.index((backup) => {
    const release = backedUpRelease(backup);
    return release ? [formatKey(release)] : [];
  });
  const recordsOn = caches.records.index(({ spec }) => [formatKey(spec.release)]);

  function factsOf(backup: KubeObject, release: Key, records: readonly Ownership[]): BackupFacts {
    const isLocal = isBackupFrom(undefined, backup);
    const stores = (helmRelease: HelmRelease): boolean =>
      locationOf(helmRelease).storageNamespace === release.namespace && !helmRelease.spec.kubeConfig === isLocal;
    const holders = [
      ...records.filter((record) => isOf(record, backup) && record.spec.phase !== 'Orphaned'),
      ...caches.flux.cachedOn(release).filter(stores),
    ];
    return { backup, isPlungers: backup.metadata.namespace === settings.namespace, holders, history: undefined };
  }

  function cachedCheck(key: string): Result | undefined {
    const backup = backups.cached(parseKey(key));
    const release = backup && backedUpRelease(backup);
    if (!backup || !release) return done;
    const records = recordsOn(formatKey(release));
    const facts = factsOf(backup, release, records);
    // Outside its own namespace the plunger writes only as a release's identity, which it has from the record.
    const isOutOfReach = !facts.isPlungers && !records.some((record) => isOf(record, backup));
    return isOutOfReach || decideBackup(facts) === 'keep' ? done : undefined;
  }

  async function reconcile(key: string, { log, signal }: ReconcileContext): Promise<Result> {
    const backup = backups.cached(parseKey(key));
    const release = backup && backedUpRelease(backup);
    if (!backup || !release) return done;
    const all = await client.list(Ownerships, { signal }).catch((error: unknown) => {
      if (isNotFound(error)) return [];
      throw error;
    });
    const records = all.filter((each) => isOf(each, backup));
    const location = records
      .filter(({ spec }) => spec.access?.user ?? spec.access?.kubeConfig)
      .map(locationOfRecord)[0];

    // A remote release with no record is uninstalled: an orphan keeps its record for as long as it is stored.
    let history: History | undefined = [];
    if (isBackupFrom(undefined, backup)) history = await readHistory(client, release, { signal });
    else if (location)
      history = await caches.inCluster(location, ({ storage }) => readHistory(storage, release, { signal }));

    const facts = { ...factsOf(backup, release, records), history };
    const action = decideBackup(facts);
    if (action === 'keep') return done;
    if (action === 'read history') return requeueAfter(settings.retryMax);
    const owners = action === 'delete' ? [] : revisionsAsOwners(history ?? []);
    if (facts.isPlungers) await ownOrDelete(client, backup, owners, { signal });
    else if (location)
      await caches.inCluster(location, (cluster) => ownOrDelete(cluster.client, backup, owners, { signal }));
    else return done;
    log.info({ backup: key, action }, 'making a backup go with its release');
    return done;
  }

  const queue = app.queue({
    name: 'backup-owners',
    keys: () => backups.all().map(({ metadata }) => formatKey(metadata)),
    checkCache: cachedCheck,
    reconcile: reconcile,
  });
  const enqueue = (release: Key): void =>
    backupsOf(formatKey(release)).forEach(({ metadata }) => queue.add(formatKey(metadata)));
  backups.onChange(({ object }) => queue.add(formatKey(object.metadata)));
  caches.onRecordChange(({ release }) => enqueue(release));
  caches.flux.onContestChange(enqueue);
}

function isOf({ spec: { release } }: Ownership, backup: KubeObject): boolean {
  const { namespace, name } = backedUpRelease(backup) ?? {};
  const cluster = release.cluster === LOCAL_CLUSTER ? undefined : release.cluster;
  return release.namespace === namespace && release.name === name && isBackupFrom(cluster, backup);
}
