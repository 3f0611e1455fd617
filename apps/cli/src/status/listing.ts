import { Ownerships, type Ownership } from '@belay/api';
import { ifReadable, type Session } from '../cluster';
import { describeOutage, findBelay, type Liveness } from '../read/liveness';
import { byName, listReleases, noCrd, notFound } from '../read/releases';
import { byKey, isOrphan, summarizeOrphan, summarizeRelease, writerOf, type Summary } from './summary';

export interface Query {
  name: string | undefined;
  belayNamespace: string;
}

/** What `belay status -o` prints. */
export interface Listing {
  warnings: string[];
  items: Summary[];
}

export async function readListing(session: Session, { name, belayNamespace }: Query): Promise<Listing> {
  const { client, scope } = session;
  const [releases, records = [], liveness] = await Promise.all([
    listReleases(session, { namespace: scope, ...byName(name) }),
    ifReadable(client.list(Ownerships)),
    ifReadable(findBelay(client, belayNamespace)),
  ]);
  const orphans = records.filter((record) => isListed(record, scope, name)).map(summarizeOrphan);
  const items = [...(releases ?? []).map(summarizeRelease), ...orphans].sort(byKey);

  // Deleting the CRD is one way to make orphans, so they are listed without it.
  if (!releases && items.length === 0) throw new Error(noCrd(session));
  if (name !== undefined && items.length === 0) throw await notFound(session, { namespace: scope, name });
  const warning = releases ? staleness(liveness, items) : noCrd(session);
  return { warnings: warning ? [warning] : [], items };
}

export function isListed(record: Ownership, scope: string | undefined, name: string | undefined): boolean {
  const { owner } = record.spec;
  return isOrphan(record) && owner.namespace === (scope ?? owner.namespace) && owner.name === (name ?? owner.name);
}

export function staleness(liveness: Liveness | undefined, items: readonly Summary[]): string | undefined {
  const outage = items.length > 0 && describeOutage(liveness, items.map(writerOf));
  return outage ? `${outage} The status is stale.` : undefined;
}
