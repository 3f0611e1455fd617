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
 * Reads the record first. Whoever changes Helm's storage locks the record, so if it is still the same when
 * the decision is written, the rest of these facts were read while nobody was at work.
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

  const visit = await visitAny(caches, [
    ...(record?.spec.access ? [locationOfRecord(record)] : []),
    ...queueFor(recordKey, claims),
  ]);
  if (!visit) return facts;
  const { cluster } = visit;
  const history = withoutStaleOwnerLabels(visit.history, record);
  const ownerHash = labelledOwner(history);
  // Adopting what a Release that we have not seen yet has stamped would take it from a live owner.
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

/** The cache says whom to ask. The names on the record are asked for even if it has never seen them. */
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

/** The owner's kubeconfig may be gone where a claimant's still works. */
async function visitAny(caches: Caches, places: Location[]): Promise<Extract<HistoryRead, { ok: true }> | undefined> {
  for (const location of new Map(places.map((location) => [JSON.stringify(location.access), location])).values()) {
    const visit = await caches.history('live', location);
    if (visit.ok) return visit;
  }
  return undefined;
}
