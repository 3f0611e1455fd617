import { EventEmitter, once } from 'node:events';
import { backoff, messageOf, systemClock, type Log } from '@belay/k8s';
import type { NatsConnection } from 'nats';
import { encodeEvent, type ReceivedEvent } from './event';
import { ensureStream, STREAM } from './stream';
import { subjectOf } from './subject';

const OUTBOX_CAPACITY = 1000;

interface OutboxSession {
  connection: NatsConnection;
  signal: AbortSignal;
  /** Whether the stream is known to exist and no acknowledgement has gone missing since. */
  healthy: boolean;
}

/**
 * Holds each event until the stream has acknowledged it. Every event is sent the moment that there is a
 * connection, without waiting for the stream or for earlier events: subscribers receive it directly, so a slow
 * or absent JetStream delays only the timeline.
 */
export class Outbox {
  published = 0;
  dropped = 0;
  readonly #events = new Map<string, ReceivedEvent>();
  readonly #changes = new EventEmitter<{ settled: []; unacknowledged: [] }>();
  #session: OutboxSession | undefined;
  #failures = 0;
  #overflowing = false;

  constructor(private readonly log: Log) {}

  get size(): number {
    return this.#events.size;
  }

  add(event: ReceivedEvent): void {
    this.#events.set(event.id, event);
    if (this.#events.size > OUTBOX_CAPACITY) this.#dropOldest();
    if (this.#session) void this.#send(this.#session, event);
  }

  /** Delivers over one connection, until `signal` says that it has closed. */
  async deliver(connection: NatsConnection, signal: AbortSignal): Promise<void> {
    const session: OutboxSession = { connection, signal, healthy: false };
    this.#session = session;
    this.#failures = 0;
    this.#sendAll(session);
    try {
      for (;;) {
        await this.#keepStream(session);
        await systemClock.sleep(backoff(++this.#failures, { base: 250, max: 30_000 }), signal);
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      if (this.#session === session) this.#session = undefined;
      this.#changes.emit('settled');
    }
  }

  /** Resolves when every event is stored, or when there is no connection to wait on. */
  async flush(signal: AbortSignal): Promise<void> {
    while (this.#session && this.#events.size > 0) await once(this.#changes, 'settled', { signal });
  }

  /** Creates the stream if it is missing, resends the pending events, and returns when an event is not stored. */
  async #keepStream(session: OutboxSession): Promise<void> {
    try {
      if ((await ensureStream(session.connection)) === 'created')
        this.log.info({ stream: STREAM }, 'created the stream');
    } catch (error) {
      session.signal.throwIfAborted();
      this.log.warn(
        { stream: STREAM, error: messageOf(error) },
        'cannot create the stream; subscribers still get events',
      );
      return;
    }
    session.healthy = true;
    const unacknowledged = once(this.#changes, 'unacknowledged', { signal: session.signal });
    this.#sendAll(session);
    await unacknowledged;
  }

  #sendAll(session: OutboxSession): void {
    for (const event of this.#events.values()) void this.#send(session, event);
  }

  async #send(session: OutboxSession, event: ReceivedEvent): Promise<void> {
    try {
      await session.connection.jetstream().publish(subjectOf(event), encodeEvent(event), { msgID: event.id });
    } catch (error) {
      if (!session.healthy || session.signal.aborted || !this.#events.has(event.id)) return;
      session.healthy = false;
      this.log.warn({ stream: STREAM, error: messageOf(error) }, 'the stream did not store an event; will try again');
      this.#changes.emit('unacknowledged');
      return;
    }
    this.#failures = 0;
    this.#overflowing = false;
    if (this.#events.delete(event.id)) this.published++;
    this.#changes.emit('settled');
  }

  #dropOldest(): void {
    const [oldest = ''] = this.#events.keys();
    this.#events.delete(oldest);
    this.dropped++;
    if (!this.#overflowing)
      this.log.warn({ capacity: OUTBOX_CAPACITY }, 'the outbox is full; dropping the oldest events');
    this.#overflowing = true;
  }
}
