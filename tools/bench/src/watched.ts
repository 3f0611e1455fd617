import { Cache, formatKey, type Client, type Key, type Kind, type KubeObject } from '@belay/k8s';

/** With no change to any object for this long, the run has failed. */
const STALLED_AFTER = 120_000;

/** Waits for the objects of one kind by a single watch, so that waiting costs every contender the same. */
export class Watched<T extends KubeObject> {
  private readonly cache: Cache<T>;
  private readonly waiting = new Map<string, () => void>();
  private readonly stopping = new AbortController();
  private lastChange = performance.now();

  constructor(
    client: Client,
    private readonly kind: Kind<T>,
    private readonly messageOf: (object: T) => string | undefined,
  ) {
    this.cache = new Cache(client, kind);
    this.cache.onChange(({ object }) => {
      this.lastChange = performance.now();
      this.waiting.get(formatKey(object.metadata))?.();
    });
    void this.cache.run(this.stopping.signal);
  }

  stop(): void {
    this.stopping.abort();
  }

  async until(key: Key, check: (object: T | undefined) => boolean): Promise<void> {
    await this.cache.synced;
    const id = formatKey(key);
    this.lastChange = performance.now();
    return new Promise((resolve, reject) => {
      const end = (settle: () => void): void => {
        clearInterval(watchdog);
        this.waiting.delete(id);
        settle();
      };
      const watchdog = setInterval(() => {
        if (performance.now() - this.lastChange < STALLED_AFTER) return;
        const object = this.cache.cached(key);
        const message = (object && this.messageOf(object)) ?? 'nothing';
        end(() => reject(new Error(`${this.kind.kind} ${id} has stopped moving. Its status says: ${message}`)));
      }, STALLED_AFTER / 4);
      const recheck = (): void => void (check(this.cache.cached(key)) && end(resolve));
      this.waiting.set(id, recheck);
      recheck();
    });
  }
}
