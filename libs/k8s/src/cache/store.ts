import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../errors';
import type { Log } from '../log';
import { formatKey, type KubeObject } from '../object';

export type Change<T> =
  { type: 'added'; object: T } | { type: 'updated'; object: T; previous: T } | { type: 'deleted'; object: T };

interface CacheIndex<T> {
  keysOf: (object: T) => string[];
  members: Map<string, Map<string, T>>;
  /** The index keys of each object, so that its removal does not depend on `keysOf` giving the same answer again. */
  keysByObject: Map<string, string[]>;
}

/** Objects by key, their indexes, and the listeners to changes. */
export class Store<T extends KubeObject> {
  readonly objects = new Map<string, T>();
  readonly #indexes: CacheIndex<T>[] = [];
  readonly #listeners = new Set<(change: Change<T>) => void>();
  readonly #log: Log;
  readonly #kind: string;

  constructor(kind: string, log: Log) {
    this.#kind = kind;
    this.#log = log;
  }

  /** Stores every update, undefined being a removal, and only then tells the listeners. */
  commit(updates: Iterable<readonly [key: string, object: T | undefined]>): void {
    const changes: Change<T>[] = [];
    for (const [key, object] of updates) {
      const found = changesBetween(this.objects.get(key), object);
      if (found.length === 0) continue;
      changes.push(...found);
      this.#set(key, object);
    }
    this.#notify(changes);
  }

  /** Removes an object whose final state, if known, is what the listeners get. */
  remove(key: string, final: T | undefined): void {
    const previous = this.objects.get(key);
    if (!previous) return;
    this.#set(key, undefined);
    this.#notify([{ type: 'deleted', object: final?.metadata.uid === previous.metadata.uid ? final : previous }]);
  }

  index(keysOf: (object: T) => string[]): (key: string) => T[] {
    const index: CacheIndex<T> = { keysOf, members: new Map(), keysByObject: new Map() };
    for (const [key, object] of this.objects) this.#reindex(index, key, object);
    this.#indexes.push(index);
    return (key) => [...(index.members.get(key)?.values() ?? [])];
  }

  onChange(listener: (change: Change<T>) => void): () => void {
    const subscription = (change: Change<T>): void => listener(change);
    this.#listeners.add(subscription);
    return () => void this.#listeners.delete(subscription);
  }

  #set(key: string, object: T | undefined): void {
    if (object) this.objects.set(key, object);
    else this.objects.delete(key);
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
      this.#log.error({ kind: this.#kind, key: formatKey(object.metadata), error: messageOf(error) }, `${what} failed`);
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
