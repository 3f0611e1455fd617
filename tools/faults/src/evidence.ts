import { Approvals, Notifications, Ownerships, Releases, ReleaseSets } from '@belay/api';
import { HelmReleases } from '@belay/flux';
import {
  anyKind,
  anyObjectSchema,
  ConfigMaps,
  ControllerRevisions,
  Leases,
  Namespaces,
  PersistentVolumeClaims,
  Secrets,
  type AnyObject,
  type Kind,
} from '@belay/k8s';
import * as z from 'zod';
import { appOf } from './checker/changes';
import type { StoredObject } from './checker/snapshot';
import type { Evidence } from './checker/timeline';
import { STUCK_AFTER } from './pods';
import type { AuditedWrite, TestCluster } from './harness';

export const Jobs = anyKind('batch/v1', 'Job');

const LOCAL_KINDS = [Releases, Approvals, ReleaseSets, ControllerRevisions, Notifications];
const TARGET_KINDS = [Secrets, ConfigMaps, PersistentVolumeClaims, Jobs];

const bodySchema = z.object({
  metadata: z.object({ labels: z.record(z.string(), z.string()).optional() }),
});

/**
 * Returns the namespace of the run that a request belongs to. An Ownership has it in its name, and a backup in a label.
 */
export function runOf(request: Pick<AuditedWrite, 'resource' | 'namespace' | 'name' | 'body'>): string | undefined {
  const { resource, namespace, name, body } = request;
  if (resource === Ownerships.plural) return name?.split('.')[0];
  if (resource === 'namespaces') return name;
  const labels = resource === Secrets.plural ? bodySchema.safeParse(body).data?.metadata.labels : undefined;
  return labels?.['belay.dev/release-namespace'] ?? namespace;
}

export function isRenewal({ resource }: { resource: string }): boolean {
  return resource === Leases.plural;
}

/** Whether an app attempted this write to anything but a Lease. */
export function isBelays(write: AuditedWrite): boolean {
  return appOf(write) !== undefined && !isRenewal(write) && !write.dryRun;
}

type Cluster = Pick<TestCluster, 'client' | 'plane'>;

/** Reads what the API servers know of the runs: the local one, and the remote one if there is one. */
export class Observer {
  /** The runs that have a Helm release in the remote cluster. */
  readonly remoteRuns = new Set<string>();
  private readonly log: AuditedWrite[] = [];
  private readonly taken = new Map<Cluster, number>();

  constructor(
    private readonly local: Cluster,
    private readonly remote?: Cluster,
  ) {}

  /** The audit logs as one, which only grows. Both servers are on this machine, so their times compare. */
  writes(): readonly AuditedWrite[] {
    for (const cluster of this.remote ? [this.local, this.remote] : [this.local]) {
      const writes = cluster.plane.writes();
      for (const write of writes.slice(this.taken.get(cluster))) this.log.push(write);
      this.taken.set(cluster, writes.length);
    }
    return this.log;
  }

  /** Reads the objects of these runs, by namespace. */
  async objects(namespaces: readonly string[]): Promise<Map<string, StoredObject[]>> {
    const { local, remote = local } = this;
    const hasFlux = await local.client.discover(HelmReleases.apiVersion, HelmReleases.kind, { live: true });
    const records = await list(local, Ownerships);
    const namespaceObjects = await list(local, Namespaces);
    const entries = namespaces.map(async (namespace): Promise<[string, StoredObject[]]> => {
      const own = records.filter(({ object }) => object.metadata.name.startsWith(`${namespace}.`));
      const targets = this.remoteRuns.has(namespace) ? [local, remote] : [local];
      const rest = await Promise.all([
        ...[...LOCAL_KINDS, ...(hasFlux ? [HelmReleases] : [])].map((kind) => list(local, kind, namespace)),
        ...targets.flatMap((target) => TARGET_KINDS.map((kind) => list(target, kind, namespace))),
      ]);
      const itself = namespaceObjects.filter(({ object }) => object.metadata.name === namespace);
      return [namespace, [...own, ...itself, ...rest.flat()]];
    });
    return new Map(await Promise.all(entries));
  }

  /** Collects the checker's input for these runs. `from` is an index into `writes` from before they began. */
  evidence(objects: ReadonlyMap<string, StoredObject[]>, from: number): Evidence {
    const isRelevant = (write: AuditedWrite): boolean =>
      isRenewal(write) || (write.resource !== 'events' && objects.has(runOf(write) ?? ''));
    const writes = this.writes().slice(from).filter(isRelevant);
    return { writes, objects: [...objects.values()].flat(), stuckAfter: STUCK_AFTER };
  }
}

async function list({ client }: Cluster, kind: Omit<Kind, 'schema'>, namespace?: string): Promise<StoredObject[]> {
  const objects: AnyObject[] = await client.list({ ...kind, schema: anyObjectSchema }, { namespace });
  return objects.map((object) => ({ resource: kind.plural, object: { ...object, kind: kind.kind } }));
}

export function describeWrite(write: AuditedWrite): string {
  const { time, user, verb, resource, subresource, name, status, dryRun } = write;
  const what = `${verb} ${resource}${subresource && `/${subresource}`} ${name}`;
  return `${time.slice(11, 23)} ${appOf(write) ?? user} ${what} ${status}${dryRun ? ' (dry run)' : ''}`;
}
