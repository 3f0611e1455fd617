import { Ownerships, Releases, type Ownership } from '@belay/api';
import { HelmReleases, storageIdOf } from '@belay/flux';
import type { Key } from '@belay/k8s';
import { ifReadable, listVisible, type Session } from '../cluster';
import { groupBy } from '../doctor/controllers';
import { summarizeHelmRelease } from '../flux/summary';
import { describeOutage, findBelay, type BelayLiveness } from '../read/liveness';
import { byName, noCrd, notFound } from '../read/releases';
import { byKey, isOrphan, summarizeOrphan, summarizeRelease, writerOf, type ObjectSummary } from './summary';

export interface Query {
  name: string | undefined;
  belayNamespace: string;
}

/** What `belay status -o` prints. */
export interface StatusListing {
  warnings: string[];
  items: ObjectSummary[];
}

export async function readListing(session: Session, { name, belayNamespace }: Query): Promise<StatusListing> {
  const { client, scope } = session;
  const [releases, helmReleases, records = [], liveness] = await Promise.all([
    client.listIfServed(Releases, { namespace: scope, ...byName(name) }),
    listVisible(session, HelmReleases),
    ifReadable(client.list(Ownerships)),
    ifReadable(findBelay(client, belayNamespace)),
  ]);
  const orphans = records.filter((record) => isListed(record, scope, name)).map(summarizeOrphan);
  const byStorage = groupBy(helmReleases, storageIdOf);
  const ofFlux = helmReleases
    .filter(({ metadata }) => isAskedFor(metadata, scope, name))
    .map((each) => summarizeHelmRelease(each, byStorage.get(storageIdOf(each) ?? '') ?? []));
  const items = [...(releases ?? []).map(summarizeRelease), ...ofFlux, ...orphans].sort(byKey);

  // Deleting the CRD is one way to make orphans, so they are listed without it.
  if (!releases && items.length === 0) throw new Error(noCrd(session));
  if (name !== undefined && items.length === 0) throw await notFound(session, { namespace: scope, name });
  const warning = releases ? staleness(liveness, items) : noCrd(session);
  return { warnings: warning ? [warning] : [], items };
}

export function isListed(record: Ownership, scope: string | undefined, name: string | undefined): boolean {
  return isOrphan(record) && isAskedFor(record.spec.owner, scope, name);
}

export function isAskedFor(key: Key, scope: string | undefined, name: string | undefined): boolean {
  return key.namespace === (scope ?? key.namespace) && key.name === (name ?? key.name);
}

export function staleness(liveness: BelayLiveness | undefined, items: readonly ObjectSummary[]): string | undefined {
  // Flux writes the status of a HelmRelease.
  const ours = items.filter(({ kind, state }) => kind !== HelmReleases.kind || state === 'orphaned');
  const outage = ours.length > 0 && describeOutage(liveness, ours.map(writerOf));
  return outage ? `${outage} The status is stale.` : undefined;
}
