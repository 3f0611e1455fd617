import { backoff, formatKey, messageOf, systemClock, type Clock, type Log } from '@belay/k8s';
import type { JsMsg } from 'nats';
import { eventIn, recentIds, type EventType, type ReceivedEvent } from './event';
import { subjectsOfType } from './subject';

export const DELIVERY_RESULTS = ['handled', 'failed', 'abandoned', 'malformed'] as const;
export type DeliveryResult = (typeof DELIVERY_RESULTS)[number];

export interface DeliveryOptions {
  types: readonly EventType[];
  /** The event is acknowledged when this resolves, and comes again if it throws. Attempts count from 1. */
  handle: (event: ReceivedEvent, attempt: number) => void | Promise<void>;
  /** Deliveries of one event before it is abandoned, those that ended in a crash included. Default 20. */
  attempts?: number;
  /** The wait after a first failure, and the most that it doubles to. Default 1 s and 5 min. */
  retry?: { base: number; max: number };
  onResult?: (result: DeliveryResult) => void;
  log: Log;
  clock?: Clock;
}

/** The log fields of an event. They match those of a reconcile, with the event's id as `reconcileId`. */
export function logFieldsOfEvent({ id, object, release }: ReceivedEvent): object {
  const isRelease = object.kind === 'Release' || object.kind === 'HelmRelease';
  return {
    id,
    reconcileId: id,
    release: isRelease ? formatKey(object) : undefined,
    storage: release && formatKey(release),
  };
}

/** Runs the handler on each message of a consumer, and tells the server what came of it. */
export class Deliveries {
  readonly #prefixes: string[];
  readonly #handling = new Map<string, Promise<void>>();
  readonly #handled = recentIds();

  constructor(private readonly options: DeliveryOptions) {
    this.#prefixes = options.types.map((type) => subjectsOfType(type).slice(0, -1));
  }

  /** Never rejects. */
  async take(message: JsMsg, ackWait: number): Promise<void> {
    const { types, attempts = 20, retry = { base: 1000, max: 300_000 }, onResult, log } = this.options;
    // Events are filtered by subject before decoding, so that a type which only a newer Belay knows is not called
    // malformed.
    if (!this.#prefixes.some((prefix) => message.subject.startsWith(prefix))) return reply(() => message.ack());

    const event = eventIn(message, log, types);
    if (!event) {
      onResult?.('malformed');
      return reply(() => message.term());
    }

    if (this.#handled.has(event.id)) return reply(() => message.ack());
    const attempt = message.info.deliveryCount;
    const finished = new AbortController();
    void this.#keepAlive(message, ackWait, finished.signal);
    try {
      // A handler that crashes its process never reports a failure, so the attempts are also checked before it runs.
      if (attempt > attempts) throw new Error('no replica finished its last attempt');
      await this.#handleOnce(event, attempt);
      reply(() => message.ack());
      onResult?.('handled');
    } catch (error) {
      const fields = { ...logFieldsOfEvent(event), subject: message.subject, attempt, error: messageOf(error) };
      if (attempt < attempts) {
        const retryInMs = backoff(attempt, retry);
        log.warn({ ...fields, retryInMs }, 'handling an event failed; it will come again');
        reply(() => message.nak(retryInMs));
      } else {
        log.error(fields, 'gave up on an event');
        reply(() => message.term());
      }
      onResult?.(attempt < attempts ? 'failed' : 'abandoned');
    } finally {
      finished.abort();
    }
  }

  /** After a lost connection, an event can come again while its handler still runs. */
  #handleOnce(event: ReceivedEvent, attempt: number): Promise<void> {
    const run = async (): Promise<void> => {
      await this.options.handle(event, attempt);
      this.#handled.set(event.id, true);
    };
    const handling = this.#handling.get(event.id) ?? run().finally(() => this.#handling.delete(event.id));
    this.#handling.set(event.id, handling);
    return handling;
  }

  async #keepAlive(message: JsMsg, ackWait: number, finished: AbortSignal): Promise<void> {
    const { clock = systemClock } = this.options;
    for (;;) {
      await clock.sleep(ackWait / 3, finished).catch(() => undefined);
      if (finished.aborted) return;
      reply(() => message.working());
    }
  }
}

/**
 * Replies only on the connection that delivered the message. After NATS has lost its store, the same reply on a new
 * connection would acknowledge another event.
 */
function reply(send: () => void): void {
  try {
    send();
  } catch {
    // That connection has closed, so the server delivers the event again.
  }
}
