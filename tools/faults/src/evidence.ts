import { Ownerships, Releases } from '@belay/api';
import { HelmReleases } from '@belay/flux';
import {
  anyObjectSchema,
  ConfigMaps,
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
import type { AuditedWrite, World } from './harness';

const Jobs = { apiVersion: 'batch/v1', kind: 'Job', plural: 'jobs', namespaced: true };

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

/** Whether an app or its helm attempted this write to anything but a Lease. */
export function isBelays(write: AuditedWrite): boolean {
  return appOf(write) !== undefined && !isRenewal(write) && !write.dryRun;
}

/** Reads the objects of these runs, by namespace. */
export async function readObjects(world: World, namespaces: readonly string[]): Promise<Map<string, StoredObject[]>> {
  const list = async (kind: Omit<Kind, 'schema'>, namespace?: string): Promise<StoredObject[]> => {
    const objects: AnyObject[] = await world.client.list({ ...kind, schema: anyObjectSchema }, { namespace });
    return objects.map((object) => ({ resource: kind.plural, object: { ...object, kind: kind.kind } }));
  };
  const hasFlux = await world.client.discover(HelmReleases.apiVersion, HelmReleases.kind, { live: true });
  const kinds = [Releases, Secrets, ConfigMaps, PersistentVolumeClaims, Jobs, ...(hasFlux ? [HelmReleases] : [])];
  const records = await list(Ownerships);
  const namespaceObjects = await list(Namespaces);
  const entries = namespaces.map(async (namespace): Promise<[string, StoredObject[]]> => {
    const own = records.filter(({ object }) => object.metadata.name.startsWith(`${namespace}.`));
    const rest = await Promise.all(kinds.map((kind) => list(kind, namespace)));
    const itself = namespaceObjects.filter(({ object }) => object.metadata.name === namespace);
    return [namespace, [...own, ...itself, ...rest.flat()]];
  });
  return new Map(await Promise.all(entries));
}

/** Collects the checker's input for these runs. `from` is an index into the audit log from before they began. */
export function evidenceOf(world: World, objects: ReadonlyMap<string, StoredObject[]>, from: number): Evidence {
  const isRelevant = (write: AuditedWrite): boolean =>
    isRenewal(write) || (write.resource !== 'events' && objects.has(runOf(write) ?? ''));
  const writes = world.plane.writes().slice(from).filter(isRelevant);
  return { writes, objects: [...objects.values()].flat(), stuckAfter: STUCK_AFTER };
}

export function describeWrite({ time, user, verb, resource, subresource, name, status }: AuditedWrite): string {
  const who = appOf({ user }) ?? user;
  return `${time.slice(11, 23)} ${who} ${verb} ${resource}${subresource && `/${subresource}`} ${name} ${status}`;
}
