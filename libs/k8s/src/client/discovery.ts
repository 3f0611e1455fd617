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

/** Finds out which kinds the server serves. The clients on one connection share what it has found. */
export class Discovery {
  constructor(private readonly transport: Transport) {}

  cached(apiVersion: string, kind: string): Kind<AnyObject> | undefined {
    const entry = known.get(this.transport.connection)?.get(apiVersion);
    const isFresh = entry && this.transport.options.clock.monotonic() - entry.at < CACHE_TTL;
    return isFresh ? entry.kinds.find((served) => served.kind === kind) : undefined;
  }

  async anyVersion(group: string, kind: string, call: Call): Promise<Kind<AnyObject> | undefined> {
    // The core group has one version, and never drops a kind.
    if (group === '') return this.cached('v1', kind) ?? this.live('v1', kind, call);
    const served = await this.#fetch(groupPath(group), groupSchema, call);
    const versions = [served?.preferredVersion ?? [], served?.versions ?? []].flat();
    for (const apiVersion of new Set(versions.map((version) => version.groupVersion))) {
      const found = await this.live(apiVersion, kind, call);
      if (found) return found;
    }
    return undefined;
  }

  async live(apiVersion: string, kind: string, call: Call): Promise<Kind<AnyObject> | undefined> {
    const { connection, options } = this.transport;
    const list = await this.#fetch(versionPath(apiVersion), resourcesSchema, call);
    const kinds = (list?.resources ?? [])
      .filter(({ name }) => !name.includes('/'))
      .map(({ name, ...resource }) => ({ ...resource, apiVersion, plural: name, schema: anyObjectSchema }));
    if (!known.has(connection)) known.set(connection, new Map());
    if (list) known.get(connection)?.set(apiVersion, { kinds, at: options.clock.monotonic() });
    else known.get(connection)?.delete(apiVersion);
    return kinds.find((served) => served.kind === kind);
  }

  /** Only a 404 means "not served". An aggregated API that is down is an error: its objects may well exist. */
  async #fetch<T>(path: string, schema: z.ZodType<T>, { signal }: Call): Promise<T | undefined> {
    const answer = await this.transport.call({ method: 'GET', path, signal }).catch(ignoring(isNotFound));
    const document = answer && schema.safeParse(answer.body);
    if (document?.error) throw this.transport.unusable(`sent something other than a discovery document for ${path}`);
    return document?.data;
  }
}
