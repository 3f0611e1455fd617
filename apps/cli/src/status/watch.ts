import { isDeepStrictEqual } from 'node:util';
import { Ownerships, Releases } from '@belay/api';
import { HelmReleases, storageIdOf } from '@belay/flux';
import { Cache, isForbidden, systemClock, type Change, type KubeObject } from '@belay/k8s';
import { describeScope, mayWatch, userLog, type Session } from '../cluster';
import { findBelay } from '../read/liveness';
import { byName } from '../read/releases';
import { note, warn } from '../terminal/output';
import { summarizeHelmRelease } from './helm-release';
import {
  isHelmReleaseListed,
  isOrphanListed,
  isReleaseListed,
  staleness,
  type Query,
  type StatusListing,
} from './listing';
import { summarizeOrphan, summarizeRelease, type ObjectSummary } from './summary';

const LIVENESS_INTERVAL = 10_000;

/** Calls `show` with each row that differs from what was last shown of it, until the signal aborts. */
export async function watchListing(
  session: Session,
  query: Query,
  first: StatusListing,
  show: (row: ObjectSummary) => void,
  signal: AbortSignal,
): Promise<void> {
  const { client, scope } = session;
  if (!(await mayWatch(session, Releases, scope)))
    throw new Error(`You may not watch Releases in ${describeScope(session)}. Leave out --watch.`);

  const idOf = ({ state, uid }: ObjectSummary): string => `${state === 'orphaned'} ${uid}`;
  const shown = new Map(first.items.map((row) => [idOf(row), row]));
  const update = (row: ObjectSummary): void => {
    if (!isDeepStrictEqual(shown.get(idOf(row)), row)) show(row);
    shown.set(idOf(row), row);
  };
  const remove = (row: ObjectSummary): void => {
    const message = row.state === 'orphaned' ? 'It is no longer on record as orphaned.' : '';
    if (shown.delete(idOf(row))) {
      show({
        ...row,
        state: 'gone',
        reason: 'Gone',
        message,
        suspended: false,
        nextAttemptAt: undefined,
        health: undefined,
      });
    }
  };
  /** The cache's first list is later than `first`, and no watch event reports what was deleted in between. */
  const watchRows = async <T extends KubeObject>(
    cache: Cache<T>,
    toRow: (object: T) => ObjectSummary | undefined,
    before: readonly ObjectSummary[],
  ): Promise<void> => {
    const rows = new Map<string, ObjectSummary>();
    cache.onChange(({ type, object }: Change<T>) => {
      const { uid } = object.metadata;
      const [old, row] = [rows.get(uid), type === 'deleted' ? undefined : toRow(object)];
      if (row) update(row);
      else if (old) remove(old);
      if (row) rows.set(uid, row);
      else rows.delete(uid);
    });
    void cache.synced.then(() => {
      const present = new Set([...rows.values()].map(idOf));
      for (const row of before) if (!present.has(idOf(row))) remove(row);
    });
    await cache.run(signal);
  };

  const options = { log: userLog, optional: true };
  const firstOrphans = first.items.filter(({ state }) => state === 'orphaned');
  const firstOf = (kind: string): ObjectSummary[] =>
    first.items.filter((row) => row.kind === kind && !firstOrphans.includes(row));
  // A HelmRelease in another namespace may share a Helm release here, so all are watched if the user may.
  const namespace = (await mayWatch(session, HelmReleases)) ? undefined : session.namespace;
  const seesFlux = namespace === undefined || (await mayWatch(session, HelmReleases, namespace));
  const helmReleases = seesFlux ? new Cache(client, HelmReleases, { ...options, namespace }) : undefined;
  const onStorage = helmReleases?.index((release) => [storageIdOf(release) ?? '']);
  const labelSelector = query.selector;
  const selected =
    helmReleases && labelSelector && new Cache(client, HelmReleases, { ...options, namespace, labelSelector });
  // A row is about the HelmReleases that share its storage too, whatever their labels.
  const sharers = selected ? helmReleases.run(signal) : undefined;
  if (selected) await Promise.race([helmReleases.synced, sharers]);
  const seesAll = !query.name && (await mayWatch(session, Releases));
  await Promise.all([
    sharers,
    watchRows(
      new Cache(client, Releases, {
        ...options,
        namespace: seesAll ? undefined : scope,
        labelSelector,
        ...byName(query.name),
      }),
      (release) => (isReleaseListed(release, scope, query) ? summarizeRelease(release) : undefined),
      firstOf(Releases.kind),
    ),
    helmReleases &&
      watchRows(
        selected || helmReleases,
        (release) =>
          isHelmReleaseListed(release, scope, query)
            ? summarizeHelmRelease(release, onStorage?.(storageIdOf(release) ?? '') ?? [])
            : undefined,
        firstOf(HelmReleases.kind),
      ),
    (await mayWatch(session, Ownerships)) &&
      watchRows(
        new Cache(client, Ownerships, options),
        (record) => (isOrphanListed(record, scope, query) ? summarizeOrphan(record) : undefined),
        firstOrphans,
      ),
    watchLiveness(session, query, first.warnings[0], shown, signal),
  ]);
}

/** A Belay that has stopped writes no status, so no change would tell of it. */
async function watchLiveness(
  { client }: Session,
  { belayNamespace }: Query,
  lastWarning: string | undefined,
  shown: ReadonlyMap<string, ObjectSummary>,
  signal: AbortSignal,
): Promise<void> {
  while (!signal.aborted) {
    try {
      await systemClock.sleep(LIVENESS_INTERVAL, signal);
      const liveness = await findBelay(client, belayNamespace, { signal });
      const warning = staleness(liveness, [...shown.values()]);
      if (warning && warning !== lastWarning) warn(warning);
      if (!warning && lastWarning && liveness.replicas.length > 0) note('Belay is running again.');
      lastWarning = warning;
    } catch (error) {
      // Other errors are ignored here, because the watch itself warns of an unreachable cluster.
      if (isForbidden(error)) return;
    }
  }
}
