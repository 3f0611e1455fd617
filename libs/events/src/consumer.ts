import { abortable, backoff, messageOf, onAbort, systemClock, type Clock, type Log } from '@belay/k8s';
import {
  AckPolicy,
  DeliverPolicy,
  millis,
  nanos,
  NatsError,
  type Consumer,
  type ConsumerInfo,
  type NatsConnection,
} from 'nats';
import type { EventBus } from './bus';
import { Deliveries, type DeliveryOptions } from './deliveries';
import { ensureStream, STREAM } from './stream';
import { ALL_SUBJECTS } from './subject';

const CONSUMER_NOT_FOUND = 10014;
const PULL_TIMEOUT = 5000;
const FLUSH_TIMEOUT = 3000;

export interface DurableConsumerOptions extends DeliveryOptions {
  /** Its name in JetStream. Each event goes to one of the replicas that give the same. */
  durable: string;
  /** Events that one replica handles at once. Default 8. */
  concurrency?: number;
  /** How long a replica may be silent before its events go to another. Default 30 s. Set when the consumer is made. */
  ackWait?: number;
}

/**
 * Takes stored events from a JetStream consumer that outlives the process, so each is handled at least once.
 * It uses the bus's connection, and like the bus it waits for NATS for ever.
 */
export class DurableConsumer {
  readonly #log: Log;
  readonly #clock: Clock;
  readonly #deliveries: Deliveries;
  readonly #running = new Set<Promise<void>>();
  readonly #stopping = new AbortController();
  #connection: NatsConnection | undefined;
  #pulling: Promise<void> | undefined;
  #backlog = 0;

  constructor(private readonly options: DurableConsumerOptions) {
    const { durable, concurrency = 1, attempts = 1 } = options;
    if (!/^[\w-]+$/.test(durable))
      throw new Error(`The consumer "${durable}" needs a name of letters, digits and "-".`);
    if (![concurrency, attempts].every((count) => Number.isInteger(count) && count >= 1))
      throw new Error(`The concurrency and attempts of the consumer ${durable} must be whole numbers from 1.`);
    this.#log = options.log;
    this.#clock = options.clock ?? systemClock;
    this.#deliveries = new Deliveries(options);
  }

  /** Stored events that no replica had been given yet, as of this replica's last pull. */
  get backlog(): number {
    return this.#backlog;
  }

  start(bus: Pick<EventBus, 'onConnection'>): void {
    bus.onConnection((connection) => {
      this.#connection = connection;
      this.#pulling = this.#serve(connection);
    });
  }

  /** Takes no more events, and resolves when those that it has are handled and acknowledged. */
  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#pulling;
    await Promise.all(this.#running);
    if (this.#connection?.isClosed() !== false) return;
    await abortable(this.#connection.flush(), AbortSignal.timeout(FLUSH_TIMEOUT)).catch(() => undefined);
  }

  /** Returns when the connection has closed, or this consumer is stopping. */
  async #serve(connection: NatsConnection): Promise<void> {
    const ended = new AbortController();
    const { signal } = ended;
    const stopListening = onAbort(this.#stopping.signal, () => ended.abort());
    void connection.closed().then(() => ended.abort());
    let failures = 0;
    let reported: string | undefined;
    while (!signal.aborted) {
      try {
        // The consumer is checked again after every empty pull, because a deleted stream also gives an empty pull.
        const { consumer, ackWait } = await abortable(this.#ensure(connection), signal);
        let isFlowing = true;
        while (isFlowing) {
          isFlowing = await this.#pull(consumer, ackWait, signal);
          [failures, reported] = [0, undefined];
        }
      } catch (error) {
        if (signal.aborted) break;
        if (messageOf(error) !== reported) {
          reported = messageOf(error);
          this.#log.warn({ stream: STREAM, error: reported }, 'cannot consume events; will try again');
        }
        await this.#clock.sleep(backoff(++failures, { base: 250, max: 10_000 }), signal).catch(() => undefined);
      }
    }
    stopListening();
  }

  /** A consumer that exists is left as it is: its settings may be an operator's. Replicas that race make the same one. */
  async #ensure(connection: NatsConnection): Promise<{ consumer: Consumer; ackWait: number }> {
    const { durable, ackWait = 30_000 } = this.options;
    await ensureStream(connection);
    const { consumers } = await connection.jetstreamManager({ checkAPI: false });
    let info: ConsumerInfo;
    try {
      info = await consumers.info(STREAM, durable);
    } catch (error) {
      if (!(error instanceof NatsError && error.api_error?.err_code === CONSUMER_NOT_FOUND)) throw error;
      info = await consumers.add(STREAM, {
        durable_name: durable,
        // NATS 2.9 takes only one filter. With every subject, an app can also change its types and keep its place.
        filter_subject: ALL_SUBJECTS,
        // After a wipe, publishers may be back before this consumer is.
        deliver_policy: DeliverPolicy.All,
        ack_policy: AckPolicy.Explicit,
        ack_wait: nanos(ackWait),
        // With a limit, events that wait for a retry would hold up all others.
        max_ack_pending: -1,
      });
      this.#log.info({ stream: STREAM, durable }, 'created the consumer');
    }
    this.#backlog = info.num_pending;
    return {
      consumer: await connection.jetstream().consumers.get(STREAM, durable),
      ackWait: millis(info.config.ack_wait ?? nanos(ackWait)),
    };
  }

  /** Asks for no more than can start at once, which leaves the rest to other replicas. Returns whether any came. */
  async #pull(consumer: Consumer, ackWait: number, signal: AbortSignal): Promise<boolean> {
    const { concurrency = 8 } = this.options;
    while (this.#running.size >= concurrency) await abortable(Promise.race(this.#running), signal);
    signal.throwIfAborted();
    const batch = await consumer.fetch({ max_messages: concurrency - this.#running.size, expires: PULL_TIMEOUT });
    const stopListening = onAbort(signal, () => batch.stop());
    try {
      for await (const message of batch) {
        this.#backlog = message.info.pending;
        const running = this.#deliveries.take(message, ackWait).finally(() => this.#running.delete(running));
        this.#running.add(running);
      }
    } finally {
      stopListening();
    }
    return batch.getReceived() > 0;
  }
}
