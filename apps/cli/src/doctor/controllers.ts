import { LOCAL_CLUSTER, Ownerships, Releases, type Ownership, type Release } from '@belay/api';
import { HelmReleases, storageIdOf, type HelmRelease } from '@belay/flux';
import { formatKey, type Kind, type KubeObject } from '@belay/k8s';
import { storageOf } from '@belay/releases';
import { ifReadable, type Session } from '../cluster';
import { groupBy } from '../groups';
import type { NamespacedName } from './storage';

/** What may be driving the cluster's Helm releases, as far as the user may see it. */
export interface Controllers {
  /** This map and the next are keyed by `storageId`. */
  releases: ReadonlyMap<string, Release[]>;
  helmReleases: ReadonlyMap<string, HelmRelease[]>;
  records: readonly Ownership[];
  /** The cluster serves HelmReleases. */
  hasFlux: boolean;
  /** Belay is installed, and the user may see neither all Releases nor the records. */
  mayHideOwners: boolean;
  /** What the user may not list, and what that hides. */
  blindSpots: string[];
}

interface Listing<T> {
  items: T[];
  isServed: boolean;
  /** A kind that is not served hides nothing. */
  seen: 'all' | 'namespace' | 'none';
}

export function storageId(release: NamespacedName, cluster = LOCAL_CLUSTER): string {
  return `${cluster} ${formatKey(release)}`;
}

export async function readControllers(session: Session): Promise<Controllers> {
  const [releases, helmReleases, records] = await Promise.all([
    listWidest(session, Releases),
    listWidest(session, HelmReleases),
    listWidest(session, Ownerships),
  ]);
  const where = ({ seen }: Listing<unknown>): string =>
    seen === 'namespace' ? ` outside namespace ${session.namespace}` : '';
  const blind = (listing: Listing<unknown>, what: string, effect: string): string[] =>
    listing.seen === 'all' ? [] : [`${what}${where(listing)}, which you may not list: ${effect}.`];
  return {
    releases: groupBy(releases.items, storageIdOfRelease),
    helmReleases: groupBy(helmReleases.items, storageIdOf),
    records: records.items,
    hasFlux: helmReleases.isServed,
    mayHideOwners: releases.seen !== 'all' && records.seen !== 'all',
    blindSpots: [
      ...blind(releases, 'Releases', 'one of them may claim a release here'),
      ...blind(helmReleases, "Flux's HelmReleases", 'one of them may drive a release here'),
      ...blind(records, 'Ownership records', 'the orphans that Belay has recorded are not shown'),
    ],
  };
}

/** Lists the whole cluster if the user may, because an object in another namespace may name a release here. */
async function listWidest<T extends KubeObject>({ client, namespace }: Session, kind: Kind<T>): Promise<Listing<T>> {
  // Without the CRD a list is forbidden all the same, and that would look like something hidden.
  if (!(await client.discover(kind.apiVersion, kind.kind))) return { items: [], isServed: false, seen: 'all' };
  const all = await ifReadable(client.list(kind));
  if (all) return { items: all, isServed: true, seen: 'all' };
  const own = kind.namespaced ? await ifReadable(client.list(kind, { namespace })) : undefined;
  return { items: own ?? [], isServed: true, seen: own ? 'namespace' : 'none' };
}

function storageIdOfRelease(release: Release): string | undefined {
  const cluster = release.spec.kubeConfig ? release.status.cluster : LOCAL_CLUSTER;
  return cluster && storageId(storageOf(release), cluster);
}
