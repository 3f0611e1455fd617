import { Cache, metadataOnly, onlyVersion, type Client, type Connection, type Key, type Kind } from '@belay/k8s';

interface SharedWatch {
  stop: AbortController;
  /** By the name of the object, so that an event costs the same however many objects are waited for. */
  listeners: Map<string, Set<() => void>>;
}

/**
 * Tells when objects change. All the waits of one identity for one kind in one namespace share a watch, which lasts as
 * long as they do. It holds only names and versions, so whoever is told reads the object live.
 */
export class ObjectWatches {
  readonly #watches = new WeakMap<Connection, Map<string, SharedWatch>>();

  /** Calls back whenever the object changes. Returns the function that stops that. */
  subscribe(client: Client, kind: Kind, { namespace, name }: Key, listener: () => void): () => void {
    const watches = this.#watches.get(client.connection) ?? new Map<string, SharedWatch>();
    this.#watches.set(client.connection, watches);
    const key = JSON.stringify([client.transport.options.impersonate, kind.apiVersion, kind.plural, namespace]);
    const watch = watches.get(key) ?? start(client, kind, namespace);
    watches.set(key, watch);
    const own = (): void => listener();
    const listeners = (watch.listeners.get(name) ?? new Set()).add(own);
    watch.listeners.set(name, listeners);
    return () => {
      if (listeners.delete(own) && listeners.size === 0) watch.listeners.delete(name);
      if (watch.listeners.size > 0) return;
      watch.stop.abort();
      watches.delete(key);
    };
  }
}

function start(client: Client, kind: Kind, namespace: string | undefined): SharedWatch {
  const cache = new Cache(client, metadataOnly(kind), { namespace, trim: onlyVersion });
  const listeners: SharedWatch['listeners'] = new Map();
  cache.onChange(({ object }) => listeners.get(object.metadata.name)?.forEach((listener) => listener()));
  const stop = new AbortController();
  void cache.run(stop.signal);
  return { stop, listeners };
}
