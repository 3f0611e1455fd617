import { Releases, type Ownership } from '@belay/api';
import type { App } from '@belay/controller';
import { formatKey, parseKey } from '@belay/k8s';
import {
  claimNamed,
  findSuccession,
  isEligible,
  isHeldByFlux,
  isVacant,
  isWaiting,
  lineFor,
  liveLock,
  placeOf,
  recordName,
  stampedOwner,
  storageOf,
  withoutVoidStamps,
  type Claim,
  type Fleet,
  type Place,
  type Seat,
  type Visit,
} from '@belay/releases';
import { contenders, type Facts } from './decide';

/**
 * Reads the record first. Whoever changes Helm's storage locks the record, so if it is still the same when
 * the decision is written, the rest of these facts were read while nobody was at work.
 */
export async function observe(app: App, fleet: Fleet, seat: Seat): Promise<Facts> {
  const record = await fleet.record('live', recordName(seat));
  let claims = await readClaims(fleet, seat, record);
  const facts: Facts = {
    seat,
    record,
    claims,
    isLocked: (await liveLock(app, record)) !== undefined,
    eligible: new Set(),
    succession: {},
    now: app.clock.now(),
  };
  if (facts.isLocked || isHeldByFlux(record)) return facts;

  const visit = await visitAny(fleet, [...(record?.spec.access ? [placeOf(record)] : []), ...lineFor(seat, claims)]);
  if (!visit) return facts;
  const { cluster } = visit;
  const history = withoutVoidStamps(visit.history, record);
  const stamp = stampedOwner(history);
  // Adopting what a Release that we have not seen yet has stamped would take it from a live owner.
  if (
    stamp &&
    !claims.some((claim) => claim.stamp === stamp) &&
    claims.some((claim) => claim.adopt && isWaiting(claim))
  ) {
    claims = await fleet.listClaimsOn(seat.release);
  }

  const eligible = new Set<string>();
  for (const claim of contenders({ ...facts, claims, history })) {
    if (await isEligible(fleet, claim, record)) eligible.add(claim.owner.uid);
  }
  const observed = { ...facts, claims, history, eligible };

  if (!record || record.spec.phase === 'Orphaned' || isVacant(history)) return observed;
  if (claimNamed(record.spec.owner, record, claims)?.leaving === false) return observed;
  return { ...observed, succession: await findSuccession(fleet, record, claims, { cluster, history }) };
}

/** The cache says whom to ask. The names on the record are asked for even if it has never seen them. */
async function readClaims(fleet: Fleet, { release }: Seat, record: Ownership | undefined): Promise<Claim[]> {
  const cached = fleet
    .cachedClaimsOn(release)
    .filter(({ cluster }) => (cluster ?? release.cluster) === release.cluster);
  const owners = [...cached.map(({ owner }) => owner), record?.spec.owner, record?.spec.previousOwner];
  const keys = new Set(owners.flatMap((owner) => (owner?.kind === Releases.kind ? formatKey(owner) : [])));
  const releases = await Promise.all([...keys].map((key) => fleet.release('live', parseKey(key))));
  return releases.flatMap((live) =>
    live && formatKey(storageOf(live)) === formatKey(release) ? fleet.claimOf(live) : [],
  );
}

/** The owner's kubeconfig may be gone where a claimant's still works. */
async function visitAny(fleet: Fleet, places: Place[]): Promise<Extract<Visit, { ok: true }> | undefined> {
  for (const place of new Map(places.map((place) => [JSON.stringify(place.access), place])).values()) {
    const visit = await fleet.visit('live', place);
    if (visit.ok) return visit;
  }
  return undefined;
}
