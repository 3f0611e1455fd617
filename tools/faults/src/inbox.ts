import { Notifications } from '@belay/api';
import * as z from 'zod';
import { toChanges } from './checker/changes';
import type { StoredObject } from './checker/snapshot';
import { startReceiver, TestNotification, type AuditedWrite, type TestReceiver, type World } from './harness';

const messageSchema = z.object({ id: z.string(), type: z.string() });

/** A Notification, and the receiver of its CloudEvents. */
export class Inbox {
  /** Resolves when the first message arrives. */
  readonly first: Promise<void>;

  private constructor(private readonly receiver: TestReceiver) {
    this.first = new Promise((resolve) => {
      receiver.answer = () => {
        resolve();
        return { status: 200 };
      };
    });
  }

  static async create(world: World, namespace: string, spec: object = {}): Promise<Inbox> {
    const inbox = new Inbox(await startReceiver());
    const metadata = { namespace, name: 'inbox' };
    await world.apply({ apiVersion: 'v1', kind: 'Secret', metadata, stringData: { address: inbox.receiver.url } });
    const { apiVersion, kind } = Notifications;
    const secretRef = { name: metadata.name };
    await world.apply({ apiVersion, kind, metadata, spec: { format: 'CloudEvents', secretRef, ...spec } });
    await new TestNotification(world.client, Notifications, metadata).reaches('Active');
    return inbox;
  }

  /** As in `release.failed`, in the order of arrival. A message that came again under its id is left out. */
  types(): string[] {
    const messages = this.receiver.requests.map(({ body }) => messageSchema.parse(JSON.parse(body)));
    return [...new Map(messages.map(({ id, type }) => [id, type.replace('dev.belay.', '')])).values()];
  }

  /** A message may come again once for each sender that stopped before it had recorded it as delivered. */
  needlessRepeats(writes: readonly AuditedWrite[]): string[] {
    const repeats = this.receiver.requests.length - this.types().length;
    const changes = toChanges(writes.filter(({ resource }) => resource === Notifications.plural));
    const stops = changes.filter(({ before, after }) => {
      const [was, is] = [before, after].map((each) => each && Notifications.schema.parse(each).status);
      // A replica that loses its Lease breaks its request off, and records a failure.
      return was?.sender && was.sender !== is?.sender && (is?.sender ?? is?.retry);
    }).length;
    return repeats > stops ? [`${repeats} messages came again, though only ${stops} senders had stopped.`] : [];
  }
}

/** Names the messages that a Notification among these objects has not delivered. */
export function undelivered(objects: readonly StoredObject[]): string[] {
  return objects
    .flatMap(({ resource, object }) => (resource === Notifications.plural ? Notifications.schema.parse(object) : []))
    .flatMap(({ status: { tracking } }) =>
      tracking ? [...tracking.events, ...tracking.problems.filter(({ isDue, end }) => isDue || end)] : [],
    )
    .map(({ type, object }) => `In the end the message about ${type} of ${object.name} still waits.`);
}
