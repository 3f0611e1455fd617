import type { App } from '@belay/controller';
import type { Log } from '@belay/k8s';
import { writeRecord, type WrittenRecord } from '../../write-record';
import type { Change, Facts } from '../decide';
import { transition } from '../rules/transition';

/** Writes the change and publishes its events. Returns undefined if someone else changed the record first. */
export async function changeRecord(
  app: App,
  facts: Facts,
  change: Change,
  log: Log,
): Promise<WrittenRecord | undefined> {
  const { spec, events } = transition(facts, change);
  const written = await writeRecord(app.client, facts, spec);
  if (!written) return undefined;
  log.info({ action: change.action, reason: change.reason, owner: spec?.owner }, 'ownership changed');
  for (const event of events) app.events.publish(event, log);
  return written;
}
