import { milliseconds, RETRY_ANNOTATION, type Release } from '@belay/api';
import type { History } from '@belay/helm';
import { formatKey, type Clock } from '@belay/k8s';
import { hash, type Cluster } from '@belay/releases';
import type { Observed } from '../facts';
import { inspect, type Deviation } from './inspect';

/** What the last comparison found. */
export interface Drift {
  deviations: Deviation[];
  nextAt: number;
}

/** Remembers each Release's last comparison. A restart forgets them, which only brings the next one forward. */
export class Drifts {
  private readonly memories = new Map<string, { occasion: string; drift: Drift }>();

  constructor(private readonly clock: Clock) {}

  known(release: Release, history: History): Drift | undefined {
    const memory = this.memories.get(formatKey(release.metadata));
    return memory && memory.occasion === occasionOf(release, history) ? memory.drift : undefined;
  }

  async inspect(facts: Observed, how: { cluster: Cluster; correct: boolean; signal: AbortSignal }): Promise<Drift> {
    const { release, history } = facts;
    const deviations = await inspect(facts, how);
    const drift = { deviations, nextAt: this.clock.now() + milliseconds(release.spec.interval) };
    this.memories.set(formatKey(release.metadata), { occasion: occasionOf(release, history), drift });
    return drift;
  }

  forget(key: string): void {
    this.memories.delete(key);
  }
}

/** All that makes it worth comparing again at once. */
function occasionOf({ metadata }: Release, history: History): string {
  return hash([metadata.uid, metadata.generation, metadata.annotations?.[RETRY_ANNOTATION], history.at(-1)?.uid]);
}
