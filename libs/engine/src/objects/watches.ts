import {
  Cache,
  metadataOnly,
  withMetadata,
  type Client,
  type Connection,
  type Key,
  type Kind,
  type KubeObject,
} from '@belay/k8s';

interface SharedWatch {
  cache: Cache<KubeObject>;
  stop: AbortController;
  users: number;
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
    watch.users++;
    const stopListening = watch.cache.onChange(({ object }) => {
      if (object.metadata.name === name) listener();
    });
    return () => {
      stopListening();
      if (--watch.users > 0) return;
      watch.stop.abort();
      watches.delete(key);
    };
  }
}

function start(client: Client, kind: Kind, namespace: string | undefined): SharedWatch {
  const trim = (object: KubeObject): KubeObject => withMetadata(object, { labels: undefined, annotations: undefined });
  const cache = new Cache(client, metadataOnly(kind), { namespace, trim });
  const stop = new AbortController();
  void cache.run(stop.signal);
  return { cache, stop, users: 0 };
}
