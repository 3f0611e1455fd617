import { LOCAL_CLUSTER, Releases, type OwnerRef, type ReleaseId } from '@belay/api';
import { requeueAfter, type App } from '@belay/controller';
import type { BelayEvent } from '@belay/events';
import { HelmReleases } from '@belay/flux';
import {
  describeRepair,
  explainProblem,
  pruneBackups,
  REPAIR_REASONS,
  type Repaired,
  type BackupStore,
} from '@belay/helm';
import { messageOf, type Key } from '@belay/k8s';
import { Counter } from 'prom-client';

const PRUNE_EVERY = 3_600_000;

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
  vault(cluster: string): BackupStore {
    const { client, settings } = this.app;
    return { client, namespace: settings.namespace, ...(cluster !== LOCAL_CLUSTER && { cluster }) };
  }

  /** Counts a repair, and returns the event that tells of it, for the caller to publish. */
  account(owner: OwnerRef, release: ReleaseId, repaired: Repaired): BelayEvent {
    for (const problem of repaired.problems) this.count(owner.kind, explainProblem(problem).reason);
    const revision = repaired.revision.number;
    return { type: 'release.repaired', object: owner, release, revision, ...describeRepair(repaired) };
  }

  count(kind: string, repair: string): void {
    this.total.inc({ kind, repair });
  }

  /** Never throws: a repair that is done must not look failed, and the next pruning catches up. */
  async prune(spare: readonly Key[] = []): Promise<void> {
    const { clock, log, stopping } = this.app;
    try {
      await pruneBackups(this.vault(LOCAL_CLUSTER), clock.now(), { keep: spare, signal: stopping });
    } catch (error) {
      if (!stopping.aborted) log.warn({ error: messageOf(error) }, 'cannot prune the backups of repaired revisions');
    }
  }

  /** Backups also expire when nothing is repaired. */
  pruneRegularly(): void {
    this.app.queue({
      name: 'backups',
      keys: () => ['backups'],
      reconcile: async () => {
        await this.prune();
        return requeueAfter(PRUNE_EVERY);
      },
    });
  }
}
