import type { App } from '@belay/controller';
import { readHealth, whyInvalid, type Follower, type HealthWatches } from '@belay/engine';
import { formatKey, type Client, type ObjectRef } from '@belay/k8s';
import { objectDependenciesOf } from '@belay/releases';
import { releaseContext, type Caches, type Cluster } from '@belay/runtime';
import type { Dependencies, Observed } from './facts';
import { describeFinding } from './health/decide';
import { syncOf } from './rules/sync';

/** Reads the entries of `dependsOn` that have a kind, as the Release's identity, and watches those that it waits for. */
export class ObjectDependencies {
  readonly #followers = new Map<string, Follower>();

  constructor(
    private readonly runtime: { app: App; caches: Caches },
    private readonly watches: HealthWatches,
    private readonly enqueue: (key: string) => void,
  ) {
    const { replicas } = runtime.app;
    replicas.onMembersChange(() => {
      for (const key of this.#followers.keys()) if (!replicas.owns(key)) this.forget(key);
    });
  }

  /** Adds the objects that are not ready. A Release that has nothing to deploy reads and watches none. */
  async addTo(dependencies: Dependencies, facts: Observed, cluster: Cluster): Promise<Dependencies> {
    const { release, claim } = facts;
    const { app } = this.runtime;
    const key = formatKey(release.metadata);
    const objects = objectDependenciesOf(release);
    if (objects.length === 0 || release.spec.suspend || ['in sync', 'rolled back'].includes(syncOf(facts))) {
      this.forget(key);
      return dependencies;
    }
    const { rules } = release.spec.health ?? {};
    const invalid = whyInvalid({ rules });
    if (invalid) return { ...dependencies, unmet: [...dependencies.unmet, invalid.replace(/\.$/, '')] };

    // Objects that were waited for stay watched during the reads, so that no change falls between the two.
    const wasFollowed = this.#followers.has(key);
    if (wasFollowed) this.#follow(key, cluster.client, objects);
    const context = releaseContext(this.runtime, cluster, claim.storage, app.stopping);
    const findings = (await readHealth(context, objects, { rules })).map((finding) => ({
      ...finding,
      ref: withoutNeedlessNamespace(cluster.client, finding.ref),
    }));
    const isMine = app.replicas.owns(key) && this.runtime.caches.releases.cached(release.metadata) !== undefined;
    if (findings.length === 0 || !isMine) {
      this.forget(key);
    } else if (!wasFollowed) {
      this.#follow(key, cluster.client, objects);
      this.enqueue(key);
    }
    const unmet = [...dependencies.unmet, ...findings.map(describeFinding)];
    return { ...dependencies, unmet, object: findings[0]?.ref };
  }

  forget(key: string): void {
    this.#followers.get(key)?.stop();
    this.#followers.delete(key);
  }

  #follow(key: string, client: Client, objects: readonly ObjectRef[]): void {
    const before = this.#followers.get(key);
    const interest = { isEveryChangeOf: () => true, onChange: () => this.enqueue(key) };
    this.#followers.set(key, this.watches.follow(client, objects, interest));
    before?.stop();
  }
}

function withoutNeedlessNamespace(client: Client, ref: ObjectRef): ObjectRef {
  const { apiVersion, kind, name } = ref;
  return client.cachedKind(apiVersion, kind)?.namespaced === false ? { apiVersion, kind, name } : ref;
}
