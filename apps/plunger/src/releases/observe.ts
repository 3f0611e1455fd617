import { STORAGE_LABEL, type Release } from '@belay/api';
import type { App, WorkQueue } from '@belay/controller';
import { ApiCheck, diagnose, HistoryDecoder, Liveness, type DecodedHistory } from '@belay/helm';
import { parseKey, type ReadFrom } from '@belay/k8s';
import { isMadeByBelay, recordNameOf, withSpec } from '@belay/releases';
import { fluxOwnerOf, liveLock, type Cluster, type Operations } from '@belay/runtime';
import type { Plunger } from '../context';
import { isSuspect, whyLeaveAlone, type Facts, type OwnerFacts } from './decide';

export interface ReleaseRepairContext extends Plunger {
  queue: WorkQueue;
  operations: Operations;
  /** What has been read of each release that may need a repair. A healthy release has no entry. */
  suspects: Map<string, Suspect>;
}

interface Suspect {
  decoder: HistoryDecoder;
  liveness: Liveness;
  /** Since when, on the monotonic clock, the newest revision has been seen with no live lock. */
  unlocked?: { revision: string | undefined; since: number };
}

type RepairObservation =
  | { state: 'not suspect' }
  /** The cluster does not answer, or Helm's storage changed while it was being read. */
  | { state: 'unreadable' }
  | { state: 'examined'; facts: Facts; cluster: Cluster };

/** Reads live. With `holdingLock`, the facts are as they would be without this replica's lock. */
export async function observe(
  context: ReleaseRepairContext,
  key: string,
  signal: AbortSignal,
  { holdingLock = false } = {},
): Promise<RepairObservation> {
  const { app, caches, suspects } = context;
  const { owner } = (await observeOwner(context, 'live', key, holdingLock)) ?? {};
  if (!owner) return { state: 'not suspect' };
  const { claim } = owner;
  const storage = await caches.history('live', claim);
  if (!storage.ok) return { state: 'unreadable' };
  const { cluster, history } = storage;
  if (!isSuspect(owner, history)) {
    suspects.delete(key);
    return { state: 'not suspect' };
  }

  const suspect = suspects.get(key) ?? { decoder: new HistoryDecoder(), liveness: new Liveness() };
  suspects.set(key, suspect);
  const apis = new ApiCheck(cluster.storage, { signal });
  const decodedHistory = await suspect.decoder.decode(cluster.storage, history, { apis, signal });
  if (!decodedHistory) return { state: 'unreadable' };

  const revision = history.at(-1)?.uid;
  if (!suspect.unlocked || suspect.unlocked.revision !== revision)
    suspect.unlocked = { revision, since: app.clock.monotonic() };
  const { lease, stuckAfter } = app.settings;
  const unfinished = claim.terminating ? undefined : diagnose(decodedHistory).find(({ type }) => type === 'unfinished');
  const signOfLife =
    unfinished &&
    (await suspect.liveness.check(cluster, unfinished.revision, { now: app.clock.now(), stuckAfter, signal }));
  const facts: Facts = {
    ...owner,
    claims: caches.cachedClaimsOn(claim.storage),
    decodedHistory,
    unlockedFor: app.clock.monotonic() - suspect.unlocked.since,
    alive: await aliveAuthors(app, decodedHistory, signal),
    signOfLife,
    lease,
    stuckAfter,
    now: app.clock.now(),
  };
  return { state: 'examined', facts, cluster };
}

/** Reads the Release and its record. Returns undefined if they show that the release is to be left alone. */
export async function observeOwner(
  { app, caches, suspects }: ReleaseRepairContext,
  from: ReadFrom,
  key: string,
  holdingLock = false,
): Promise<{ release: Release; owner: OwnerFacts } | undefined> {
  const release = await caches.release(from, parseKey(key));
  const claim = release && caches.claimOf(release);
  const found = claim && (await caches.record(from, recordNameOf(claim)));
  if (!release || !claim || !found || (await fluxOwnerOf(caches, 'cached', claim))) return void suspects.delete(key);

  const holder = (await liveLock(app, found))?.replica;
  const isMine = holder === app.replicas.self;
  if (holdingLock && !isMine) return undefined;
  const record = holdingLock ? withSpec(found, { lock: undefined }) : found;
  const isLocked = !holdingLock && holder !== undefined;
  const owner = { claim, record, isSuspended: release.spec.suspend ?? false, isLocked };
  if (whyLeaveAlone(owner) === undefined) return { release, owner };

  // The payloads that were read stay valid under another replica's lock, but the time without a lock starts afresh.
  const suspect = suspects.get(key);
  if (!isLocked) suspects.delete(key);
  else if (suspect && !isMine) suspect.unlocked = undefined;
  return undefined;
}

async function aliveAuthors(app: App, { revisions }: DecodedHistory, signal: AbortSignal): Promise<Set<string>> {
  const alive = new Set<string>();
  for (const { revision, reading } of revisions) {
    const replica = isMadeByBelay(revision) ? revision.labels[STORAGE_LABEL.replica] : undefined;
    const statuses = [revision.status, reading.state === 'read' ? reading.status : ''];
    const isPending = statuses.some((status) => status.startsWith('pending-'));
    if (replica && isPending && (await app.replicas.isAlive(replica, signal))) alive.add(replica);
  }
  return alive;
}
