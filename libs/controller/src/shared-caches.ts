import { isDeepStrictEqual } from 'node:util';
import { Cache, type CacheOptions, type Client, type Kind, type KubeObject } from '@belay/k8s';

interface Entry {
  kind: Kind;
  /** The options that decide what the cache holds. */
  content: object;
  cache: Pick<Cache<KubeObject>, 'run'>;
}

/** The caches of one process. Apps that ask for the same objects get one cache, until the caches run. */
export class SharedCaches {
  /** The caches that wait for `run`. One that runs is not shared, since a later app would miss its first list. */
  #waiting: Entry[] | undefined = [];

  constructor(private readonly signal: AbortSignal) {}

  get<T extends KubeObject>(client: Client, kind: Kind<T>, options: CacheOptions<T>): Cache<T> {
    const { log: _log, clock: _clock, ...content } = options;
    const known = this.#waiting?.find((each) => each.kind === kind && isDeepStrictEqual(each.content, content));
    if (known) return known.cache as Cache<T>;
    const cache = new Cache(client, kind, options);
    if (this.#waiting) this.#waiting.push({ kind, content, cache });
    else void cache.run(this.signal);
    return cache;
  }

  run(): void {
    for (const { cache } of this.#waiting ?? []) void cache.run(this.signal);
    this.#waiting = undefined;
  }
}
