import { deserialize, serialize } from 'node:v8';
import { parentPort, Worker } from 'node:worker_threads';
import { onAbort } from './abort';
import type { Clock } from './clock';
import { withDeadline } from './deadline';
import { Slots } from './slots';

/** Runs a pure function whose cost a tenant decides. Its arguments and its result must be plain data. */
export type Offload = <Args extends unknown[], Result>(
  task: (...args: Args) => Result,
  ...args: Args
) => Promise<Awaited<Result>>;

/** For a program with no Lease to lose, and for input that is known to be small. */
export const inline: Offload = (task, ...args) => Promise.resolve(args).then(() => Promise.resolve(task(...args)));

/** The functions that a worker thread can run, by name. */
export type Tasks = Readonly<Record<string, (...args: never[]) => unknown>>;

/** A task went past the memory or the time of a worker thread. Its message ends a sentence about the work. */
export class WorkerLimit extends Error {}

export interface WorkersOptions {
  /** A module that calls `serveTasks` with the same `tasks`. */
  url: URL;
  tasks: Tasks;
  clock: Clock;
  heapMiB: number;
  /** In milliseconds, for each task. */
  timeout: number;
}

type Answer = { result: unknown } | { error: string };

/** With two, one is always left for the other namespaces. */
const THREADS = 2;
/** A thread that has been idle for so long ends, and gives its memory back. */
const IDLE = 20_000;
/** Node 24 would reserve 512 MiB for the compiled code of each thread, and abort the process where a ulimit forbids it. */
const CODE_RANGE_MIB = 64;

/** Worker threads that namespaces share fairly. They keep long work from holding up the renewal of the Lease. */
export class Workers {
  readonly #slots = new Slots(THREADS);
  /** The last one was used last, and so is the most likely to have cached what the next task needs. */
  readonly #idle: { worker: Worker; cancelExit: () => void }[] = [];

  constructor(private readonly options: WorkersOptions) {}

  /** An abort ends a task that is running, too. */
  for(namespace: string, signal: AbortSignal): Offload {
    const { tasks, clock, timeout } = this.options;
    const error = (): Error => new WorkerLimit(`takes more than ${timeout / 1000}s`);
    return <Args extends unknown[], Result>(task: (...args: Args) => Result, ...args: Args) => {
      const name = Object.keys(tasks).find((each) => tasks[each] === (task as unknown));
      if (name === undefined) throw new Error(`${task.name} is not among the tasks of the worker threads`);
      return this.#slots.use(namespace, signal, 1, () =>
        withDeadline({ clock, after: timeout, error, signal }, (signal) => this.#run(name, args, signal)),
      ) as Promise<Awaited<Result>>;
    };
  }

  async #run(name: string, args: unknown[], signal: AbortSignal): Promise<unknown> {
    const { url, clock, heapMiB } = this.options;
    const resourceLimits = { maxOldGenerationSizeMb: heapMiB, codeRangeSizeMb: CODE_RANGE_MIB };
    const idle = this.#idle.pop();
    idle?.cancelExit();
    const worker = idle?.worker ?? new Worker(url, { resourceLimits });
    let stopListening = (): void => {};
    let answer: Answer;
    try {
      answer = await new Promise<Answer>((resolve, reject) => {
        stopListening = onAbort(signal, reject);
        worker.removeAllListeners('error').on('error', reject);
        worker.once('message', (bytes: Uint8Array) => resolve(deserialize(bytes) as Answer));
        // Unlike a message, this format keeps a Buffer a Buffer.
        worker.postMessage(serialize([name, args]));
      });
    } catch (error) {
      await worker.terminate();
      const isFull = (error as NodeJS.ErrnoException).code === 'ERR_WORKER_OUT_OF_MEMORY';
      throw isFull ? new WorkerLimit(`needs more than ${heapMiB} MiB of memory`) : error;
    } finally {
      stopListening();
    }

    const cancelExit = clock.timer(IDLE, () => {
      this.#idle.splice(this.#idle.indexOf(entry), 1);
      void worker.terminate();
    });
    const entry = { worker, cancelExit };
    this.#idle.push(entry);
    if ('error' in answer) throw new Error(answer.error);
    return answer.result;
  }
}

/** The main function of a worker thread. */
export function serveTasks(tasks: Tasks): void {
  const answer = async (bytes: Uint8Array): Promise<Answer> => {
    const [name, args] = deserialize(bytes) as [string, never[]];
    return { result: await tasks[name]?.(...args) };
  };
  parentPort?.on('message', (bytes: Uint8Array) => {
    void answer(bytes)
      .catch((error: unknown) => ({ error: error instanceof Error ? error.message : String(error) }))
      .then((answered) => parentPort?.postMessage(serialize(answered)));
  });
}
