import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import type { Client } from '../client/client';
import type { Selection } from '../client/list';
import { decodeOrThrow } from '../client/resource';
import { systemClock, type Clock } from '../clock';
import { messageOf } from '../errors';
import { silentLog, type Log } from '../log';
import { formatKey, type Key, type Kind, type KubeObject } from '../object';
import { Watcher, type Sink } from './watcher';

export interface CacheOptions<T> extends Selection {
  log?: Log;
  clock?: Clock;
  /** Drops what need not be held in memory. It must keep the name, namespace, UID and version. */
  trim?: (object: T) => T;
  /** The kind's CRD may come and go: while it is not served, the cache is synced and empty. */
  optional?: boolean;
}

export type Change<T> =
  { type: 'added'; object: T } | { type: 'updated'; object: T; previous: T } | { type: 'deleted'; object: T };

interface CacheIndex<T> {
  keysOf: (object: T) => string[];
  members: Map<string, Map<string, T>>;
  /** The index keys of each object, so that its removal does not depend on `keysOf` giving the same answer again. */
  keysByObject: Map<string, string[]>;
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
 * may be needed but justifies a write only if it has just caught up, or if no later change could make that write
 * wrong. Its objects are shared: do not edit them.
 */
export class Cache<T extends KubeObject> {
  /** Resolves once the first list is in, and its listeners have run. */
  readonly synced: Promise<void>;
  readonly #kind: Kind<T>;
  readonly #objects = new Map<string, T>();
  readonly #indexes: CacheIndex<T>[] = [];
  readonly #listeners = new Set<(change: Change<T>) => void>();
  readonly #receivers = new Set<(object: T) => void>();
  readonly #clock: Clock;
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
    this.#clock = clock;
    const sink: Sink<Received<T>> = {
      convert: (raw) => this.#decode(raw),
      reset: (items, served) => this.#reset(items, served),
      put: (received) => {
        this.#commit([[received.key, this.#lastReadable(received)]]);
        if (received.object) for (const receive of this.#receivers) receive(received.object);
      },
      remove: ({ key, object }) => this.#remove(key, object),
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
    return this.#objects.get(this.#kind.namespaced ? formatKey(key) : key.name);
  }

  /**
   * Takes the result of our own write ahead of the watch, so that nobody sets out to make it again. Only on top of
   * the version that it replaced: it can then skip nobody else's write. The watch has the last word.
   */
  advance(kind: Kind, replaced: string, object: KubeObject): void {
    if (kind !== this.#kind || object.metadata.resourceVersion === replaced) return;
    if (this.cached(object.metadata)?.metadata.resourceVersion !== replaced) return;
    this.#commit([[formatKey(object.metadata), this.#trim(object as T)]]);
  }

  /**
   * Makes a write, and says whether the watch delivers it within `timeout` after that. A watch is in order, so the cache
   * is then as fresh as a list that began at the call. `write` returns the version that it made, if it made one.
   */
  async catchUp(write: () => Promise<KubeObject | undefined>, timeout: number): Promise<boolean> {
    const versionOf = ({ metadata }: KubeObject): string => `${metadata.uid} ${metadata.resourceVersion}`;
    const received = new Set<string>();
    let check = (): void => {};
    // The watch may be quicker than the write's own reply.
    const receive = (object: T): void => {
      received.add(versionOf(object));
      check();
    };
    let cancel: (() => void) | undefined;
    this.#receivers.add(receive);
    try {
      const written = await write();
      if (!written) return false;
      return await new Promise((resolve) => {
        cancel = this.#clock.timer(timeout, () => resolve(false));
        check = () => void (received.has(versionOf(written)) && resolve(true));
        check();
      });
    } finally {
      cancel?.();
      this.#receivers.delete(receive);
    }
  }

  all(): T[] {
    return [...this.#objects.values()];
  }

  /** Returns a look-up of the objects for which `keysOf` gives a key. It is current before any listener runs. */
  index(keysOf: (object: T) => string[]): (key: string) => T[] {
    const index: CacheIndex<T> = { keysOf, members: new Map(), keysByObject: new Map() };
    for (const [key, object] of this.#objects) this.#reindex(index, key, object);
    this.#indexes.push(index);
    return (key) => [...(index.members.get(key)?.values() ?? [])];
  }

  /**
   * Calls the listener for each later change. The first list arrives as `added`, a later list as its differences, and a
   * new UID under an old name as `deleted` and then `added`. Returns a function that removes the listener.
   */
  onChange(listener: (change: Change<T>) => void): () => void {
    const subscription = (change: Change<T>): void => listener(change);
    this.#listeners.add(subscription);
    return () => void this.#listeners.delete(subscription);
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
    const previous = this.#objects.get(key);
    return object ?? (previous?.metadata.uid === uid ? previous : undefined);
  }

  #reset(items: Received<T>[], served: boolean): void {
    const updates = new Map<string, T | undefined>();
    for (const key of this.#objects.keys()) updates.set(key, undefined);
    for (const received of items) updates.set(received.key, this.#lastReadable(received));
    this.#isServed = served;
    this.#isSynced = true;
    this.#commit(updates);
    this.#markSynced();
  }

  /** Stores every update, undefined being a removal, and only then tells the listeners. */
  #commit(updates: Iterable<readonly [key: string, object: T | undefined]>): void {
    const changes: Change<T>[] = [];
    for (const [key, object] of updates) {
      const found = changesBetween(this.#objects.get(key), object);
      if (found.length === 0) continue;
      changes.push(...found);
      this.#set(key, object);
    }
    this.#notify(changes);
  }

  /** Removes an object whose final state, if known, is what the listeners get. */
  #remove(key: string, final: T | undefined): void {
    const previous = this.#objects.get(key);
    if (!previous) return;
    this.#set(key, undefined);
    this.#notify([{ type: 'deleted', object: final?.metadata.uid === previous.metadata.uid ? final : previous }]);
  }

  #set(key: string, object: T | undefined): void {
    if (object) this.#objects.set(key, object);
    else this.#objects.delete(key);
    for (const index of this.#indexes) this.#reindex(index, key, object);
  }

  #notify(changes: Change<T>[]): void {
    for (const change of changes) {
      for (const listener of this.#listeners) this.#guard('A listener', change.object, () => listener(change));
    }
  }

  #reindex({ keysOf, members, keysByObject }: CacheIndex<T>, key: string, object: T | undefined): void {
    for (const old of keysByObject.get(key) ?? []) {
      members.get(old)?.delete(key);
      if (members.get(old)?.size === 0) members.delete(old);
    }
    keysByObject.delete(key);
    if (!object) return;
    this.#guard('An index', object, () => {
      const names = keysOf(object);
      keysByObject.set(key, names);
      for (const name of names) members.set(name, (members.get(name) ?? new Map<string, T>()).set(key, object));
    });
  }

  #guard(what: string, object: T, work: () => void): void {
    try {
      work();
    } catch (error) {
      this.#log.error(
        { kind: this.#kind.kind, key: formatKey(object.metadata), error: messageOf(error) },
        `${what} failed`,
      );
    }
  }
}

function changesBetween<T extends KubeObject>(previous: T | undefined, object: T | undefined): Change<T>[] {
  if (previous && object && previous.metadata.uid === object.metadata.uid) {
    // After etcd is restored from a backup, a resourceVersion can be used again for other content.
    const same =
      previous.metadata.resourceVersion === object.metadata.resourceVersion && isDeepStrictEqual(previous, object);
    return same ? [] : [{ type: 'updated', object, previous }];
  }
  const changes: Change<T>[] = [];
  if (previous) changes.push({ type: 'deleted', object: previous });
  if (object) changes.push({ type: 'added', object });
  return changes;
}

/** Where facts come from. Whatever a stale cache could make wrong is decided on a live read. */
export type ReadFrom = 'cached' | 'live';
