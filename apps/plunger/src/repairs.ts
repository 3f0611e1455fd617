import { LOCAL_CLUSTER, Releases, type OwnerRef, type ReleaseId } from '@belay/api';
import type { App } from '@belay/controller';
import type { BelayEvent } from '@belay/events';
import { HelmReleases } from '@belay/flux';
import {
  describeRepair,
  explainProblem,
  pruneBackups,
  REPAIR_REASONS,
  type BackupStore,
  type Repaired,
} from '@belay/helm';
import { messageOf, type Key } from '@belay/k8s';
import { Counter } from 'prom-client';

/** What every repair has in common: a backup in Belay's namespace, a count and an event. */
export class Repairs {
  private readonly total: Counter<'kind' | 'repair'>;

  constructor(private readonly app: App) {
    this.total = new Counter({
      name: 'belay_repairs_total',
      help: "Repairs of Helm's storage, by the kind of the release's owner and by what was done.",
      labelNames: ['kind', 'repair'],
      registers: [app.metrics],
    });
    for (const { kind } of [Releases, HelmReleases]) {
      for (const repair of REPAIR_REASONS) this.total.inc({ kind, repair }, 0);
    }
  }

  /** Where the backups of a cluster's releases go. */
  backupStore(cluster: string): BackupStore {
    const { client, settings } = this.app;
    return { client, namespace: settings.namespace, ...(cluster !== LOCAL_CLUSTER && { cluster }) };
  }

  /** Counts a repair, and returns its event for the caller to publish. */
  countAndDescribe(owner: OwnerRef, release: ReleaseId, repaired: Repaired): BelayEvent {
    for (const problem of repaired.problems) this.count(owner.kind, explainProblem(problem).reason);
    const revision = repaired.revision.number;
    return { type: 'release.repaired', object: owner, release, revision, ...describeRepair(repaired) };
  }

  count(kind: string, repair: string): void {
    this.total.inc({ kind, repair });
  }

  /** Deletes old backups. It never throws: a finished repair must not look failed, and the next call catches up. */
  async pruneBackups(keep: readonly Key[] = []): Promise<void> {
    const { clock, log, stopping } = this.app;
    try {
      await pruneBackups(this.backupStore(LOCAL_CLUSTER), clock.now(), { keep, signal: stopping });
    } catch (error) {
      if (!stopping.aborted) log.warn({ error: messageOf(error) }, 'cannot prune the backups of repaired revisions');
    }
  }
}
