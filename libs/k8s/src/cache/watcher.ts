import * as z from 'zod';
import { backoff, jitter } from '../backoff';
import { toApiError } from '../client/api-error';
import { listAll, listPage, selectors, type Selection } from '../client/list';
import { accept, collectionPath } from '../client/resource';
import type { ApiRequest, Transport } from '../client/transport';
import type { Clock } from '../clock';
import { withDeadline } from '../deadline';
import { ignoring, isExpired, isNotFound, messageOf } from '../errors';
import { metadataOnly } from '../kinds';
import type { Log } from '../log';
import type { Kind } from '../object';

/**
 * ```
 *   list ──▶ watch ──ended or broke──▶ verify ──same history──▶ watch
 *    ▲         │                         │
 *    └───410───┴─────────────────────────┘ the server is behind us, or was away
 * ```
 * Any step may go through `wait` first.
 */
type WatcherState =
  | { step: 'list' }
  | { step: 'watch'; version: string }
  | { step: 'verify'; version: string }
  | { step: 'wait'; ms: number; next: WatcherState };

/** Where a watcher puts what it learns. */
export interface Sink<Item> {
  convert(raw: unknown): Item;
  /** Replaces the contents with the result of a list. */
  reset(items: Item[], served: boolean): void;
  put(item: Item): void;
  remove(item: Item): void;
  /** Hears of each request that failed. The contents may be stale from then until `watching`. */
  failed?(error: unknown): void;
  /** The server has accepted a watch. */
  watching?(): void;
}

export interface WatcherOptions {
  selection: Selection;
  optional: boolean;
  clock: Clock;
  log: Log;
}

export const RECONNECT = { base: 800, max: 30_000 };
/** The server is asked to end a watch after 4 to 5 minutes. One that outlasts that by the grace is dead. */
const WATCH = { seconds: 240, spread: 60, grace: 10_000 };
const UNSERVED_RECHECK = 5_000;
/** A watch that ends sooner counts as a failure, or a server that hangs up at once would be called in a loop. */
const HEALTHY_AFTER = 1_000;

const eventSchema = z.discriminatedUnion('type', [
  z.object({
    type: z.enum(['ADDED', 'MODIFIED', 'DELETED', 'BOOKMARK']),
    object: z.looseObject({ metadata: z.looseObject({ resourceVersion: z.string() }) }),
  }),
  z.object({ type: z.literal('ERROR'), object: z.looseObject({ code: z.number().default(500) }) }),
]);

/** The events of one watch request. An ERROR event is thrown. */
export async function* watchEvents(
  transport: Transport,
  kind: Kind,
  selection: Selection,
  options: ApiRequest['query'],
  signal: AbortSignal,
  onOpen?: () => void,
): AsyncGenerator<Exclude<z.infer<typeof eventSchema>, { type: 'ERROR' }>> {
  const path = collectionPath(kind, selection.namespace);
  const query = { watch: true, ...selectors(selection), ...options };
  for await (const line of transport.stream({ method: 'GET', path, query, accept: accept(kind), signal }, onOpen)) {
    const event = eventSchema.safeParse(line).data;
    if (!event) throw transport.unusable('sent something other than a watch event');
    if (event.type === 'ERROR') throw toApiError(event.object.code, event.object, { request: 'A watch' });
    yield event;
  }
}

/** Lists and watches one kind until it is stopped. It never gives up. */
export class Watcher<Item> {
  #failures = 0;

  constructor(
    private readonly transport: Transport,
    private readonly kind: Kind,
    private readonly sink: Sink<Item>,
    private readonly options: WatcherOptions,
  ) {}

  async run(signal: AbortSignal): Promise<void> {
    let state: WatcherState = { step: 'list' };
    while (!signal.aborted) {
      try {
        state = await this.#take(state, signal);
      } catch (error) {
        // A failure leads to a new list, because etcd may have been restored meanwhile and have reached our version
        // again.
        if (!signal.aborted) state = this.#afterFailure(error, { step: 'list' });
      }
    }
  }

