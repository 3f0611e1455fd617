import type { App } from '@belay/controller';
import type { HealthWatches } from '@belay/engine';
import { ApiError, formatKey, Unreachable, type ReadFrom } from '@belay/k8s';
import { releaseContext, type Caches, type Cluster } from '@belay/runtime';
import type { Facts, HealthUpdate, Observed } from '../facts';
import { notSeenYet, subjectOf } from './decide';
import { Workload, workloadId } from './workload';

/** Follows the workloads of the Releases that this replica reconciles, and enqueues one whose health may have changed. */
export class HealthObserver {
  readonly #workloads = new Map<string, Workload>();

  constructor(
    private readonly runtime: { app: App; caches: Caches },
    private readonly watches: HealthWatches,
    private readonly enqueue: (key: string) => void,
  ) {
    const { replicas } = runtime.app;
    replicas.onMembersChange(() => {
      for (const key of this.#workloads.keys()) if (!replicas.owns(key)) this.forget(key);
    });
  }

  /** Adds what the status is to say of the workload. For one that is healthy and at rest, that takes no request. */
  async addTo<F extends Facts>(facts: F, cluster: Cluster | undefined, from: ReadFrom): Promise<F> {
    const key = formatKey(facts.release.metadata);
    const health = await this.#observe(key, facts, cluster, from);
    // The Release may have gone, or moved to another replica, during this reconcile.
    const { app, caches } = this.runtime;
    if (!caches.releases.cached(facts.release.metadata) || !app.replicas.owns(key)) this.forget(key);
    return { ...facts, health };
  }

  forget(key: string): void {
    this.#workloads.get(key)?.stop();
    this.#workloads.delete(key);
  }

  async #observe(
    key: string,
    facts: Facts,
    cluster: Cluster | undefined,
    from: ReadFrom,
  ): Promise<HealthUpdate | undefined> {
    const subject = subjectOf(facts);
    if (subject.type === 'stop') this.forget(key);
    if (subject.type !== 'judge') return subject.update;
    if (facts.accessError || !cluster) throw new Error('a workload cannot be judged without its cluster');

    const { revision } = subject;
    const context = releaseContext(this.runtime, cluster, facts.claim.storage, this.runtime.app.stopping);
    const workload = this.#workloadOf(key, facts, cluster, workloadId(facts, revision));
    try {
      return await workload.judge(facts, revision, context, from);
    } catch (error) {
      // Trouble says nothing about the workload, and must hold up neither a deploy nor the rest of the status.
      if (!(error instanceof ApiError || error instanceof Unreachable)) throw error;
      workload.enqueueAfter(facts.settings.recheck, context.clock);
      return notSeenYet(facts.release, revision);
    }
  }

  #workloadOf(key: string, facts: Observed, { client }: Cluster, id: string): Workload {
    const known = this.#workloads.get(key);
    if (known?.id === id && known.connection === client.connection) return known;
    // The new one begins first, so that the watches which both need go on.
    const workload = new Workload(key, id, facts, client, this.watches, this.enqueue);
    known?.stop();
    this.#workloads.set(key, workload);
    return workload;
  }
}
