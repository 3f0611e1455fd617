import { Releases, type Ownership } from '@belay/api';
import { formatKey, type ReadFrom } from '@belay/k8s';
import { claimNamed, isGone, isOfFlux, locationOfRecord, recordName, storageOf, type RecordKey } from '@belay/releases';
import { fluxClaimsOn, type Caches } from '@belay/runtime';
import type { Facts } from './decide';

export async function observeRecord(caches: Caches, from: ReadFrom, key: RecordKey): Promise<Facts | undefined> {
  const record = await caches.record(from, recordName(key));
  if (!record) return undefined;
  const { phase, owner } = record.spec;
  if (isOfFlux(record))
    return { record, isLeftByFlux: phase !== 'Orphaned' && (await isLeftByFlux(caches, from, record)) };
  // A record stays `Owned` until the ownership manager has seen its owner go.
  if (phase === 'Owned' || owner.kind !== Releases.kind) return undefined;
  const release = await caches.release(from, owner);
  if (!release || formatKey(storageOf(release)) !== formatKey(key.release)) return { record };
  const claim = claimNamed(owner, record, [caches.claimOf(release)]);
  return { record, claim: claim && !isGone(claim) ? claim : undefined };
}

async function isLeftByFlux(caches: Caches, from: ReadFrom, record: Ownership): Promise<boolean> {
  if (await caches.flux.isStillThere(from, record)) return false;
  const others = await fluxClaimsOn(caches, from, { ...locationOfRecord(record), owner: record.spec.owner });
  return !others.some(({ storage }) => formatKey(storage) === formatKey(record.spec.release));
}
