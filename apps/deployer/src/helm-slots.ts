import type { HelmResult } from '@belay/helm';
import { Slots } from '@belay/k8s';

/** Helm needs a third of this to render one ConfigMap, and all of it for the largest public charts. */
const LEAST_SHARE = 128 * 2 ** 20;

/** A run of helm that may take so many bytes. */
export type HelmRun<T> = (memory: number) => Promise<HelmResult<T>>;

/** Each slot stands for one helm process and an equal share of the memory of them all. */
export class HelmSlots extends Slots {
  /** Two runs with half of the memory each would leave none for anybody else. */
  readonly #large = new Slots(1);
  readonly #memory: number;

  constructor({ concurrency, renderMemory }: { concurrency: number; renderMemory: number }) {
    super(Math.min(concurrency, Math.floor(renderMemory / LEAST_SHARE)));
    this.#memory = renderMemory;
  }

  /**
   * Runs helm in a slot that the caller holds. If its share is too small, this frees the slot and runs it once more,
   * with half of all memory.
   */
  async run<T>(namespace: string, signal: AbortSignal, freeSlot: () => void, run: HelmRun<T>): Promise<HelmResult<T>> {
    const result = await run(this.#memory / this.size);
    if (result.ok || !result.mayNeedMemory || this.size <= 2) return result;
    freeSlot();
    return this.#large.use(namespace, signal, 1, async () => {
      const free = await this.acquire(namespace, signal, Math.ceil(this.size / 2), { hasBegun: true });
      return run(this.#memory / 2).finally(free);
    });
  }
}
