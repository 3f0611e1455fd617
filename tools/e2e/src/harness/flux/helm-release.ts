import { Ownerships, type Ownership } from '@belay/api';
import { conditionOf, HelmReleases, isObserved, locationOf, REQUESTED_AT, type HelmRelease } from '@belay/flux';
import { ConfigMaps, formatKey, type Key } from '@belay/k8s';
import type { TestCluster } from '../cluster';
import { eventually } from '../eventually';
import { historyOf } from '../releases';
import { TestObject } from '../test-object';

type Admin = Pick<TestCluster, 'client'>;

/** A HelmRelease in a test, with what a user would do to it. */
export class TestHelmRelease extends TestObject<HelmRelease> {
  readonly namespace: string;
  readonly name: string;
  /** The Helm release, by the namespace of its storage. */
  readonly storage: Required<Key>;
  /** The Helm release, by the namespace of its objects. */
  readonly target: Required<Key>;

  /** `cluster` is the one that its kubeconfig reaches, if it has one. */
  constructor(
    home: Admin,
    created: HelmRelease,
    private readonly cluster: Admin = home,
  ) {
    super(home.client, HelmReleases, { namespace: created.metadata.namespace, name: created.metadata.name });
    const { name, storageNamespace, targetNamespace } = locationOf(created);
    this.namespace = created.metadata.namespace;
    this.name = created.metadata.name;
    this.storage = { namespace: storageNamespace, name };
    this.target = { namespace: targetNamespace, name };
  }

  annotate(annotations: Record<string, string | null>): Promise<void> {
    return this.patch({ metadata: { annotations } });
  }

  /** The write of `flux suspend`. */
  suspend(): Promise<void> {
    return this.patch({ spec: { suspend: true } }, 'flux');
  }

  /** The write of `flux resume`. */
  resume(): Promise<void> {
    return this.patch({ spec: { suspend: null } }, 'flux');
  }

  /** Requests a reconcile as `flux reconcile` does, and waits until Flux has handled the request. */
  async reconcile(): Promise<void> {
    const token = new Date().toISOString();
    await this.annotate({ [REQUESTED_AT]: token });
    await eventually(async () => (await this.get()).status.lastHandledReconcileAt === token);
  }

  /** Waits until Flux has deployed today's spec, at this revision if one is given. */
  deployed(revision?: number): Promise<HelmRelease> {
    return this.until(`ready at revision ${revision ?? 'any'}`, (release) => {
      const isThatOne = revision === undefined || release.status.history?.[0]?.version === revision;
      return isObserved(release) && conditionOf(release, 'Ready')?.status === 'True' && isThatOne;
    });
  }

  /** Waits until `Ready` is false, with such a message. */
  fails(message: RegExp): Promise<HelmRelease> {
    return this.until(`failing with ${String(message)}`, (release) => {
      const ready = conditionOf(release, 'Ready');
      return ready?.status === 'False' && message.test(ready.message ?? '');
    });
  }

  history(): Promise<string[]> {
    return historyOf(this.cluster.client, this.storage);
  }

  /** The record of its Helm release. */
  async record(): Promise<Ownership | undefined> {
    const records = await this.client.list(Ownerships);
    return records.find(({ spec }) => formatKey(spec.release) === formatKey(this.storage));
  }

  /** The UID of a ConfigMap in its target namespace; by default that of `testChart`, which stands for the workload. */
  async workload(name = this.target.name): Promise<string | undefined> {
    return (await this.cluster.client.get(ConfigMaps, { namespace: this.target.namespace, name }))?.metadata.uid;
  }
}
