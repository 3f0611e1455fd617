import { Ownerships, type Ownership, type OwnershipSpec } from '@belay/api';
import type { App } from '@belay/controller';
import { isAlreadyExists, unlessChanged, type Client, type Log } from '@belay/k8s';
import { recordName } from '@belay/releases';
import type { Change, Facts } from './decide';
import { transition } from './transition';

/** What a write left: no record, if it was a deletion. Undefined if it was overtaken. */
type Swapped = { record?: Ownership } | undefined;

export async function act({ client, events }: App, facts: Facts, change: Change, log: Log): Promise<Swapped> {
  const next = transition(facts, change);
  const swapped = await swap(client, facts, next.spec);
  if (!swapped) return undefined;
  log.info({ action: change.action, reason: change.reason, owner: next.spec?.owner }, 'ownership changed');
  for (const event of next.events) events.publish(event, log);
  return swapped;
}

/** Writes only if the record is exactly what was decided on: any change to it may have overtaken the facts. */
export async function swap(
  client: Client,
  { recordKey, record }: Pick<Facts, 'recordKey' | 'record'>,
  spec: OwnershipSpec | undefined,
): Promise<Swapped> {
  if (!spec) {
    return record && (await client.delete(Ownerships, record.metadata, record.metadata)) === 'deleted' ? {} : undefined;
  }
  if (record) {
    const written = await client.patch(Ownerships, record, unlessChanged({ ...record, spec }));
    return written.outcome === 'written' ? { record: written.object } : undefined;
  }
  try {
    return { record: await client.create(Ownerships, { metadata: { name: recordName(recordKey) }, spec }) };
  } catch (error) {
    if (isAlreadyExists(error)) return undefined;
    throw error;
  }
}
