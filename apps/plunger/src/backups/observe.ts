import { LOCAL_CLUSTER, Ownerships, type Ownership } from '@belay/api';
import { locationOf } from '@belay/flux';
import { isBackupFrom, readHistory, type History } from '@belay/helm';
import { formatKey, type Key, type KubeObject } from '@belay/k8s';
import { locationOfRecord, type Location } from '@belay/releases';
import type { Plunger } from '../context';
import type { Facts } from './decide';

/** Returns those of `candidates` that are the records of the backup's release. */
export function recordsOfBackup(backup: KubeObject, release: Key, candidates: readonly Ownership[]): Ownership[] {
  return candidates.filter(({ spec: { release: id } }) => {
    const cluster = id.cluster === LOCAL_CLUSTER ? undefined : id.cluster;
    return formatKey(id) === formatKey(release) && isBackupFrom(cluster, backup);
  });
}

/** Returns the facts without the history, which costs a request. */
export function observe(
  { app, caches }: Plunger,
  backup: KubeObject,
  release: Key,
  records: readonly Ownership[],
): Facts {
  const isLocal = isBackupFrom(undefined, backup);
  const helmReleases = caches.flux
    .cachedOn(release)
    .filter((each) => locationOf(each).storageNamespace === release.namespace && !each.spec.kubeConfig === isLocal);
  const owners = [...records.filter(({ spec }) => spec.phase !== 'Orphaned'), ...helmReleases];
  const isInBelayNamespace = backup.metadata.namespace === app.settings.namespace;
  return { backup, isInBelayNamespace, owners, history: undefined };
}

/** `location` says how to reach the release as its own identity, if a record has one. */
export async function observeLive(
  plunger: Plunger,
  backup: KubeObject,
  release: Key,
  signal: AbortSignal,
): Promise<{ facts: Facts; location?: Location }> {
  const { app, caches } = plunger;
  const all = (await app.client.listIfServed(Ownerships, { signal })) ?? [];
  const records = recordsOfBackup(backup, release, all);
  const [location] = records.filter(({ spec }) => spec.access?.user ?? spec.access?.kubeConfig).map(locationOfRecord);

  // A remote release with no record is uninstalled: an orphan keeps its record for as long as it is stored.
  let history: History | undefined = [];
  if (isBackupFrom(undefined, backup)) history = await readHistory(app.client, release, { signal });
  else if (location)
    history = await caches.inCluster(location, ({ storage }) => readHistory(storage, release, { signal }));
  return { facts: { ...observe(plunger, backup, release, records), history }, location };
}
