import type { App } from '@belay/controller';
import type { Cache, Key, KubeObject, ReadFrom } from '@belay/k8s';
import {
  CAPI_CLUSTERS,
  clusterOf,
  hasKubeconfig,
  listCandidates,
  NOT_HELM_STORAGE,
  SECRET_METADATA,
  type Cluster,
} from '@belay/rollout';
import pLimit from 'p-limit';
import { isDeepStrictEqual } from 'node:util';

const PARALLEL_READS = 16;

/** The Secrets and Clusters that sets can select. Only their names and labels are cached. */
export class Clusters {
  private readonly secrets: Cache<KubeObject>;
  private readonly caches: {
    kind: Cluster['kind'];
    cache: Cache<KubeObject>;
    within: (namespace: string) => KubeObject[];
  }[];
  /** By UID, whether a Secret has a kubeconfig, until it changes. */
  private readonly usable = new Map<string, Promise<boolean>>();

  constructor(private readonly app: App) {
    this.secrets = app.watch(SECRET_METADATA, { fieldSelector: NOT_HELM_STORAGE, trim });
    const capi = CAPI_CLUSTERS.map((kind) => app.watch(kind, { optional: true, trim }));
    this.caches = [this.secrets, ...capi].map((cache) => ({
      kind: cache === this.secrets ? 'Secret' : 'Cluster',
      cache,
      within: cache.index(({ metadata }) => [metadata.namespace ?? '']),
    }));
    this.secrets.onChange(({ object }) => this.usable.delete(object.metadata.uid));
  }

  /** Calls back with each namespace in which a Secret, or the labels of a Cluster, may have changed. */
  onChange(listener: (namespace: string) => void): void {
    for (const { kind, cache } of this.caches) {
      cache.onChange((change) => {
        const { namespace = '', labels } = change.object.metadata;
        const isSame = change.type === 'updated' && isDeepStrictEqual(change.previous.metadata.labels, labels);
        if (kind === 'Secret' || !isSame) listener(namespace);
      });
    }
  }

  async in(namespace: string, from: ReadFrom): Promise<Cluster[]> {
    if (from === 'live') return listCandidates(this.app.client, namespace);
    return this.caches.flatMap(({ kind, within }) => within(namespace).map((each) => clusterOf(kind, each)));
  }

  cachedSecret(key: Key): KubeObject | undefined {
    return this.secrets.cached(key);
  }

  /** Leaves out the Secrets that hold no kubeconfig. */
  async withKubeconfig(namespace: string, clusters: readonly Cluster[]): Promise<Cluster[]> {
    const usable = await pLimit(PARALLEL_READS).map(clusters, async (cluster) => {
      if (cluster.kind === 'Cluster') return true;
      const answer = this.usable.get(cluster.uid) ?? hasKubeconfig(this.app.client, namespace, cluster);
      this.usable.set(cluster.uid, answer);
      answer.catch(() => this.usable.delete(cluster.uid));
      return answer;
    });
    return clusters.filter((_, index) => usable[index]);
  }

  /** Reads the cluster live. A stale cache must not bring the value of an old label back. */
  async isCurrent(namespace: string, cluster: Cluster): Promise<boolean> {
    for (const kind of cluster.kind === 'Secret' ? [SECRET_METADATA] : CAPI_CLUSTERS) {
      const live = await this.app.client.get(kind, { namespace, name: cluster.name });
      if (live) return isDeepStrictEqual(clusterOf(cluster.kind, live), cluster);
    }
    return false;
  }
}

function trim({
  metadata: { namespace, name, uid, resourceVersion, creationTimestamp, labels },
}: KubeObject): KubeObject {
  return { metadata: { namespace, name, uid, resourceVersion, creationTimestamp, labels } };
}
