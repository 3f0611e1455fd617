import * as z from 'zod';
import type { Connection } from '../connection/connection';
import { ignoring, isNotFound } from '../errors';
import { anyObjectSchema } from '../kinds';
import type { AnyObject, Kind } from '../object';
import { groupPath, versionPath } from './resource';
import type { Call, Transport } from './transport';

const resourcesSchema = z.object({
  resources: z.array(z.object({ name: z.string(), kind: z.string(), namespaced: z.boolean() })).nullable(),
});

const versionSchema = z.object({ groupVersion: z.string() });
const groupSchema = z.object({ versions: z.array(versionSchema).max(100), preferredVersion: versionSchema.optional() });

/** A version can stop being served, so even a hit is cached only this long. */
const CACHE_TTL = 60_000;

const known = new WeakMap<Connection, Map<string, { kinds: Kind<AnyObject>[]; at: number }>>();

export async function discover(
  transport: Transport,
  apiVersion: string,
  kind: string,
  call: Call & { live?: boolean },
): Promise<Kind<AnyObject> | undefined> {
  const hit = call.live ? undefined : cachedKind(transport, apiVersion, kind);
  return hit ?? lookUp(transport, apiVersion, kind, call);
}

export function cachedKind(transport: Transport, apiVersion: string, kind: string): Kind<AnyObject> | undefined {
  const entry = known.get(transport.connection)?.get(apiVersion);
  const isFresh = entry && transport.options.clock.monotonic() - entry.at < CACHE_TTL;
  return isFresh ? entry.kinds.find((served) => served.kind === kind) : undefined;
}

export async function discoverAnyVersion(
  transport: Transport,
  group: string,
  kind: string,
  call: Call,
): Promise<Kind<AnyObject> | undefined> {
  // The core group has one version, and never drops a kind.
  if (group === '') return discover(transport, 'v1', kind, call);
  const served = await fetchDocument(transport, groupPath(group), groupSchema, call);
  const versions = [served?.preferredVersion ?? [], served?.versions ?? []].flat();
  for (const apiVersion of new Set(versions.map((version) => version.groupVersion))) {
    const found = await lookUp(transport, apiVersion, kind, call);
    if (found) return found;
  }
  return undefined;
}

async function lookUp(
  transport: Transport,
  apiVersion: string,
  kind: string,
  call: Call,
): Promise<Kind<AnyObject> | undefined> {
  const list = await fetchDocument(transport, versionPath(apiVersion), resourcesSchema, call);
  const kinds = (list?.resources ?? [])
    .filter(({ name }) => !name.includes('/'))
    .map(({ name, ...resource }) => ({ ...resource, apiVersion, plural: name, schema: anyObjectSchema }));
  if (!known.has(transport.connection)) known.set(transport.connection, new Map());
  const cache = known.get(transport.connection);
  if (list) cache?.set(apiVersion, { kinds, at: transport.options.clock.monotonic() });
  else cache?.delete(apiVersion);
  return kinds.find((served) => served.kind === kind);
}

/** Only a 404 means "not served". An aggregated API that is down is an error: its objects may well exist. */
async function fetchDocument<T>(
  transport: Transport,
  path: string,
  schema: z.ZodType<T>,
  { signal }: Call,
): Promise<T | undefined> {
  const answer = await transport.call({ method: 'GET', path, signal }).catch(ignoring(isNotFound));
  const document = answer && schema.safeParse(answer.body);
  if (document?.error) throw transport.unusable(`sent something other than a discovery document for ${path}`);
  return document?.data;
}
