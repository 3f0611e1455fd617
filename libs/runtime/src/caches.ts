import { isDeepStrictEqual } from 'node:util';
import { LOCAL_CLUSTER, Ownerships, Releases, type Access, type Ownership, type Release } from '@belay/api';
import type { App } from '@belay/controller';
import { ObjectWatches } from '@belay/engine';
import type { BelayEvent } from '@belay/events';
import {
  HELM_STORAGE_SELECTOR,
  HelmStorage,
  readHistory,
  toHistory,
  toRevision,
  type History,
  type Revision,
} from '@belay/helm';
import {
  formatKey,
  parseKey,
  withoutLastApplied,
  type Cache,
  type Change,
  type Key,
  type KubeObject,
  type ReadFrom,
} from '@belay/k8s';
import {
  claimOf,
  dependenciesOf,
  inQueueOrder,
  isOfFlux,
  isWaiting,
  labelledOwner,
  mayHoldAnything,
  PLACES_SHOWN,
  queueFor,
  queueKey,
  recordName,
  recordNameOf,
  storageOf,
  targetOf,
  type Claim,
  type Failure,
  type Location,
  type RecordKey,
} from '@belay/releases';
import { Clusters, type Cluster, type ClusterResult } from './clusters';
import { coalesced } from './coalesced';
import { FluxCaches } from './flux/caches';
import { logFieldsOf, namingReleases, type ReleaseLogFields } from './log-fields';

export type HistoryRead = ClusterResult<{ cluster: Cluster; history: History }>;

/**
 * The caches of Releases, Ownership records and Helm's storage, and the way to a release's cluster. A method that takes
 * `from` can also read live. `history`, `inCluster` and `probe` always make requests for a remote cluster.
 */
export class Caches {
  readonly releases: Cache<Release>;
  readonly records: Cache<Ownership>;
  readonly flux: FluxCaches;
  /** Of the objects that operations are waiting for. */
  readonly objectWatches = new ObjectWatches();
  /** The Releases that name this key in `dependsOn`. */
  readonly cachedDependentsOf: (key: string) => Release[];
  private readonly storage: Cache<KubeObject>;
  private readonly clusters: Clusters;
  private readonly releasesOn: (storage: string) => Release[];
  private readonly recordsOwnedBy: (owner: string) => Ownership[];
  private readonly fluxRecordsOn: (release: string) => Ownership[];
  private readonly revisionsOf: (storage: string) => KubeObject[];
  /** A queue may be long, and each of its claimants reads all of it. A cached Release is replaced, never edited. */
  private readonly claims = new WeakMap<Release, Claim>();
  /** Deletions tend to come together, so those that need a live list share one. */
  private readonly listReleases = coalesced(async () => (await this.app.client.listIfServed(Releases)) ?? []);

  constructor(private readonly app: App) {
    this.releases = app.watch(Releases, { trim: withoutLastApplied, log: namingReleases(app.log) });
    this.records = app.watch(Ownerships);
    this.storage = app.watch(HelmStorage, { labelSelector: HELM_STORAGE_SELECTOR });
    this.clusters = new Clusters(app.client, `belay-${app.name}`, app.settings);
    this.releasesOn = this.releases.index((release) => [formatKey(storageOf(release))]);
    this.cachedDependentsOf = this.releases.index(dependenciesOf);
    this.recordsOwnedBy = this.records.index(({ spec }) => [formatKey(spec.owner)]);
    this.flux = new FluxCaches(app, this);
    this.fluxRecordsOn = this.records.index((record) =>
      isOfFlux(record) ? [...new Set([record.spec.release, targetOf(record)].map(formatKey))] : [],
    );
    this.revisionsOf = this.storage.index((secret) => {
      const revision = toRevision(secret);
      return revision ? [formatKey(revision.release)] : [];
    });
  }

  /** Calls back with each record that a change may matter to, whether or not that record exists. */
  onRecordChange(listener: (recordKey: RecordKey) => void): void {
    this.onStoredChange(listener);
    this.releases.onChange((change) => {
      const { cluster, storage, scope } = this.claimOf(change.object);
      if (cluster !== undefined) listener({ release: { cluster, ...storage }, scope });
    });
  }

  /** The keys of the Releases that an event may matter to. */
  keysFor({ type, object, release }: BelayEvent): string[] {
    const all = release ? this.cachedClaimsOn(release).filter(({ cluster }) => cluster === release.cluster) : [];
    // Each claimant in a queue may fail, and that is no news to the others who wait.
    const claims = type === 'release.failed' ? all.filter(this.holdsRelease(all)) : all;
    const owners = [...(object.kind === Releases.kind ? [object] : []), ...claims.map(({ owner }) => owner)];
    return owners.map(formatKey);
  }

