import type { Release } from '@belay/api';
import type { App } from '@belay/controller';
import { Liveness, type Revision, type HelmActivity } from '@belay/helm';
import { messageOf } from '@belay/k8s';
import { unfinishedByLabel } from '@belay/releases';
import type { Caches, Cluster } from '@belay/runtime';
import { LRUCache } from 'lru-cache';

const FORGOTTEN_AFTER = 3_600_000;

interface HookReading {
  liveness: Liveness;
  activity?: HelmActivity;
  /** When the next read is due, on the monotonic clock. It is infinite while a read is under way. */
  nextAt: number;
}

/**
 * Reads the hooks of overdue revisions. A scrape must not wait for a cluster, so it gets the last answer and starts the
 * next read.
 */
export class HookReader {
  private readonly entries = new LRUCache<string, HookReading>({
    max: 10_000,
    ttl: FORGOTTEN_AFTER,
    updateAgeOnGet: true,
  });

  constructor(
    private readonly app: App,
    private readonly caches: Caches,
  ) {}

  /** Reads as Belay itself, because a release of the helm CLI has no identity to impersonate. */
  local(revision: Revision): HelmActivity | undefined {
    const { client } = this.app;
    return this.lastActivity(revision.uid, (liveness) => this.check(liveness, { client, storage: client }, revision));
  }

  remote(release: Release): HelmActivity | undefined {
    return this.lastActivity(release.metadata.uid, async (liveness) => {
      const read = await this.caches.history('live', this.caches.claimOf(release));
      if (!read.ok) return undefined;
      const unfinished = unfinishedByLabel(read.history);
      return unfinished && this.check(liveness, read.cluster, unfinished.revision);
    });
  }

  private check(
    liveness: Liveness,
    cluster: Pick<Cluster, 'client' | 'storage'>,
    revision: Revision,
  ): Promise<HelmActivity> {
    const { clock, stopping } = this.app;
    // With no deadline, `Liveness` reads only the hooks. This app may not read the release's other objects.
    return liveness.check(cluster, revision, { now: clock.now(), stuckAfter: Infinity, signal: stopping });
  }

  private lastActivity(
    id: string,
    read: (liveness: Liveness) => Promise<HelmActivity | undefined>,
  ): HelmActivity | undefined {
    const { clock, settings, log } = this.app;
    const entry = this.entries.get(id) ?? { liveness: new Liveness(), nextAt: -Infinity };
    this.entries.set(id, entry);
    if (clock.monotonic() < entry.nextAt) return entry.activity;
    entry.nextAt = Infinity;
    void read(entry.liveness)
      .catch((error: unknown) => void log.warn({ error: messageOf(error) }, 'cannot read the hooks of a revision'))
      .then((activity) => Object.assign(entry, { activity, nextAt: clock.monotonic() + settings.recheck }));
    return entry.activity;
  }
}