  async #take(state: WatcherState, signal: AbortSignal): Promise<WatcherState> {
    switch (state.step) {
      case 'list':
        return this.#list(signal);
      case 'watch':
        return this.#watch(state.version, signal);
      case 'verify':
        return this.#verify(state.version, signal);
      case 'wait':
        await this.options.clock.sleep(state.ms, signal);
        return state.next;
    }
  }

  async #list(signal: AbortSignal): Promise<WatcherState> {
    const { selection, optional } = this.options;
    try {
      const convert = (raw: unknown): Item => this.sink.convert(raw);
      const { items, version } = await listAll(this.transport, this.kind, { ...selection, signal }, convert);
      this.sink.reset(items, true);
      return { step: 'watch', version };
    } catch (error) {
      if (!optional || !isNotFound(error)) throw error;
      this.sink.reset([], false);
      this.#failures = 0;
      return { step: 'wait', ms: UNSERVED_RECHECK, next: { step: 'list' } };
    }
  }

  async #watch(from: string, stop: AbortSignal): Promise<WatcherState> {
    const { clock, selection } = this.options;
    const seconds = WATCH.seconds + Math.floor(Math.random() * WATCH.spread);
    const error = (): Error => this.transport.unusable('kept a watch open past its end: the connection is dead');
    const started = clock.monotonic();
    let version = from;
    let failure: unknown;
    try {
      await withDeadline({ clock, after: seconds * 1000 + WATCH.grace, signal: stop, error }, async (signal) => {
        const query = { resourceVersion: from, allowWatchBookmarks: true, timeoutSeconds: seconds };
        const events = watchEvents(this.transport, this.kind, selection, query, signal, () => this.sink.watching?.());
        for await (const { type, object } of events) {
          if (type === 'DELETED') this.sink.remove(this.sink.convert(object));
          else if (type !== 'BOOKMARK') this.sink.put(this.sink.convert(object));
          version = object.metadata.resourceVersion;
        }
      });
    } catch (caught) {
      stop.throwIfAborted();
      failure = caught;
    }
    const healthy = clock.monotonic() - started >= HEALTHY_AFTER;
    if (healthy) this.#failures = 0;
    const next: WatcherState = isExpired(failure) ? { step: 'list' } : { step: 'verify', version };
    if (failure !== undefined && !isExpired(failure)) return this.#afterFailure(failure, next);
    return healthy ? next : this.#afterPause(next);
  }

  /**
   * Checks that the server is not behind our version, as it is after etcd is restored. A watch from a future version
   * would stay silent, not fail.
   */
  async #verify(version: string, signal: AbortSignal): Promise<WatcherState> {
    const { namespace, fieldSelector } = this.options.selection;
    // Without the label selector the server can stop at the first object.
    const query = { namespace, fieldSelector, limit: 1, signal };
    const page = await listPage(this.transport, metadataOnly(this.kind), query).catch(ignoring(isNotFound));
    if (page && !isBefore(page.metadata.resourceVersion, version)) return { step: 'watch', version };
    if (page) this.options.log.warn({ kind: this.kind.kind }, 'The API server went back in time; listing again');
    return { step: 'list' };
  }

  #afterFailure(error: unknown, next: WatcherState): WatcherState {
    this.sink.failed?.(error);
    if (isNotFound(error)) error = `${this.kind.kind} is not served at ${this.kind.apiVersion}. Install its CRD.`;
    this.options.log.warn({ kind: this.kind.kind, error: messageOf(error) }, 'Cannot watch; trying again');
    return this.#afterPause(next);
  }

  #afterPause(next: WatcherState): WatcherState {
    return { step: 'wait', ms: jitter(backoff(++this.#failures, RECONNECT)), next };
  }
}

/** Versions are etcd's revisions. Those of an aggregated API may be anything, and then have no order. */
function isBefore(a: string, b: string): boolean {
  return /^\d+$/.test(a) && /^\d+$/.test(b) && BigInt(a) < BigInt(b);
}