  /** Calls back with the key of each Release that a change may matter to. */
  onReleaseChange(listener: (key: string) => void): void {
    this.releases.onChange((change) => {
      listener(formatKey(change.object.metadata));
      for (const { owner } of this.affectedBy(change)) listener(formatKey(owner));
    });
    this.flux.onClaimChange((release) =>
      this.cachedClaimsOn(release).forEach(({ owner }) => listener(formatKey(owner))),
    );
    this.onStoredChange(({ release }) => {
      for (const claim of this.cachedClaimsOn(release)) {
        if (claim.cluster === release.cluster) listener(formatKey(claim.owner));
      }
    });
  }

  /**
   * The claims on a Helm release whose own state can decide anything now: those that may hold it, and the front of
   * each queue. The others only wait, however many they are.
   */
  foremost(claims: readonly Claim[]): Claim[] {
    const holds = this.holdsRelease(claims);
    const places = new Map<string, number>();
    return inQueueOrder(claims).filter((claim) => {
      if (holds(claim)) return true;
      if (!isWaiting(claim) || this.isDenied(claim)) return false;
      const queue = `${claim.cluster} ${claim.scope}`;
      places.set(queue, (places.get(queue) ?? 0) + 1);
      // The one after the last place that is shown may just have lost that place.
      return (places.get(queue) ?? 0) <= PLACES_SHOWN + 1;
    });
  }

  /** Whether the Release's status says that it lacks a permission. It then has no place in the queue. */
  isDenied({ owner }: Claim): boolean {
    return isDenied(this.releases.cached(owner));
  }

  /** Calls back with each record whose lock is held by a replica that has just died. */
  onLockExpired(listener: (record: Ownership) => void): void {
    this.app.replicas.onExpired((replica) => {
      for (const record of this.records.all()) if (record.spec.lock?.replica === replica) listener(record);
    });
  }

  /** The queue lane of a Release's key. */
  laneOfRelease(key: string): string {
    const release = this.releases.cached(parseKey(key));
    return release ? laneOf(this.claimOf(release).access) : '';
  }

  logFieldsOfRelease(key: string): ReleaseLogFields {
    const release = this.releases.cached(parseKey(key));
    return logFieldsOf(parseKey(key), release && storageOf(release));
  }

  /** A record is logged under its owner or, until it has one, under the first claimant in the queue. */
  logFieldsOfRecord(recordKey: RecordKey): ReleaseLogFields {
    const record = this.records.cached({ name: recordName(recordKey) });
    const owner = record?.spec.owner ?? queueFor(recordKey, this.cachedClaimsOn(recordKey.release))[0]?.owner;
    return logFieldsOf(owner ?? recordKey.release, recordKey.release);
  }

  /** The history of every Helm release in the local cluster, whoever drives it. */
  cachedHistories(): History[] {
    const histories = new Map<string, Revision[]>();
    for (const revision of toHistory(this.storage.all())) {
      const key = formatKey(revision.release);
      if (!histories.get(key)?.push(revision)) histories.set(key, [revision]);
    }
    return [...histories.values()];
  }

  releaseKeys(): string[] {
    return this.releases.all().map(({ metadata }) => formatKey(metadata));
  }

  async release(from: ReadFrom, key: Key): Promise<Release | undefined> {
    return from === 'live' ? this.app.client.get(Releases, key) : this.releases.cached(key);
  }

  async record(from: ReadFrom, name: string | undefined): Promise<Ownership | undefined> {
    if (name === undefined) return undefined;
    return from === 'live' ? this.app.client.get(Ownerships, { name }) : this.records.cached({ name });
  }

  /**
   * A restore drops the status, and with it the cluster; a record that names the Release still has that.
   * An empty record, or one with another kubeconfig, says nothing: the Release may be new, and meant for elsewhere.
   */
  claimOf(release: Release): Claim {
    const claim = this.claims.get(release) ?? claimOf(release, this.app.settings);
    this.claims.set(release, claim);
    if (claim.cluster !== undefined) return claim;
    const record = this.recordsOwnedBy(formatKey(claim.owner)).find(
      (each) =>
        each.spec.phase !== 'Orphaned' &&
        mayHoldAnything(each) &&
        each.spec.owner.kind === claim.owner.kind &&
        isDeepStrictEqual(each.spec.access?.kubeConfig, claim.access.kubeConfig) &&
        each.metadata.name === recordNameOf({ ...claim, cluster: each.spec.release.cluster }),
    );
    return { ...claim, cluster: record?.spec.release.cluster };
  }

