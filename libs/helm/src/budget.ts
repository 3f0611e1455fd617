// What revisions may take of a process: of its event loop, and of its memory. A tenant can write any revision, so
// these budgets belong to the process and are shared between namespaces. docs/development/replicas.md has the figures.
import { setImmediate } from 'node:timers/promises';
import { Slots } from '@belay/k8s';

const MiB = 2 ** 20;

/** Work that takes less memory than this never waits. The number of operations that start together bounds it. */
const SMALL = MiB;
/** Work that takes more runs alone, so that it keeps no ordinary chart waiting. */
const HUGE = 32 * MiB;
/** The event loop runs after this many milliseconds of turns. */
const SLICE = 10;

const NEVER = new AbortController().signal;

export class MemoryBudget {
  readonly #shared: Slots;
  readonly #huge = new Slots(1);

  constructor(mebibytes: number) {
    this.#shared = new Slots(mebibytes);
  }

  /** Runs `work` once there is room for it. `work` must not ask this budget for more. */
  async use<T>(namespace: string, signal: AbortSignal | undefined, bytes: number, work: () => Promise<T>): Promise<T> {
    if (isSmall(bytes)) return work();
    const [slots, count] = bytes > HUGE ? [this.#huge, 1] : [this.#shared, Math.ceil(bytes / MiB)];
    return slots.use(namespace, signal ?? NEVER, count, work);
  }
}

export function isSmall(bytes: number): boolean {
  return bytes <= SMALL;
}

let turns: Promise<unknown> = Promise.resolve();
let spent = 0;

/** Runs synchronous work in its turn. However many callers there are, timers and I/O wait for one turn at most. */
export function inTurn<T>(work: () => T): Promise<T> {
  const result = turns.then(() => {
    const start = performance.now();
    try {
      return work();
    } finally {
      spent += performance.now() - start;
    }
  });
  turns = result.then(pause, pause);
  return result;
}

function pause(): Promise<void> | undefined {
  if (spent < SLICE) return undefined;
  spent = 0;
  return setImmediate();
}
