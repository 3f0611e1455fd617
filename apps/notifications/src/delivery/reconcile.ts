import { Notifications, type Notification } from '@belay/api';
import { done, requeueAfter, type ReconcileContext, type Result } from '@belay/controller';
import { backoff, formatKey, messageOf, parseKey, unlessChanged, type Edit } from '@belay/k8s';
import type { Context } from '../context';
import { send } from './actions/send';
import { afterDelivery, decide } from './decide';
import { readReceiver } from './observe';

/**
 * Makes one delivery, if one is due. A replica writes its name into `status.sender` before it sends, and takes it out
 * with the write that records the outcome. So a message is sent twice only if its sender dies between the two, or the
 * receiver takes it without saying so.
 */
export async function reconcile(context: Context, key: string, reconciling: ReconcileContext): Promise<Result> {
  const { app, metrics } = context;
  const { client, replicas, settings, clock } = app;
  const { signal, log } = reconciling;
  const notification = await client.get(Notifications, parseKey(key), { signal });
  if (!notification) return done;
  const { metadata, status: before } = notification;
  const { tracking } = before;
  if (before.sender === replicas.self) {
    // The reply to the write that named this replica as the sender was lost, and nothing was sent.
    await persist(context, notification, withoutSender(replicas.self), reconciling);
    return requeueAfter(0);
  }
  if (!replicas.owns(key) || !tracking || tracking.generation !== metadata.generation) return done;
  const tenure = replicas.tenure();
  if (tenure.aborted || (before.sender && (await replicas.isAlive(before.sender, signal))))
    return requeueAfter(settings.recheck);

  const secret = await readReceiver(client, notification, signal);
  const facts = { notification, tracking, secret, settings, now: clock.now() };
  const { status, dropped, items, wait } = decide(facts);
  const [first, ...others] = items;
  const wanted = { ...notification, status: { ...status, sender: first && replicas.self } };
  const written = await client.patchStatus(Notifications, notification, unlessChanged(wanted), { signal });
  if (written.outcome === 'gone') return done;
  if (written.outcome === 'written') metrics.dropped.inc(dropped);
  // A change by anyone else enqueues it again.
  if (!first || !('receiver' in secret) || written.outcome === 'unchanged') return requeueAfter(wait);

  const outcome = await send(context, notification, secret.receiver, items, tenure);
  const about = { type: first.entry.type, phase: first.phase, object: formatKey(first.entry.object) };
  if (outcome.result === 'Failed') log.warn({ ...about, error: outcome.error }, 'a delivery failed');
  else log.debug(about, 'delivered a message');
  const record: Edit<Notification> = (live) => {
    if (live.status.sender !== replicas.self) return undefined;
    const latest = { ...facts, notification: live, tracking: live.status.tracking ?? tracking, now: clock.now() };
    return { ...live, status: { ...afterDelivery(latest, [first, ...others], outcome), sender: undefined } };
  };
  await persist(context, written.object, record, reconciling);
  return requeueAfter(0);
}

function withoutSender(self: string): Edit<Notification> {
  return (live) =>
    live.status.sender === self ? { ...live, status: { ...live.status, sender: undefined } } : undefined;
}

/** Repeats the write until it is stored, since a new reconcile would send the message again. */
async function persist(
  { app: { client, clock, settings } }: Context,
  notification: Notification,
  edit: Edit<Notification>,
  { signal, log }: ReconcileContext,
): Promise<void> {
  for (let failures = 1; ; failures++) {
    try {
      await client.patchStatus(Notifications, notification, edit, { signal });
      return;
    } catch (error) {
      signal.throwIfAborted();
      log.warn({ error: messageOf(error) }, 'cannot record a delivery; will try again');
      await clock.sleep(backoff(failures, { base: 100, max: settings.recheck }), signal);
    }
  }
}