  /** The claims on a namespace and release name, in any cluster and scope. */
  cachedClaimsOn(storage: Key): Claim[] {
    return this.releasesOn(formatKey(storage)).map((release) => this.claimOf(release));
  }

  /** The same from a live list, for a decision that could not be undone if the cache had missed a claim. */
  async listClaimsOn(storage: Key): Promise<Claim[]> {
    return (await this.listReleases())
      .filter((release) => formatKey(storageOf(release)) === formatKey(storage))
      .map((release) => this.claimOf(release));
  }

  /** The records of HelmReleases, present or gone, that have this release name in this namespace as storage or target. */
  cachedFluxRecordsOn(release: Key): Ownership[] {
    return this.fluxRecordsOn(formatKey(release));
  }

  /** The records whose owner, of whatever kind, has this namespace and name. */
  cachedRecordsOf(owner: Key): Ownership[] {
    return this.recordsOwnedBy(formatKey(owner));
  }

  /** Opens a release's cluster and reads its history. Only local storage has a cache. */
  history(from: ReadFrom, location: Location): Promise<HistoryRead> {
    return this.clusters.use(location, async (cluster) => {
      const isCached = from === 'cached' && !location.access.kubeConfig;
      const history = isCached
        ? toHistory(this.revisionsOf(formatKey(location.storage)))
        : await readHistory(cluster.storage, location.storage);
      return { cluster, history };
    });
  }

  /** The answer of `ask`, or undefined if the cluster cannot be used. */
  async inCluster<T>(location: Location, ask: (cluster: Cluster) => Promise<T>): Promise<T | undefined> {
    const result = await this.clusters.use(location, async (cluster) => ({ answer: await ask(cluster) }));
    return result.ok ? result.answer : undefined;
  }

  /** What keeps the cluster from being used, if anything. */
  async probe(location: Location): Promise<Failure | undefined> {
    const result = await this.clusters.use(location, () => Promise.resolve({}));
    return result.ok ? undefined : result.failure;
  }

  private onStoredChange(listener: (recordKey: RecordKey) => void): void {
    this.records.onChange(({ object }) => listener(object.spec));
    this.storage.onChange(({ object }) => {
      const release = toRevision(object)?.release;
      if (release?.namespace)
        listener({ release: { cluster: LOCAL_CLUSTER, ...release, namespace: release.namespace } });
    });
  }

  /** The other claims that a change of one Release may matter to. Were it all, a queue's cost would be its square. */
  private affectedBy(change: Change<Release>): Claim[] {
    const claim = this.claimOf(change.object);
    const before = change.type === 'updated' ? change.previous : undefined;
    const claims = this.cachedClaimsOn(claim.storage).filter(({ cluster }) => cluster === claim.cluster);
    if (claim.cluster === undefined || claims.every(({ owner }) => owner.uid === claim.owner.uid)) return [];
    const holds = this.holdsRelease([claim, ...claims]);
    const earlier = before && this.claimOf(before);
    if (holds(claim) || earlier?.hasFinalizer) return isDeepStrictEqual(earlier, claim) ? [] : claims;
    const foremost = this.foremost(claims);
    const hasKeptPlace =
      earlier?.cluster === claim.cluster &&
      isWaiting(earlier) === isWaiting(claim) &&
      isDenied(before) === isDenied(change.object);
    return foremost.filter((other) => holds(other) || (!hasKeptPlace && queueKey(other) > queueKey(claim)));
  }

  /** Says of each of these claims on one name whether a finalizer, a record or the owner label ties it to the release. */
  private holdsRelease(claims: readonly Claim[]): (claim: Claim) => boolean {
    const labelled = claims[0] && labelledOwner(toHistory(this.revisionsOf(formatKey(claims[0].storage))));
    return ({ hasFinalizer, ownerHash, owner }) =>
      hasFinalizer || ownerHash === labelled || this.recordsOwnedBy(formatKey(owner)).length > 0;
  }
}

function isDenied(release: Release | undefined): boolean {
  return release?.status.cause?.type === 'PermissionMissing';
}

/** Work for one remote cluster queues apart, so that a dead one holds none of the others' workers. */
export function laneOf({ kubeConfig }: Access): string {
  return kubeConfig ? formatKey(kubeConfig) : LOCAL_CLUSTER;
}
