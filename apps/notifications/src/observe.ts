import { Releases } from '@belay/api';
import type { ReceivedEvent } from '@belay/events';
import type { Client } from '@belay/k8s';
import type { Facts } from './decide';

/** An event says what was. The cluster says what is. Each read needs its right in deploy/chart/apps/notifications.yaml. */
export async function observe(client: Client, event: ReceivedEvent, signal: AbortSignal): Promise<Facts> {
  const { kind, namespace, name, uid } = event.object;
  if (kind !== Releases.kind) return { event };
  const release = await client.get(Releases, { namespace, name }, { signal });
  // Another Release may have taken the name.
  return { event, live: release?.metadata.uid === uid ? { revision: release.status?.revision } : 'gone' };
}
