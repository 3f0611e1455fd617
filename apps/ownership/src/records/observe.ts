import { isDeepStrictEqual } from 'node:util';
import { Releases, type Ownership } from '@belay/api';
import type { App } from '@belay/controller';
import { formatKey, parseKey } from '@belay/k8s';
import {
  claimNamed,
  hasNoRelease,
  isHeldByFlux,
  isWaiting,
  labelledOwner,
  locationOfRecord,
  PLACES_SHOWN,
  queueFor,
  recordName,
  storageOf,
  withoutStaleOwnerLabels,
  type Claim,
  type Location,
  type RecordKey,
} from '@belay/releases';
import { eligibilityFor, findSuccession, liveLock, type Caches, type HistoryRead } from '@belay/runtime';
import { contenders, type Facts } from './decide';

/**
 * Reads the record first. Whoever changes Helm's storage locks the record, so if the record is unchanged when the
 * decision is written, no operation ran while the other facts were read.
 */
export async function observe(app: App, caches: Caches, recordKey: RecordKey): Promise<Facts> {
  const record = await caches.record('live', recordName(recordKey));
  const { fresh, unread } = await readClaims(caches, recordKey, record);
  let claims = [...fresh, ...unread];
  const facts: Facts = {
    recordKey,
    record,
    claims,
    isPartlyCached: unread.length > 0,
    isLocked: (await liveLock(app, record)) !== undefined,
    eligible: new Set(),
    succession: {},
    now: app.clock.now(),
  };
  // Helm's storage decides nothing about a record that is locked or uninstalled, unless a hand-over is under way.
  const isBeyondStorage = facts.isLocked || (record?.spec.phase === 'Releasing' && record.spec.uninstall === 'Done');
  if ((isBeyondStorage && !record?.spec.previousOwner) || isHeldByFlux(record)) return facts;

  const read = await readAnyHistory(caches, [
    ...(record?.spec.access ? [locationOfRecord(record)] : []),
    ...queueFor(recordKey, claims),
  ]);
  if (!read) return facts;
  const { cluster } = read;
  const history = withoutStaleOwnerLabels(read.history, record);
  const ownerHash = labelledOwner(history);
  // The owner label may be of a Release that the cache has not seen yet, and an adoption would take from a live owner.
  if (
    ownerHash &&
    !claims.some((claim) => claim.ownerHash === ownerHash) &&
    claims.some((claim) => claim.adopt && isWaiting(claim))
  ) {
    claims = await caches.listClaimsOn(recordKey.release);
  }

  const eligible = new Set<string>();
  const isEligible = eligibilityFor(caches, record);
  for (const claim of contenders({ ...facts, claims, history })) {
    // Only the first that is eligible can get the release, and only the owner can lose it.
    const matters = eligible.size === 0 || claim.owner.uid === record?.spec.owner.uid;
    if (matters && (await isEligible(claim))) eligible.add(claim.owner.uid);
  }
  const observed = { ...facts, claims, history, eligible };

  if (!record || record.spec.phase === 'Orphaned' || hasNoRelease(history)) return observed;
  if (claimNamed(record.spec.owner, record, claims)?.terminating === false) return observed;
  return { ...observed, succession: await findSuccession(caches, record, claims, { cluster, history }) };
}

/**
 * Returns the facts from the caches if the release's only claimant is an owner that is being deleted, in the local
 * cluster. No permission and no successor can matter then.
 */
export async function observeLoneDeletion(app: App, caches: Caches, recordKey: RecordKey): Promise<Facts | undefined> {
  const record = await caches.record('cached', recordName(recordKey));
  const claims = caches.cachedClaimsOn(recordKey.release);
  const owner = record && findLoneDeletion(claims, record.spec.owner);
  if (!owner || record.spec.phase === 'Orphaned' || record.spec.previousOwner) return undefined;
  const read = await caches.history('cached', owner);
  if (!read.ok) return undefined;
  const { lock } = record.spec;
  return {
    recordKey,
    record,
    claims,
    isLocked: lock !== undefined && app.replicas.seemsAlive(lock.replica),
    history: withoutStaleOwnerLabels(read.history, record),
    eligible: new Set(),
    succession: {},
    now: app.clock.now(),
  };
}

/** Returns the owner's claim if there is no other, it is local, and only its finalizer keeps it from going. */
export function findLoneDeletion([claim, ...others]: readonly Claim[], owner: { uid: string }): Claim | undefined {
  const isAlone = claim?.owner.uid === owner.uid && others.length === 0;
  return isAlone && claim.terminating && claim.hasFinalizer && !claim.access.kubeConfig ? claim : undefined;
}

/**
 * Reads live each Release that the record names, and those that the cache shows to claim this release. Of a long queue
 * it reads the front, and takes the rest from the cache.
 */
async function readClaims(
  caches: Caches,
  { release }: RecordKey,
  record: Ownership | undefined,
): Promise<{ fresh: Claim[]; unread: Claim[] }> {
  const cached = caches
    .cachedClaimsOn(release)
    .filter(({ cluster }) => (cluster ?? release.cluster) === release.cluster);
  const foremost = cached.length > PLACES_SHOWN ? caches.foremost(cached) : cached;
  const owners = [...foremost.map(({ owner }) => owner), record?.spec.owner, record?.spec.previousOwner];
  const keys = new Set(owners.flatMap((owner) => (owner?.kind === Releases.kind ? formatKey(owner) : [])));
  const releases = await Promise.all([...keys].map((key) => caches.release('live', parseKey(key))));
  const fresh = releases.flatMap((live) =>
    live && formatKey(storageOf(live)) === formatKey(release) ? caches.claimOf(live) : [],
  );
  return { fresh, unread: cached.filter(({ owner }) => !keys.has(formatKey(owner))) };
}

/** Whether a claim that may have come from the cache is true of the live Release. */
export async function isClaimCurrent(caches: Caches, { isPartlyCached }: Facts, claim: Claim): Promise<boolean> {
  if (!isPartlyCached) return true;
  const live = await caches.release('live', claim.owner);
  return live !== undefined && isDeepStrictEqual(caches.claimOf(live), claim);
}

/** Tries each access in turn, because the owner's kubeconfig may be gone while a claimant's still works. */
async function readAnyHistory(
  caches: Caches,
  locations: Location[],
): Promise<Extract<HistoryRead, { ok: true }> | undefined> {
  for (const location of new Map(locations.map((location) => [JSON.stringify(location.access), location])).values()) {
    const read = await caches.history('live', location);
    if (read.ok) return read;
  }
  return undefined;
}
