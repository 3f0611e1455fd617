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
  queueFor,
  recordName,
  storageOf,
  withoutStaleOwnerLabels,
  type Claim,
  type Location,
  type RecordKey,
} from '@belay/releases';
import { findSuccession, isEligible, liveLock, type Caches, type HistoryRead } from '@belay/runtime';
import { contenders, type Facts } from './decide';

/**
 * Reads the record first. Whoever changes Helm's storage locks the record, so if the record is unchanged when the
 * decision is written, no operation ran while the other facts were read.
 */
export async function observe(app: App, caches: Caches, recordKey: RecordKey): Promise<Facts> {
  const record = await caches.record('live', recordName(recordKey));
  let claims = await readClaims(caches, recordKey, record);
  const facts: Facts = {
    recordKey,
    record,
    claims,
    isLocked: (await liveLock(app, record)) !== undefined,
    eligible: new Set(),
    succession: {},
    now: app.clock.now(),
  };
  if (facts.isLocked || isHeldByFlux(record)) return facts;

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
  for (const claim of contenders({ ...facts, claims, history })) {
    if (await isEligible(caches, claim, record)) eligible.add(claim.owner.uid);
  }
  const observed = { ...facts, claims, history, eligible };

  if (!record || record.spec.phase === 'Orphaned' || hasNoRelease(history)) return observed;
  if (claimNamed(record.spec.owner, record, claims)?.terminating === false) return observed;
  return { ...observed, succession: await findSuccession(caches, record, claims, { cluster, history }) };
}

/** Reads live each Release that the cache shows to claim this release, and each that the record names. */
async function readClaims(caches: Caches, { release }: RecordKey, record: Ownership | undefined): Promise<Claim[]> {
  const cached = caches
    .cachedClaimsOn(release)
    .filter(({ cluster }) => (cluster ?? release.cluster) === release.cluster);
  const owners = [...cached.map(({ owner }) => owner), record?.spec.owner, record?.spec.previousOwner];
  const keys = new Set(owners.flatMap((owner) => (owner?.kind === Releases.kind ? formatKey(owner) : [])));
  const releases = await Promise.all([...keys].map((key) => caches.release('live', parseKey(key))));
  return releases.flatMap((live) =>
    live && formatKey(storageOf(live)) === formatKey(release) ? caches.claimOf(live) : [],
  );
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
