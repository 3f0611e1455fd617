import { Ownerships, type OwnershipSpec } from '@belay/api';
import type { App } from '@belay/controller';
import { isAlreadyExists, type Client, type Log } from '@belay/k8s';
import { recordName } from '@belay/releases';
import type { Change, Facts } from './decide';
import { transition } from './transition';

export async function act({ client, events }: App, facts: Facts, change: Change, log: Log): Promise<void> {
  const next = transition(facts, change);
  if (!(await swap(client, facts, next.spec))) return;
  log.info({ action: change.action, reason: change.reason, owner: next.spec?.owner }, 'ownership changed');
  for (const event of next.events) events.publish(event, log);
}

/** Writes only if the record is exactly what was decided on: any change to it may have overtaken the facts. */
export async function swap(
  client: Client,
  { seat, record }: Pick<Facts, 'seat' | 'record'>,
  spec: OwnershipSpec | undefined,
): Promise<boolean> {
  if (record && !spec) return (await client.delete(Ownerships, record.metadata, record.metadata)) === 'deleted';
  if (!spec) return false;
  if (record) {
    const { resourceVersion } = record.metadata;
    const { outcome } = await client.patch(Ownerships, record, (live) =>
      live.metadata.resourceVersion === resourceVersion ? { ...live, spec } : undefined,
    );
    return outcome === 'written';
  }
  try {
    await client.create(Ownerships, { metadata: { name: recordName(seat) }, spec });
    return true;
  } catch (error) {
    if (isAlreadyExists(error)) return false;
    throw error;
  }
}
