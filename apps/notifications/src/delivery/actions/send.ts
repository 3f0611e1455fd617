import type { Notification } from '@belay/api';
import { AddressGuard } from '@belay/k8s';
import type { Context } from '../../context';
import { mayHear } from '../../rules/scope';
import type { DeliveryOutcome } from '../decide';
import { FORMATS } from '../formats';
import { toMessage, type Item } from '../message';
import { readReceiver, type Receiver } from '../observe';
import { fairLookups } from './lookups';
import { post } from './post';

const resolve = fairLookups();
const guard = new AddressGuard({ resolve });
const { lookup } = new AddressGuard({ resolve, refuses: () => false });

/** `tenure` is the one in which this replica became the sender. After it, another replica may have taken over. */
export async function send(
  { app, subjects, metrics }: Context,
  { metadata: { namespace }, spec: { format } }: Notification,
  { address, token }: Receiver,
  items: readonly Item[],
  tenure: AbortSignal,
): Promise<DeliveryOutcome> {
  const { settings, clock, replicas } = app;
  const messages = items.map((item) => toMessage(item, subjects.cached(item.entry.object), settings.clusterName));
  const requests = FORMATS[format](messages, address, clock.now());
  // This call ends a tenure that ran out while the process was frozen.
  replicas.tenure();
  const outcome = await post(requests, { namespace, tenancy: settings, guard, lookup, token, clock, signal: tenure });
  metrics.deliveries.inc({ format, result: outcome.result.toLowerCase() });
  return outcome;
}

/** Tries once. An alert that is not resolved here ends by itself, since nobody sends it again. */
export async function resolveAlerts(context: Context, deleted: Notification, signal: AbortSignal): Promise<void> {
  const { client, clock, replicas, settings } = context.app;
  const time = new Date(clock.now()).toISOString();
  const end = { time, isRecovery: false, reason: 'Unselected', message: 'The Notification has been deleted.' };
  const items = (deleted.status.tracking?.problems ?? [])
    .filter(({ object }) => mayHear(deleted, object, settings))
    .map((entry): Item => ({ phase: 'end', entry, end }));
  if (items.length === 0) return;
  const secret = await readReceiver(client, deleted, signal);
  if ('receiver' in secret) await send(context, deleted, secret.receiver, items, replicas.tenure());
}
