import { listPage } from '../client/list';
import { refusal } from '../client/refusal';
import { accept, collectionPath, decodeOrThrow } from '../client/resource';
import type { Call, Transport } from '../client/transport';
import type { Key, Kind, KubeObject } from '../object';
import { eventSchema } from './watcher';

/** One object as it was read, and the way to the version that directly follows it. */
export interface Followed<T> {
  object: T;
  /** Undefined if the object is deleted first, or the server ends the watch. Give it a deadline. */
  next(signal: AbortSignal): Promise<T | undefined>;
}

export async function follow<T extends KubeObject>(
  transport: Transport,
  kind: Kind<T>,
  { namespace, name }: Key,
  call: Call,
): Promise<Followed<T> | undefined> {
  const fieldSelector = `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}`;
  // A list, for its version: the object's own may be too old to watch from.
  const { items, metadata } = await listPage(transport, kind, { ...call, namespace, fieldSelector, limit: 1 });
  if (!items?.[0]) return undefined;
  return {
    object: decodeOrThrow(kind, items[0]),
    async next(signal) {
      const path = collectionPath(kind, namespace);
      const query = { watch: true, fieldSelector, resourceVersion: metadata.resourceVersion };
      for await (const line of transport.stream({ method: 'GET', path, query, accept: accept(kind), signal })) {
        const event = eventSchema.safeParse(line).data;
        if (!event) throw transport.unusable('sent something other than a watch event');
        if (event.type === 'ERROR') throw refusal(event.object.code, event.object, { request: 'A watch' });
        return event.type === 'MODIFIED' ? decodeOrThrow(kind, event.object) : undefined;
      }
      return undefined;
    },
  };
}
