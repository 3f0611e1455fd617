import pLimit from 'p-limit';
import { PARALLEL, type BenchCluster, type BenchKey } from './cluster';

/** A tool that deploys the benchmark's chart, on a cluster of its own. */
export interface Contender {
  readonly name: string;
  readonly cluster: BenchCluster;
  /** Makes namespaces that have the chart, with room for `count` releases. */
  prepareKeys(prefix: string, count: number): Promise<BenchKey[]>;
  /** Prepares to deploy the values of a round, and returns the work to time. */
  deploy(keys: BenchKey[], round: number): Promise<() => Promise<unknown>>;
  /** Deletes the releases, and waits until they are gone. No target compares bare helm's deletions. */
  remove?(keys: BenchKey[]): Promise<unknown>;
  /** The milliseconds of CPU so far, by who spent them. */
  cpu(): Record<string, number>;
  /** The programs that stay running. */
  pids(): (number | undefined)[];
  stop(): Promise<void>;
}

/** Sends the requests a few at a time, as a user's tool would, and waits for the outcome of each. */
export function forEach<T>(
  keys: readonly BenchKey[],
  request: (key: BenchKey) => Promise<T>,
  outcome: (key: BenchKey, answer: T) => Promise<void>,
): Promise<unknown> {
  const limit = pLimit(PARALLEL);
  return Promise.all(keys.map(async (key) => outcome(key, await limit(() => request(key)))));
}

/** Stops the contender however the work ends. */
export async function using<C extends Contender, T>(start: Promise<C>, work: (contender: C) => Promise<T>): Promise<T> {
  const contender = await start;
  return work(contender).finally(() => contender.stop());
}
