import { Ownerships, Releases, UNINSTALL_FINALIZER, type Condition, type Ownership, type Release } from '@belay/api';
import { readHistory } from '@belay/helm';
import {
  ConfigMaps,
  formatKey,
  hasFinalizer,
  ignoring,
  isNotFound,
  type Client,
  type Key,
  type KubeObject,
} from '@belay/k8s';
import { readyCondition } from '@belay/releases';
import * as z from 'zod';
import type { TestCluster } from './cluster';
import { createStrictly, TestObject } from './test-object';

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
    await createStrictly(home.client, Releases, { metadata, spec });
    const storage = { namespace: spec.targetNamespace ?? namespace, name: spec.releaseName ?? name };
    return new TestRelease(home, target, namespace, name, storage);
  }

  /** A Release that the test did not create, for a Helm release in the same namespace. */
  static existing(home: Admin, { namespace, name }: Required<Key>, releaseName = name): TestRelease {
    return new TestRelease(home, home, namespace, name, { namespace, name: releaseName });
  }

  /** Waits until `Ready` has this reason, and such a message, for today's spec. */
  async reaches(reason: string, message: string | RegExp = ''): Promise<Release & { message: string }> {
    const release = await this.until(`${reason} ${String(message)}`, (live) => isReported(live, reason, message));
    return { ...release, message: readyCondition(release)?.message ?? '' };
  }

  /** Waits until it is deployed, at this revision if one is given, and has its finalizer. */
  async deployed(revision?: number): Promise<Release> {
    await this.reaches('Deployed', revision === undefined ? '' : `at revision ${revision}.`);
    return this.protected();
  }

  protected(): Promise<Release> {
    return this.until('protected', (release) => hasFinalizer(release, UNINSTALL_FINALIZER));
  }

  history(): Promise<string[]> {
    return historyOf(this.target.client, this.storage);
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

export type Reporting = KubeObject & {
  status?: { observedGeneration?: number; conditions: Condition[]; revision?: number };
};

/** Whether `Ready` has this reason, and such a message, for today's spec. */
export function isReported({ metadata, status }: Reporting, reason: string, message: string | RegExp): boolean {
  const ready = status?.conditions.find(({ type }) => type === 'Ready');
  if (ready?.reason !== reason || status?.observedGeneration !== metadata.generation) return false;
  return typeof message === 'string' ? ready.message.includes(message) : message.test(ready.message);
}

/** As in `['1 superseded', '2 deployed']`. */
export async function historyOf(client: Client, release: Key): Promise<string[]> {
  return (await readHistory(client, release)).map(({ number, status }) => `${number} ${status}`);
}

/**
 * For `afterEach`, in a file whose apps outlast its tests. With short periods, the Releases that earlier tests left
 * failing would be tried again for the rest of the file, which can take half a core.
 */
export async function suspendReleases({ client }: Pick<TestCluster, 'client'>): Promise<void> {
  const active = (await client.list(Releases)).filter(({ spec }) => !spec.suspend);
  await Promise.all(
    active.map(({ metadata }) =>
      new TestObject(client, Releases, metadata).edit({ suspend: true }).catch(ignoring(isNotFound)),
    ),
  );
}
