import { isDeepStrictEqual } from 'node:util';
import { Notifications, type Notification } from '@belay/api';
import type { ReceivedEvent } from '@belay/events';
import type { Key } from '@belay/k8s';
import type { Context } from '../context';
import { addDropped } from '../rules/queue';
import { mayHear, namespaceOf } from '../rules/scope';
import { keyOf } from '../subjects/subject';
import { decide, type Decision } from './decide';
import { observe, type RecordedEvents } from './observe';

const READS_AT_ONCE = 20;

/** Whether the caches show nothing to write. */
export function isUpToDate(context: Context, recorded: RecordedEvents, notification: Notification): boolean {
  const { tracking, changed } = decide(observe(context, recorded, notification, []));
  const before = notification.status.tracking;
  return changed.length === 0 && tracking.generation === before?.generation && tracking.isFull === before.isFull;
}

/**
 * Writes what the receiver has to be told into the status. Any replica may do so at any time: the write is on condition
 * that nobody has changed what it was decided from.
 */
export async function track(
  context: Context,
  recorded: RecordedEvents,
  key: Key,
  received: readonly ReceivedEvent[],
  signal: AbortSignal,
): Promise<void> {
  const { client } = context.app;
  for (;;) {
    const notification = await client.get(Notifications, key, { signal });
    if (!notification) return;
    const { tracking, dropped } = await decideLive(context, recorded, notification, received, signal);
    let isOvertaken = false;
    const edit = (live: Notification): Notification | undefined => {
      isOvertaken =
        live.metadata.generation !== notification.metadata.generation ||
        !isDeepStrictEqual(live.status.tracking, notification.status.tracking);
      const status = { ...live.status, tracking, dropped: addDropped(live.status.dropped, dropped) };
      return isOvertaken ? undefined : { ...live, status };
    };
    await client.patchStatus(Notifications, notification, edit, { signal });
    if (!isOvertaken) return context.metrics.dropped.inc(dropped);
  }
}

/** A cache that is behind would begin a problem again that another replica has seen end, so each change rests on a live read. */
async function decideLive(
  context: Context,
  recorded: RecordedEvents,
  notification: Notification,
  received: readonly ReceivedEvent[],
  signal: AbortSignal,
): Promise<Decision> {
  const facts = observe(context, recorded, notification, received);
  const read = new Set<string>();
  // Whatever the first decision overlooks would later pass for news.
  if (!notification.status.tracking)
    for (const subject of await context.subjects.allLive(namespaceOf(notification, facts.tenancy), signal)) {
      facts.subjects.set(keyOf(subject.object), subject);
      read.add(keyOf(subject.object));
    }
  for (;;) {
    const decision = decide(facts);
    const unread = [...received.map(({ object }) => object), ...decision.changed].filter(
      (object) => !read.has(keyOf(object)) && mayHear(notification, object, facts.tenancy),
    );
    if (unread.length === 0) return decision;
    await Promise.all(
      unread.slice(0, READS_AT_ONCE).map(async (object) => {
        read.add(keyOf(object));
        const subject = await context.subjects.live(object, signal);
        if (subject) facts.subjects.set(keyOf(object), subject);
        else facts.subjects.delete(keyOf(object));
      }),
    );
  }
}
