import type { App } from '@belay/controller';
import { Liveness, type SignOfLife } from '@belay/helm';
import { messageOf, type Log } from '@belay/k8s';
import { unfinishedByLabel, type Cluster } from '@belay/releases';
import type { Facts, Observed } from './facts';

/** Reads the hooks of unfinished revisions as the plunger does, so that a Release's status says what it waits for. */
export class RunningHooks {
  private readonly known = new Map<string, { liveness: Liveness; sign?: SignOfLife }>();

  constructor(private readonly app: App) {}

  /** Adds what was last read, with no request. */
  cached(key: string, facts: Facts): Facts {
    if (facts.barrier) return facts;
    if (!unfinishedByLabel(facts.history)) this.forget(key);
    return { ...facts, signOfLife: this.known.get(key)?.sign };
  }

  async live(key: string, facts: Observed, cluster: Cluster, log: Log): Promise<Facts> {
    const revision = unfinishedByLabel(facts.history)?.revision;
    if (revision) {
      const known = this.known.get(key) ?? { liveness: new Liveness() };
      this.known.set(key, known);
      const { now, stuckAfter } = facts;
      try {
        known.sign = await known.liveness.check(cluster, revision, { now, stuckAfter, signal: this.app.stopping });
      } catch (error) {
        // Only the wording of the status depends on it, and the status must still be written.
        log.warn({ error: messageOf(error) }, 'cannot read the hooks of the unfinished revision');
      }
    }
    return this.cached(key, facts);
  }

  forget(key: string): void {
    this.known.delete(key);
  }
}
