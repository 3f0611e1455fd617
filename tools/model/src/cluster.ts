import { LOCAL_CLUSTER, Releases, type Lock, type Ownership, type OwnershipSpec, type Release } from '@belay/api';
import type { Revision } from '@belay/helm';
import { isTerminating } from '@belay/k8s';
import { claimOf, recordName, type Claim, type RecordKey } from '@belay/releases';

const STORAGE = { namespace: 'shop', name: 'web' };
export const SEAT: RecordKey = { release: { cluster: LOCAL_CLUSTER, ...STORAGE } };
export const WORKLOAD = { apiVersion: 'v1', kind: 'ConfigMap', ...STORAGE };

export interface Wish {
  chart: string;
  value: number;
  policy: 'Uninstall' | 'Orphan';
  adopt: boolean;
}

/** One Helm release and all that surrounds it, with the API server's rules for versions and finalizers. */
export class Cluster {
  readonly releases = new Map<string, Release>();
  record: Ownership | undefined;
  history: (Revision & { chart: string })[] = [];
  isWorkloadRunning = false;
  crd = { uid: 'crd-0', isTerminating: false };
  /** The UIDs that a record has named as its owner. */
  readonly everOwners = new Set<string>();
  readonly deadReplicas = new Set<string>();
  /** Moves with every write, so it also tells when nothing happens any more. */
  version = 0;
  /** Hashing would otherwise be most of what a run costs. */
  private readonly known = new WeakMap<Release, Claim>();

  get now(): number {
    return this.version * 1000;
  }

  claim(release: Release): Claim {
    const claim = this.known.get(release) ?? claimOf(release, { namespace: 'belay-system', trustedNamespaces: [] });
    this.known.set(release, claim);
    return claim;
  }

  claims(): Claim[] {
    return [...this.releases.values()].map((release) => this.claim(release));
  }

  liveLock(record: Ownership | undefined): Lock | undefined {
    const lock = record?.spec.lock;
    return lock && !this.deadReplicas.has(lock.replica) ? lock : undefined;
  }

  createRelease(name: string, { chart, value, policy, adopt }: Wish, finalizers?: string[]): void {
    const spec = {
      chart: { configMapRef: { name: chart } },
      releaseName: STORAGE.name,
      values: { value },
      adopt,
      deletion: { policy },
    };
    const metadata = { ...this.stored(name), namespace: STORAGE.namespace, generation: 1, finalizers };
    this.releases.set(name, Releases.schema.parse({ metadata, spec }));
  }

  /** As `Client.patch`: the change sees the live object, and only ever the one with this UID. */
  patchRelease({ metadata: { name, uid } }: Release, change: (live: Release) => Release | undefined): void {
    const live = this.releases.get(name);
    const next = live?.metadata.uid === uid ? change(live) : undefined;
    if (!next || JSON.stringify(next) === JSON.stringify(live)) return;
    this.version++;
    if (isTerminating(next) && !next.metadata.finalizers?.length) this.releases.delete(name);
    else this.releases.set(name, next);
  }

  deleteRelease(release: Release): void {
    this.patchRelease(release, (live) => {
      if (isTerminating(live)) return undefined;
      const deletionTimestamp = new Date(this.now).toISOString();
      return {
        ...live,
        metadata: { ...live.metadata, deletionTimestamp, generation: (live.metadata.generation ?? 0) + 1 },
      };
    });
  }

  /** Writes only if the record is still exactly `seen`. */
  swapRecord(seen: Ownership | undefined, spec: OwnershipSpec | undefined): boolean {
    if (seen !== this.record) return false;
    const metadata = seen
      ? { ...seen.metadata, resourceVersion: String(++this.version) }
      : this.stored(recordName(SEAT));
    if (spec) this.everOwners.add(spec.owner.uid);
    // Through JSON, as the API server would drop what is undefined.
    this.record = spec && { metadata, spec: JSON.parse(JSON.stringify(spec)) as OwnershipSpec };
    return true;
  }

  changeRecord(change: (spec: OwnershipSpec) => Partial<OwnershipSpec>): void {
    if (this.record) this.swapRecord(this.record, { ...this.record.spec, ...change(this.record.spec) });
  }

  addRevision(status: Revision['status'], chart: string, labels: Record<string, string>): void {
    const { uid, resourceVersion, creationTimestamp } = this.stored('revision');
    const number = (this.history.at(-1)?.number ?? 0) + 1;
    const revision = {
      release: STORAGE,
      number,
      status,
      labels,
      uid,
      resourceVersion,
      createdAt: creationTimestamp,
      chart,
    };
    this.history = [...this.history, revision];
  }

  changeRevisions(change: (revision: Revision) => Partial<Revision> | false): void {
    this.version++;
    this.history = this.history.map((revision) => ({ ...revision, ...change(revision) }));
  }

  private stored(name: string): Ownership['metadata'] {
    const version = String(++this.version);
    return {
      name,
      uid: `uid-${version}`,
      resourceVersion: version,
      creationTimestamp: new Date(this.now).toISOString(),
    };
  }
}
