import { Liveness, type History, type HelmActivity } from '@belay/helm';
import { formatKey, messageOf, type Log } from '@belay/k8s';
import { isOwner, unfinishedByLabel } from '@belay/releases';
import type { Cluster } from '@belay/runtime';
import type { Observed } from './facts';

/** Reads the hooks of unfinished revisions as the plunger does, so that a Release's status says what it waits for. */
export class RunningHooks {
  private readonly releases = new Map<string, { liveness: Liveness; activity?: HelmActivity }>();

  constructor(private readonly stopping: AbortSignal) {}

  /** What was last read, with no request. */
  known(key: string, history: History): HelmActivity | undefined {
    if (!unfinishedByLabel(history)) this.forget(key);
    return this.releases.get(key)?.activity;
  }

  /** Makes requests only if an unfinished revision, which no live replica is running, holds the owner up. */
  async read(facts: Observed, cluster: Cluster, log: Log): Promise<HelmActivity | undefined> {
    const { release, claim, record, history, lock, settings, now } = facts;
    const revision = unfinishedByLabel(history)?.revision;
    if (!revision || lock || !isOwner(record, claim) || release.spec.suspend) return facts.helmActivity;

    const key = formatKey(release.metadata);
    const known = this.releases.get(key) ?? { liveness: new Liveness() };
    this.releases.set(key, known);
    try {
      known.activity = await known.liveness.check(cluster, revision, {
        now,
        stuckAfter: settings.stuckAfter,
        signal: this.stopping,
      });
    } catch (error) {
      // Only the wording of the status depends on the hooks, and the status must still be written.
      log.warn({ error: messageOf(error) }, 'cannot read the hooks of the unfinished revision');
    }
    return known.activity;
  }

  forget(key: string): void {
    this.releases.delete(key);
  }
}
