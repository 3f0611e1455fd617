import { messageOf, systemClock, type Log } from '@belay/k8s';
import { AckPolicy, DeliverPolicy, nanos, type ConsumerMessages, type JsMsg, type NatsConnection } from 'nats';
import type { NatsCredentials } from './credentials';
import { dial } from './dial';
import { eventIn, recentIds, type ReceivedEvent } from './event';
import { parseNatsUrl } from './nats-url';
import { findStream, STREAM } from './stream';
import { matchesFilter, subjectsOfFilter, type ObjectFilter } from './subject';

const BATCH = 500;
const RETRY_DELAY = 500;

export interface TimelineOptions {
  url: string;
  credentials?: NatsCredentials;
  filter: ObjectFilter;
  /** Wait for new events at the stream's end, through restarts of NATS and wipes of its store. */
  follow?: boolean;
  /** Ends the timeline, without an error. */
  signal?: AbortSignal;
  /** Receives warnings about skipped messages, and about a connection that is lost while following. */
  log?: Log;
}

/** The stored events of the matching objects, oldest first. Throws at once if NATS cannot be reached. */
export async function* readTimeline(options: TimelineOptions): AsyncGenerator<ReceivedEvent> {
  const seen = recentIds();
  for await (const message of readMessages(options)) {
    const event = eventIn(message, options.log);
    if (!event || !matchesFilter(event, options.filter) || seen.has(event.id)) continue;
    seen.set(event.id, true);
    yield event;
  }
}

async function* readMessages(options: TimelineOptions): AsyncGenerator<JsMsg> {
  const { filter, follow = false, signal = new AbortController().signal, log } = options;
  const address = { ...parseNatsUrl(options.url), credentials: options.credentials };
  // How far the reader has come, and in which stream. A recreated stream numbers its messages from 1 again.
  const position: { created?: string; sequence: number } = { sequence: 0 };
  let state: 'starting' | 'reading' | 'retrying' = 'starting';

  while (!signal.aborted) {
    let connection: NatsConnection | undefined;
    try {
      connection = await dial(address, 'belay timeline', signal);
      const stream = await findStream(connection);
      state = 'reading';
      if (stream) {
        if (stream.created !== position.created || stream.state.last_seq < position.sequence) position.sequence = 0;
        position.created = stream.created;
        for await (const message of consume(connection, subjectsOfFilter(filter), position.sequence + 1, follow)) {
          if (signal.aborted) return;
          position.sequence = message.seq;
          yield message;
        }
      }
      if (!follow) return;
    } catch (error) {
      if (signal.aborted) return;
      const problem = `Cannot read events from NATS at ${address.servers.join(', ')}: ${messageOf(error)}`;
      if (!follow || state === 'starting') throw new Error(problem, { cause: error });
      if (state === 'reading') log?.warn({ error: problem }, 'lost the stream; trying again');
      state = 'retrying';
    } finally {
      await connection?.close();
    }
    await systemClock.sleep(RETRY_DELAY, signal).catch(() => undefined);
  }
}

/** Throws rather than skip a message. The client's ordered consumer skips silently after a store wipe. */
async function* consume(
  connection: NatsConnection,
  subjects: string,
  from: number,
  follow: boolean,
): AsyncGenerator<JsMsg> {
  const manager = await connection.jetstreamManager({ checkAPI: false });
  const info = await manager.consumers.add(STREAM, {
    filter_subject: subjects,
    deliver_policy: DeliverPolicy.StartSequence,
    opt_start_seq: from,
    ack_policy: AckPolicy.None,
    // This is long enough for a reader that waits on a pager. After it, the server removes a killed reader's consumer.
    inactive_threshold: nanos(5 * 60 * 1000),
    mem_storage: true,
    num_replicas: 1,
  });
  const consumer = await connection.jetstream().consumers.get(STREAM, info.name);
  let batch: ConsumerMessages | undefined;
  void connection.closed().then(() => batch?.stop());
  try {
    let received = 0;
    let remaining = follow ? Infinity : info.num_pending;
    while (remaining > 0) {
      const before = received;
      batch = await consumer.fetch({ max_messages: Math.min(remaining, BATCH), expires: 5000 });
      for await (const message of batch) {
        if (message.info.deliverySequence !== ++received) throw new Error('a message was lost on the way');
        remaining--;
        yield message;
      }
      if (received > before) continue;
      // An empty pull can also mean that the stream was deleted, or that messages have expired since they were counted.
      const { num_pending: pending, delivered } = await consumer.info();
      if (delivered.consumer_seq > received) throw new Error('a message was lost on the way');
      if (!follow) remaining = Math.min(remaining, pending);
    }
  } finally {
    await consumer.delete().catch(() => undefined);
  }
}
