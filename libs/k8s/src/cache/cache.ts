import * as z from 'zod';
import type { Client } from '../client/client';
import type { Selection } from '../client/list';
import { decodeOrThrow } from '../client/resource';
import { systemClock, type Clock } from '../clock';
import { messageOf } from '../errors';
import { silentLog, type Log } from '../log';
import { formatKey, type Key, type Kind, type KubeObject } from '../object';
import { Store, type Change } from './store';
import { Watcher, type Sink } from './watcher';

export interface CacheOptions<T> extends Selection {
  log?: Log;
  clock?: Clock;
  /** Drops what need not be held in memory. It must keep the name, namespace, UID and version. */
  trim?: (object: T) => T;
  /** The kind's CRD may come and go: while it is not served, the cache is synced and empty. */
  optional?: boolean;
}

/** An object that the server sent. `object` is absent if its schema refused it. */
interface Received<T> {
  key: string;
  uid?: string;
  object?: T;
}

const identitySchema = z.object({
  metadata: z.object({ name: z.string(), namespace: z.string().optional(), uid: z.string().optional() }),
});

/**
 * A copy of the objects of one kind, kept by list and watch. It may be stale by any amount, so it can show that work
 * may be needed but must never justify a write. Its objects are shared: do not edit them.
 */
export class Cache<T extends KubeObject> {
  /** Resolves once the first list is in, and its listeners have run. */
  readonly synced: Promise<void>;
  readonly #kind: Kind<T>;
  readonly #store: Store<T>;
  readonly #watcher: Watcher<Received<T>>;
  readonly #trim: (object: T) => T;
  readonly #log: Log;
  #markSynced = (): void => {};
  #isSynced = false;
  #isServed = false;

  constructor(client: Client, kind: Kind<T>, options: CacheOptions<T> = {}) {
    const { log = silentLog, clock = systemClock, trim = (object) => object, optional = false, ...selection } = options;
    this.synced = new Promise((resolve) => (this.#markSynced = resolve));
    this.#kind = kind;
    this.#trim = trim;
    this.#log = log;
    this.#store = new Store(kind.kind, log);
    const sink: Sink<Received<T>> = {
      convert: (raw) => this.#decode(raw),
      reset: (items, served) => this.#reset(items, served),
      put: (received) => this.#store.commit([[received.key, this.#lastReadable(received)]]),
      remove: ({ key, object }) => this.#store.remove(key, object),
    };
    this.#watcher = new Watcher(client.transport, kind, sink, { selection, optional, clock, log });
  }

  /** Resolves when the signal aborts, and never rejects. */
  run(signal: AbortSignal): Promise<void> {
    return this.#watcher.run(signal);
  }

  get isSynced(): boolean {
    return this.#isSynced;
  }

  /** Whether the last list found the kind served. Tells an optional kind with no CRD from one with no objects. */
  get isServed(): boolean {
    return this.#isServed;
  }

  cached(key: Key): T | undefined {
    return this.#store.objects.get(this.#kind.namespaced ? formatKey(key) : key.name);
  }

  /**
   * Takes the result of our own write ahead of the watch, so that nobody sets out to make it again. Only on top of
   * the version that it replaced: it can then skip nobody else's write. The watch has the last word.
   */
  advance(kind: Kind, replaced: string, object: KubeObject): void {
    if (kind !== this.#kind || object.metadata.resourceVersion === replaced) return;
    if (this.cached(object.metadata)?.metadata.resourceVersion !== replaced) return;
    this.#store.commit([[formatKey(object.metadata), this.#trim(object as T)]]);
  }

  all(): T[] {
    return [...this.#store.objects.values()];
  }

  /** Returns a look-up of the objects for which `keysOf` gives a key. It is current before any listener runs. */
  index(keysOf: (object: T) => string[]): (key: string) => T[] {
    return this.#store.index(keysOf);
  }

  /**
   * Calls the listener for each later change. The first list arrives as `added`, a later list as its differences, and a
   * new UID under an old name as `deleted` and then `added`. Returns a function that removes the listener.
   */
  onChange(listener: (change: Change<T>) => void): () => void {
    return this.#store.onChange(listener);
  }

  #decode(raw: unknown): Received<T> {
    try {
      const object = this.#trim(decodeOrThrow(this.#kind, raw));
      return { key: formatKey(object.metadata), object };
    } catch (error) {
      const metadata = identitySchema.safeParse(raw).data?.metadata ?? { name: '' };
      const key = formatKey(metadata);
      this.#log.warn({ kind: this.#kind.kind, key, error: messageOf(error) }, 'Skipping an object that cannot be read');
      return { key, uid: metadata.uid };
    }
  }

  /** An object that can no longer be read still exists, so its last readable version stays in the cache. */
  #lastReadable({ key, uid, object }: Received<T>): T | undefined {
    const previous = this.#store.objects.get(key);
    return object ?? (previous?.metadata.uid === uid ? previous : undefined);
  }

  #reset(items: Received<T>[], served: boolean): void {
    const updates = new Map<string, T | undefined>();
    for (const key of this.#store.objects.keys()) updates.set(key, undefined);
    for (const received of items) updates.set(received.key, this.#lastReadable(received));
    this.#isServed = served;
    this.#isSynced = true;
    this.#store.commit(updates);
    this.#markSynced();
  }
}

/** Where facts come from. A cache only says that there may be work; whatever is acted on is read live. */
export type ReadFrom = 'cached' | 'live';
