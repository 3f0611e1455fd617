import type { Release } from '@belay/api';
import type { App } from '@belay/controller';
import { Liveness, type Revision, type HelmActivity } from '@belay/helm';
import { messageOf } from '@belay/k8s';
import { unfinishedByLabel } from '@belay/releases';
import type { Caches, Cluster } from '@belay/runtime';
import { LRUCache } from 'lru-cache';

const FORGOTTEN_AFTER = 3_600_000;

interface Entry {
  liveness: Liveness;
  sign?: HelmActivity;
  /** On the monotonic clock. Infinite while a read is under way. */
  nextAt: number;
}

/**
 * What the hooks of overdue revisions show. A scrape must not wait for a cluster, so it gets the last answer and
 * starts the next read.
 */
export class HookReader {
  private readonly entries = new LRUCache<string, Entry>({ max: 10_000, ttl: FORGOTTEN_AFTER, updateAgeOnGet: true });

  constructor(
    private readonly app: App,
    private readonly caches: Caches,
  ) {}

  /** As Belay itself: a release of the helm CLI has no identity. */
  local(revision: Revision): HelmActivity | undefined {
    const { client } = this.app;
    return this.lastSign(revision.uid, (liveness) => this.check(liveness, { client, storage: client }, revision));
  }

  remote(release: Release): HelmActivity | undefined {
    return this.lastSign(release.metadata.uid, async (liveness) => {
      const visit = await this.caches.history('live', this.caches.claimOf(release));
      if (!visit.ok) return undefined;
      const unfinished = unfinishedByLabel(visit.history);
      return unfinished && this.check(liveness, visit.cluster, unfinished.revision);
    });
  }

  private check(
    liveness: Liveness,
    cluster: Pick<Cluster, 'client' | 'storage'>,
    revision: Revision,
  ): Promise<HelmActivity> {
    const { clock, stopping } = this.app;
    // With no deadline it reads only the hooks, and not the release's objects, which this app may not read.
    return liveness.check(cluster, revision, { now: clock.now(), stuckAfter: Infinity, signal: stopping });
  }

  private lastSign(
    id: string,
    read: (liveness: Liveness) => Promise<HelmActivity | undefined>,
  ): HelmActivity | undefined {
    const { clock, settings, log } = this.app;
    const entry = this.entries.get(id) ?? { liveness: new Liveness(), nextAt: -Infinity };
    this.entries.set(id, entry);
    if (clock.monotonic() < entry.nextAt) return entry.sign;
    entry.nextAt = Infinity;
    void read(entry.liveness)
      .catch((error: unknown) => void log.warn({ error: messageOf(error) }, 'cannot read the hooks of a revision'))
      .then((sign) => Object.assign(entry, { sign, nextAt: clock.monotonic() + settings.recheck }));
    return entry.sign;
  }
}
