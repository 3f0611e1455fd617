import { again, done, type App, type ReconcileContext, type QueueOptions, type Reconciler } from '@belay/controller';

/** How a pass ends: nothing is left to do until something changes, or something is still awaited. */
export type Verdict = { state: 'at rest'; after?: number } | { state: 'waiting'; after: number };

/** With `after`, the caches are asked again then. */
export const atRest = (after?: number): Verdict => ({ state: 'at rest', after });
/** Looks live by then, whatever the caches say meanwhile. */
export const lookAgain = (after: number): Verdict => ({ state: 'waiting', after });

export interface LoopOptions {
  name: string;
  keys: () => Iterable<string>;
  lane?: (key: string) => string;
  logFields?: QueueOptions['logFields'];
  /** From caches, and writes nothing: a verdict if they show nothing to do now, otherwise undefined. */
  glance: (key: string, pass: ReconcileContext) => Promise<Verdict | undefined> | Verdict | undefined;
  /** From live reads; acts on what it finds. */
  look: (key: string, pass: ReconcileContext) => Promise<Verdict>;
}

export interface Loop {
  /** A cache changed. */
  wake: (key: string) => void;
  /** Something happened that the caches may not show yet. */
  nudge: (key: string) => void;
}

/**
 * A queue that believes its caches only when they say that there is nothing to do. So a fleet at rest costs
 * no request, no stale cache causes a write, and whatever waits is looked at live however stale they are.
 */
export function startLoop(app: App, { glance, look, ...options }: LoopOptions): Loop {
  const { clock, replicas } = app;
  /** When each key must next be looked at live, on the monotonic clock. */
  const due = new Map<string, number>();
  const lookBy = (key: string, time: number): void => void due.set(key, Math.min(time, due.get(key) ?? time));

  async function lookNow(key: string, pass: ReconcileContext): Promise<Verdict> {
    due.delete(key);
    try {
      return await look(key, pass);
    } catch (error) {
      lookBy(key, 0);
      throw error;
    }
  }

  const reconcile: Reconciler = async (key, pass) => {
    const isDue = (due.get(key) ?? Infinity) <= clock.monotonic();
    const verdict = (isDue ? undefined : await glance(key, pass)) ?? (await lookNow(key, pass));
    if (verdict.state === 'waiting') lookBy(key, clock.monotonic() + verdict.after);
    const after = Math.min(verdict.after ?? Infinity, (due.get(key) ?? Infinity) - clock.monotonic());
    return after === Infinity ? done : again(Math.max(0, Math.ceil(after)));
  };

  const queue = app.queue({ ...options, reconcile });
  return {
    wake: (key) => queue.add(key),
    nudge: (key) => {
      if (replicas.owns(key)) lookBy(key, 0);
      queue.add(key);
    },
  };
}
