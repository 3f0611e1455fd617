import { LOCAL_CLUSTER, Ownerships, Releases, type Ownership, type Release } from '@belay/api';
import { HelmReleases, locationOf, storageIdOf, type HelmRelease } from '@belay/flux';
import type { Key } from '@belay/k8s';
import { targetOf } from '@belay/releases';
import { ifReadable, listVisible, type Session } from '../cluster';
import { groupBy } from '../groups';
import { describeOutage, findBelay, type BelayLiveness } from '../read/liveness';
import { byName, noCrd, notFound } from '../read/releases';
import { summarizeHelmRelease } from './helm-release';
import { byKey, isOrphan, summarizeOrphan, summarizeRelease, writerOf, type ObjectSummary } from './summary';

export interface Query {
  name: string | undefined;
  selector: string | undefined;
  belayNamespace: string;
}

/** What `belay status -o` prints. */
export interface StatusListing {
  warnings: string[];
  items: ObjectSummary[];
}

export async function readListing(session: Session, query: Query): Promise<StatusListing> {
  const { name, selector, belayNamespace } = query;
  const { client, scope } = session;
  const [releases, helmReleases, records = [], liveness] = await Promise.all([
    listReleases(session, query),
    listVisible(session, HelmReleases),
    ifReadable(client.list(Ownerships)),
    ifReadable(findBelay(client, belayNamespace)),
  ]);
  const orphans = records.filter((record) => isOrphanListed(record, scope, query)).map(summarizeOrphan);
  const byStorage = groupBy(helmReleases, storageIdOf);
  const ofFlux = (selector ? await listVisible(session, HelmReleases, selector) : helmReleases)
    .filter((each) => isHelmReleaseListed(each, scope, query))
    .map((each) => summarizeHelmRelease(each, byStorage.get(storageIdOf(each) ?? '') ?? []));
  const items = [...(releases ?? []).map(summarizeRelease), ...ofFlux, ...orphans].sort(byKey);

  // Deleting the CRD is one way to make orphans, so they are listed without it.
  if (!releases && items.length === 0) throw new Error(noCrd(session));
  if (name !== undefined && items.length === 0) throw await notFound(session, { namespace: scope, name });
  const warning = releases ? staleness(liveness, items) : noCrd(session);
  return { warnings: warning ? [warning] : [], items };
}

/** A Release of any namespace may deploy into this one, so the whole cluster is listed if the user may. */
async function listReleases({ client, scope }: Session, query: Query): Promise<Release[] | undefined> {
  const selection = { ...byName(query.name), labelSelector: query.selector };
  const everywhere = scope && !query.name ? await ifReadable(client.list(Releases, selection)) : undefined;
  const releases = everywhere ?? (await client.listIfServed(Releases, { ...selection, namespace: scope }));
  return releases?.filter((release) => isReleaseListed(release, scope, query));
}

export function isReleaseListed({ metadata, spec, status }: Release, scope: string | undefined, query: Query): boolean {
  const isLocal = !spec.kubeConfig || status.cluster === LOCAL_CLUSTER;
  return isListed(metadata, isLocal ? spec.targetNamespace : undefined, scope, query);
}

export function isHelmReleaseListed(release: HelmRelease, scope: string | undefined, query: Query): boolean {
  const target = release.spec.kubeConfig ? undefined : locationOf(release).targetNamespace;
  return isListed(release.metadata, target, scope, query);
}

/** The labels of an orphan's owner have gone with it, so no selector matches one. */
export function isOrphanListed(record: Ownership, scope: string | undefined, query: Query): boolean {
  const target = record.spec.release.cluster === LOCAL_CLUSTER ? targetOf(record).namespace : undefined;
  return isOrphan(record) && !query.selector && isListed(record.spec.owner, target, scope, query);
}

/** `target` is the namespace of this cluster that the object deploys into. */
function isListed(key: Key, target: string | undefined, scope: string | undefined, { name }: Query): boolean {
  return isAskedFor(key, scope, name) || (name === undefined && target === scope);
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
