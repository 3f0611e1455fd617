interface Share {
  /** The one that was used longest ago is first. */
  keys: Set<string>;
  size: number;
}

/** A cache of bounded size. The namespace that has most in it makes room, so none can flush out the others. */
export class FairCache<V> {
  readonly #entries = new Map<string, { value: V; size: number; namespace: string; share: Share }>();
  readonly #shares = new Map<string, Share>();
  #size = 0;

  constructor(private readonly maxSize: number) {}

  get(key: string): V | undefined {
    const entry = this.#entries.get(key);
    entry?.share.keys.delete(key);
    entry?.share.keys.add(key);
    return entry?.value;
  }

  sizeOf(key: string): number {
    return this.#entries.get(key)?.size ?? 0;
  }

  set(key: string, value: V, size: number, namespace: string): void {
    this.#delete(key);
    if (size > this.maxSize) return;
    while (this.#size + size > this.maxSize) this.#evict(namespace, size);
    const share = this.#shares.get(namespace) ?? { keys: new Set(), size: 0 };
    this.#shares.set(namespace, share);
    this.#entries.set(key, { value, size, namespace, share });
    share.keys.add(key);
    share.size += size;
    this.#size += size;
  }

  /** What is about to be added counts towards its namespace's share. */
  #evict(adding: string, added: number): void {
    let largest = { size: -1, key: '' };
    for (const [namespace, share] of this.#shares) {
      const size = share.size + (namespace === adding ? added : 0);
      const [key = ''] = share.keys;
      if (size > largest.size) largest = { size, key };
    }
    this.#delete(largest.key);
  }

  #delete(key: string): void {
    const entry = this.#entries.get(key);
    if (!entry) return;
    const { share, size, namespace } = entry;
    this.#entries.delete(key);
    share.keys.delete(key);
    share.size -= size;
    this.#size -= size;
    if (share.keys.size === 0) this.#shares.delete(namespace);
  }
}
