import { Releases, ReleaseSets, SET_LABEL, type Release, type ReleaseSet } from '@belay/api';
import { Secrets } from '@belay/k8s';
import { releaseNameOf } from '@belay/rollout';
import { expect } from 'vitest';
import { eventually, type World } from '../harness';
import { isReported } from '../harness/releases';
import { simulateStatus, type SimulatedState } from '../harness/simulated-status';
import { createStrictly, TestObject } from '../harness/test-object';

export const PROD = { env: 'prod' };
export const CANARY = { ...PROD, ring: 'canary' };
export const CANARY_STAGE = { name: 'canary', selector: { matchLabels: { ring: 'canary' } } };

/** Makes the kubeconfig Secret of a cluster. */
export async function addCluster(
  world: World,
  namespace: string,
  name: string,
  labels: Record<string, string>,
  kubeconfig = 'never read',
): Promise<void> {
  const data = { value: Buffer.from(kubeconfig).toString('base64') };
  await world.client.create(Secrets, { metadata: { namespace, name, labels }, data });
}

/** A ReleaseSet in a test. By default it selects the clusters that have the labels `PROD`. */
export class TestSet extends TestObject<ReleaseSet> {
  private constructor(
    world: World,
    readonly namespace: string,
    readonly name: string,
  ) {
    super(world.client, ReleaseSets, { namespace, name });
  }

  static async create(world: World, namespace: string, template: object, more = {}, name = 'web'): Promise<TestSet> {
    const spec = { clusters: { selector: { matchLabels: PROD } }, template: { spec: template }, ...more };
    await createStrictly(world.client, ReleaseSets, { metadata: { namespace, name }, spec });
    return new TestSet(world, namespace, name);
  }

  editTemplate(spec: object): Promise<void> {
    return this.edit({ template: { spec } });
  }

  /** Waits until `Ready` has this reason, and such a message, for today's spec. */
  reaches(reason: string, message: string | RegExp = ''): Promise<ReleaseSet> {
    return this.until(`${reason} ${String(message)}`, (live) => isReported(live, reason, message));
  }

  member(cluster: string): TestObject<Release> {
    return new TestObject(this.client, Releases, {
      namespace: this.namespace,
      name: releaseNameOf(this.name, cluster),
    });
  }

  releases(): Promise<Release[]> {
    return this.client.list(Releases, { namespace: this.namespace, labelSelector: `${SET_LABEL.set}=${this.name}` });
  }

  /** By cluster, the value `v` of its Release, or `held` if that is suspended. */
  async versions(): Promise<Record<string, unknown>> {
    const entries = (await this.releases()).map(({ metadata, spec }) => [
      metadata.labels?.[SET_LABEL.cluster],
      spec.suspend ? 'held' : spec.values?.v,
    ]);
    return Object.fromEntries(entries) as Record<string, unknown>;
  }

  has(versions: Record<string, unknown>): Promise<void> {
    return eventually(async () => expect(await this.versions()).toEqual(versions));
  }

  /** Stands in for the deployer. */
  async report(cluster: string, state: SimulatedState = 'healthy'): Promise<void> {
    await simulateStatus(this.client, await this.member(cluster).get(), state);
  }

  /** Reports each Release that is not suspended as healthy, until the set has this reason. */
  async simulateUntil(reason = 'RolledOut', message = ''): Promise<ReleaseSet> {
    return eventually(async () => {
      const running = (await this.releases()).filter(({ spec }) => !spec.suspend);
      await Promise.all(running.map((release) => simulateStatus(this.client, release, 'healthy')));
      const set = await this.get();
      if (!isReported(set, reason, message)) throw new Error(`It is not ${reason}: ${JSON.stringify(set.status)}`);
      return set;
    });
  }
}
