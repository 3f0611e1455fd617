import { listPage } from '../client/list';
import { decodeOrThrow } from '../client/resource';
import type { Transport } from '../client/transport';
import { isExpired } from '../errors';
import type { Key, Kind, KubeObject } from '../object';
import { watchEvents } from './watcher';

export type ObjectVersion = Key & { resourceVersion: string };

export async function nextVersion<T extends KubeObject>(
  transport: Transport,
  kind: Kind<T>,
  { namespace, name, resourceVersion }: ObjectVersion,
  signal: AbortSignal,
): Promise<T | undefined> {
  const fieldSelector = `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}`;

  async function firstAfter(version: string): Promise<T | undefined> {
    const events = watchEvents(transport, kind, { namespace, fieldSelector }, { resourceVersion: version }, signal);
    for await (const event of events) {
      return event.type === 'MODIFIED' ? decodeOrThrow(kind, event.object) : undefined;
    }
    return undefined;
  }

  try {
    return await firstAfter(resourceVersion);
  } catch (error) {
    if (!isExpired(error)) throw error;
  }
  // The version is too old to watch from, and a list has a newer one.
  const { items, metadata } = await listPage(transport, kind, { signal, namespace, fieldSelector, limit: 1 });
  const now = items?.[0] === undefined ? undefined : decodeOrThrow(kind, items[0]);
  return now?.metadata.resourceVersion === resourceVersion ? firstAfter(metadata.resourceVersion) : now;
}
