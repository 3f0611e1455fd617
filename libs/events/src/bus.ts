import { randomUUID } from 'node:crypto';
import { backoff, messageOf, systemClock, type EventRecorder, type Log } from '@belay/k8s';
import type { Msg, NatsConnection } from 'nats';
import type { NatsCredentials } from './credentials';
import { dial, type NatsTarget } from './dial';
import { eventIn, recentIds, type BelayEvent, type EventType, type ReceivedEvent } from './event';
import { toKubernetesEvent } from './kubernetes-event';
import { parseNatsUrl } from './nats-url';
import { Outbox } from './outbox';
import { subjectsOfType } from './subject';

const LONGEST_MESSAGE = 4096;
const FLUSH_TIMEOUT = 3000;

export interface EventBusOptions {
  /** Without a URL, events only become Kubernetes Events, and subscribers receive nothing. */
  url?: string;
  credentials?: NatsCredentials;
  /** Another bus with the same URL, whose connections this one uses. Close that one last. */
  through?: EventBus;
  /** The CloudEvents source: who publishes. */
  source: string;
  recorder?: Pick<EventRecorder, 'record' | 'flush'>;
  log: Log;
}

/**
 * Publishes events to NATS and as Kubernetes Events. Nothing waits for NATS: the bus connects in the background and
 * reconnects for ever. A subscriber can miss an event, so a controller that waits for one must also requeue.
 */
export class EventBus {
  readonly #options: EventBusOptions;
  readonly #log: Log;
  readonly #outbox: Outbox;
  readonly #handlers = new Map<EventType, Set<(event: ReceivedEvent) => void>>();
  readonly #connectionHandlers: ((connection: NatsConnection) => void)[] = [];
  readonly #totals = new Map<EventType, number>();
  readonly #received = recentIds();
  readonly #closing = new AbortController();
  readonly #running: Promise<void> | undefined;
  #connection: NatsConnection | undefined;

  constructor(options: EventBusOptions) {
    this.#options = options;
    this.#log = options.log;
    this.#outbox = new Outbox(this.#log);
    const { url, credentials, through } = options;
    if (through) through.onConnection((connection) => void this.#serve(connection));
    else if (url) this.#running = this.#stayConnected({ ...parseNatsUrl(url), credentials });
  }

  get connected(): boolean {
    return this.#connection?.isClosed() === false;
  }

  /** Events that the stream has stored, that were dropped from a full outbox, and that are in the outbox now. */
  get counts(): { published: number; dropped: number; pending: number } {
    return { published: this.#outbox.published, dropped: this.#outbox.dropped, pending: this.#outbox.size };
  }

  /** How many events of a type this bus was given, wherever they went. */
  countOf(type: EventType): number {
    return this.#totals.get(type) ?? 0;
  }

  /** Never blocks and never throws. If the Kubernetes Event cannot be written, the error goes to `log`. */
  publish(event: BelayEvent, log?: Log): void {
    this.#totals.set(event.type, this.countOf(event.type) + 1);
    const complete: ReceivedEvent = {
      ...event,
      message:
        event.message.length > LONGEST_MESSAGE ? `${event.message.slice(0, LONGEST_MESSAGE - 1)}…` : event.message,
      id: randomUUID(),
      time: new Date().toISOString(),
      source: this.#options.source,
    };
    if (this.#options.url) this.#outbox.add(complete);
    this.#options.recorder?.record({ ...toKubernetesEvent(complete), log });
  }

  /** Every connected replica receives each event, including those that it published. */
  subscribe(types: EventType[], handler: (event: ReceivedEvent) => void): void {
    for (const type of types) {
      if (!this.#handlers.has(type) && this.#connection && this.connected) this.#listen(this.#connection, type);
      this.#handlers.set(type, (this.#handlers.get(type) ?? new Set()).add(handler));
    }
  }

  /** For a `DurableConsumer`: called with each connection, and at once with one that is open. */
  onConnection(handler: (connection: NatsConnection) => void): void {
    this.#connectionHandlers.push(handler);
    if (this.#connection && this.connected) handler(this.#connection);
  }

  /** Gives events that are on their way a few seconds to arrive. */
  async close(): Promise<void> {
    const deadline = AbortSignal.timeout(FLUSH_TIMEOUT);
    await Promise.allSettled([this.#outbox.flush(deadline), this.#options.recorder?.flush(deadline)]);
    this.#closing.abort();
    await this.#running;
    if (this.#outbox.size > 0) this.#log.warn({ events: this.#outbox.size }, 'some events did not reach the stream');
  }

  async #stayConnected(address: NatsTarget): Promise<void> {
    const { signal } = this.#closing;
    const { servers } = address;
    let reported: string | undefined;
    for (let failures = 1; !signal.aborted; failures++) {
      let cause: unknown;
      try {
        const connection = await dial(address, this.#options.source, signal);
        this.#log.info({ servers }, 'connected to NATS');
        reported = undefined;
        failures = 1;
        cause = (await this.#serve(connection)) ?? 'the connection closed';
      } catch (error) {
        cause = error;
      }
      if (!signal.aborted && messageOf(cause) !== reported) {
        reported = messageOf(cause);
        this.#log.warn(
          { servers, error: reported },
          'NATS is unreachable; work goes on, more slowly, until it is back',
        );
      }
      await systemClock.sleep(backoff(failures, { base: 100, max: 2000 }), signal).catch(() => undefined);
    }
  }

  /** Returns when the connection has closed, with the cause if there is one. */
  async #serve(connection: NatsConnection): Promise<Error | void> {
    const closed = new AbortController();
    this.#connection = connection;
    for (const type of this.#handlers.keys()) this.#listen(connection, type);
    for (const handler of this.#connectionHandlers) handler(connection);
    const delivering = this.#outbox.deliver(connection, closed.signal);
    const cause = await connection.closed();
    closed.abort();
    await delivering;
    return cause;
  }

  #listen(connection: NatsConnection, type: EventType): void {
    connection.subscribe(subjectsOfType(type), {
      callback: (error, message) => {
        if (error) this.#log.warn({ type, error: error.message }, 'cannot subscribe to events');
        else this.#receive(type, message);
      },
    });
  }

  #receive(type: EventType, message: Msg): void {
    const event = eventIn(message, this.#log, [type]);
    if (!event || this.#received.has(event.id)) return;
    this.#received.set(event.id, true);
    for (const handler of this.#handlers.get(type) ?? []) {
      // An exception in the client's read loop would leave the connection open but no longer reading.
      try {
        handler(event);
      } catch (error) {
        this.#log.error({ error: messageOf(error) }, 'an event handler failed');
      }
    }
  }
}
