import { abortable, type Clock } from '@belay/k8s';
import { LRUCache } from 'lru-cache';
import { transient } from '../error';
import { limits } from '../limits';
import { Budget, Download, type FetchProgress } from './budget';

/** How long a failure is cached: many Releases on a dead host then make one request, and no retry is delayed. */
const FAILURE_MEMORY = 1000;

const STOPPED = 'Belay stopped before the chart was fetched.';
const ABANDONED = new Error('nobody waits for the fetch any more');

export interface Caller {
  /** Whose share of the budget pays. */
  namespace: string;
  /** Ends this caller's wait, and the fetch if nobody else waits for it. */
  signal?: AbortSignal;
  /** Is told of each fetch that the caller waits for. */
  onFetch?: (progress: FetchProgress) => void;
}

export interface Fetched {
  /** One key must always stand for one type of result. */
  key: string;
  /** Names it in messages. */
  what: string;
  /** The repository's host, or whatever else fails as one. */
  host: string;
}

interface Running {
  download: Download;
  result: Promise<unknown>;
  ending: AbortController;
  callers: number;
}

/** Runs one fetch per key at a time, within the budget and under a deadline, for as long as any caller wants it. */
export class SharedFetches {
  readonly budget: Budget;
  readonly #running = new Map<string, Running>();
  readonly #failures = new LRUCache<string, { error: unknown; at: number }>({ max: 1000 });
  #isClosed = false;

  constructor(private readonly clock: Clock) {
    this.budget = new Budget(clock);
  }

  /** The result counts against the budget until every caller's `use` has ended, so `use` must not fetch. */
  async run<T, Used>(
    fetched: Fetched,
    caller: Caller,
    fetch: (download: Download) => Promise<T>,
    use: (result: T) => Used | Promise<Used>,
  ): Promise<Used> {
    caller.signal?.throwIfAborted();
    const running = this.#running.get(fetched.key) ?? this.#start(fetched, caller, fetch);
    const { download, result, ending } = running;
    running.callers++;
    download.join(caller.namespace);
    caller.onFetch?.(download);
    try {
      return await use((await abortable(result, caller.signal)) as T);
    } finally {
      if (--running.callers === 0) {
        if (this.#running.get(fetched.key) === running) this.#running.delete(fetched.key);
        ending.abort(ABANDONED);
        void Promise.allSettled([result]).then(() => download.end());
      }
    }
  }

  noteFailure(key: string, error: unknown): void {
    this.#failures.set(key, { error, at: this.clock.monotonic() });
  }

  throwIfJustFailed(key: string): void {
    const failure = this.#failures.get(key);
    if (failure && this.clock.monotonic() - failure.at < FAILURE_MEMORY) throw failure.error;
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    const running = [...this.#running.values()];
    for (const { ending } of running) ending.abort(transient(STOPPED));
    await Promise.allSettled(running.map(({ result }) => result));
  }

  #start({ key, what, host }: Fetched, caller: Caller, fetch: (download: Download) => Promise<unknown>): Running {
    if (this.#isClosed) throw transient(STOPPED);
    this.throwIfJustFailed(key);
    const ending = new AbortController();
    const download = new Download(this.budget, what, ending.signal);
    download.join(caller.namespace);
    const tooLong = `Cannot fetch ${what}: it took more than ${limits.fetchTime / 60_000}m.`;
    const cancel = this.clock.timer(limits.fetchTime, () =>
      ending.abort(download.isQueued ? download.overBudget() : transient(tooLong)),
    );
    const result = download
      .begin(host)
      .then(() => fetch(download))
      .catch((error: unknown) => {
        if (ending.signal.reason !== ABANDONED) this.noteFailure(key, error);
        throw error;
      })
      .finally(() => {
        cancel();
        if (this.#running.get(key) === running) this.#running.delete(key);
      });
    const running: Running = { download, result, ending, callers: 0 };
    this.#running.set(key, running);
    return running;
  }
}
