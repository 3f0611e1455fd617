import { API_VERSION, Ownerships, Releases, UNINSTALL_FINALIZER, type Ownership, type Release } from '@belay/api';
import { readHistory } from '@belay/helm';
import { ConfigMaps, formatKey, hasFinalizer, type Key } from '@belay/k8s';
import { readyCondition } from '@belay/releases';
import * as z from 'zod';
import type { TestCluster } from './cluster';
import { eventually } from './eventually';
import { TestObject } from './test-object';

type Admin = Pick<TestCluster, 'client' | 'kubectl'>;

/** A Release in a test, with what a user would do to it. */
export class TestRelease extends TestObject<Release> {
  private constructor(
    home: Admin,
    private readonly target: Admin,
    readonly namespace: string,
    readonly name: string,
    /** The Helm release that it names. */
    readonly storage: Required<Key>,
  ) {
    super(home.client, Releases, { namespace, name });
  }

  /** `target` is the cluster that its kubeconfig reaches, if it has one. */
  static async create(
    home: Admin,
    metadata: Required<Key> & Record<string, unknown>,
    spec: { releaseName?: string; targetNamespace?: string } & Record<string, unknown>,
    target: Admin = home,
  ): Promise<TestRelease> {
    const { namespace, name } = metadata;
    await home.client.request({
      method: 'POST',
      path: `/apis/${API_VERSION}/namespaces/${namespace}/releases`,
      query: { fieldValidation: 'Strict' },
      body: { apiVersion: API_VERSION, kind: 'Release', metadata, spec },
    });
    const storage = { namespace: spec.targetNamespace ?? namespace, name: spec.releaseName ?? name };
    return new TestRelease(home, target, namespace, name, storage);
  }

  /** A Release that the test did not create, for a Helm release in the same namespace. */
  static existing(home: Admin, { namespace, name }: Required<Key>, releaseName = name): TestRelease {
    return new TestRelease(home, home, namespace, name, { namespace, name: releaseName });
  }

  /** Waits until `Ready` has this reason, and such a message, for today's spec. */
  reaches(reason: string, message: string | RegExp = ''): Promise<Release & { message: string }> {
    return eventually(async () => {
      const release = await this.get();
      const ready = readyCondition(release);
      const text = ready?.message ?? '';
      const isCurrent = release.status.observedGeneration === release.metadata.generation;
      const fits = typeof message === 'string' ? text.includes(message) : message.test(text);
      if (isCurrent && ready?.reason === reason && fits) return { ...release, message: text };
      throw new Error(
        `Release ${formatKey(this)} is not ${reason} ${String(message)}: ${JSON.stringify(release.status)}`,
      );
    });
  }

  /** Waits until it is deployed, at this revision if one is given, and has its finalizer. */
  async deployed(revision?: number): Promise<Release> {
    await this.reaches('Deployed', revision === undefined ? '' : `at revision ${revision}.`);
    return this.protected();
  }

  protected(): Promise<Release> {
    return eventually(async () => {
      const release = await this.get();
      return hasFinalizer(release, UNINSTALL_FINALIZER) && release;
    });
  }

  /** As in `['1 superseded', '2 deployed']`. */
  async history(): Promise<string[]> {
    return (await readHistory(this.target.client, this.storage)).map(({ number, status }) => `${number} ${status}`);
  }

  /** The record of its Helm release. */
  async record(): Promise<Ownership | undefined> {
    const records = await this.client.list(Ownerships);
    const candidates = records.filter(({ spec }) => formatKey(spec.release) === formatKey(this.storage));
    return candidates.find(({ spec }) => formatKey(spec.owner) === formatKey(this)) ?? candidates[0];
  }

  /** The ConfigMap of `testChart`, which stands for the workload. */
  async workload(): Promise<{ uid: string; values: unknown; chartVersion: string } | undefined> {
    const configMap = await this.target.client.get(ConfigMaps, this.storage);
    if (!configMap) return undefined;
    const { values, chartVersion } = z.object({ values: z.string(), chartVersion: z.string() }).parse(configMap.data);
    return { uid: configMap.metadata.uid, values: JSON.parse(values), chartVersion };
  }
}
