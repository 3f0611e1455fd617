import { STORAGE_LABEL } from '@belay/api';
import { readHistory } from '@belay/helm';
import { beforeAll, expect } from 'vitest';
import {
  eventually,
  testChart,
  TestRelease,
  type TestCluster,
  type Replica,
  type RequestMatch,
  type World,
} from '../harness';
import { storageWritesIn } from '../harness/storage-writes';

type Spec = Record<string, unknown>;

/** For a hold that must also catch the retry of a request that has timed out under it. */
export const UNTIL_RELEASED = { times: Infinity };

export interface Rivals {
  namespace: string;
  owner: TestRelease;
  successor: TestRelease;
  /** The UID of the workload that the owner installed. */
  uid: string | undefined;
}

/** Creates Releases that all claim the Helm release `web`, by default with the same chart. */
export class Claims {
  private chart: unknown;

  /** Call it at the top of a test file, after `useWorld`. */
  constructor(
    private readonly world: World,
    hooks: string[] = [],
  ) {
    beforeAll(async () => {
      this.chart = await world.publish(await testChart({ hooks }));
    });
  }

  claim(namespace: string, name: string, spec: Spec = {}, target?: TestCluster): Promise<TestRelease> {
    const whole = { releaseName: 'web', chart: this.chart, ...spec };
    return TestRelease.create(this.world, { namespace, name }, whole, target);
  }

  /** Deploys the Release `owner` in a new tenant namespace. */
  async owned(spec: Spec = {}): Promise<Omit<Rivals, 'successor'>> {
    const namespace = await this.world.namespace({ tenant: true });
    const owner = await this.claim(namespace, 'owner', spec);
    await settled(owner);
    return { namespace, owner, uid: (await owner.workload())?.uid };
  }

  /** Deploys `owner`, and has the Release `successor` wait behind it. */
  async rivals(successorSpec: Spec = {}): Promise<Rivals> {
    const owned = await this.owned();
    const successor = await this.claim(owned.namespace, 'next', successorSpec);
    await successor.reaches('OwnershipConflict', 'next in line');
    return { ...owned, successor };
  }

  /** Unlike `world.operations`, this includes what Belay does in the local cluster as a kubeconfig's user. */
  operationsOfAnyone(namespace: string): string[] {
    return storageWritesIn(this.world.writes({ namespace })).flatMap(({ operation }) => operation ?? []);
  }

  /** The reasons of the events about one Release. */
  async eventReasons({ namespace, name }: TestRelease): Promise<string[]> {
    return (await this.world.events({ namespace, name })).map(({ reason }) => reason);
  }

  async ownerLabelOn({ storage }: TestRelease): Promise<string | undefined> {
    return (await readHistory(this.world.client, storage)).at(-1)?.labels[STORAGE_LABEL.owner];
  }
}

/** Waits until the Release is deployed and owns its record, and no app has anything left to write there. */
export async function settled(release: TestRelease, revision = 1): Promise<void> {
  const { metadata } = await release.deployed(revision);
  await eventually(async () => {
    const { owner, phase, inventory, lock, intent, previousOwner, inheritedStamp } =
      (await release.record())?.spec ?? {};
    expect([owner?.uid, phase, inventory?.revision]).toEqual([metadata.uid, 'Owned', revision]);
    expect([lock, intent, previousOwner, inheritedStamp].filter(Boolean)).toEqual([]);
  });
}

/** Waits until the owner has gone and the successor runs the very objects that it made. */
export async function handedOver({ owner, successor, uid }: Omit<Rivals, 'namespace'>, revision = 1): Promise<void> {
  await owner.gone();
  await settled(successor, revision);
  expect(await successor.workload()).toMatchObject({ uid });
}

/** Waits for a whole reconcile that began after this call. `request` is the one with which each reconcile begins. */
export async function reconcilesAgain({ proxy }: Replica, request: RequestMatch): Promise<void> {
  const before = proxy.count(request);
  await eventually(() => proxy.count(request) >= before + 2);
}

/** Creation times have whole seconds. After this, a new Release is younger whatever its name. */
export async function aSecondAfter(release: TestRelease): Promise<void> {
  const created = Date.parse((await release.get()).metadata.creationTimestamp);
  await eventually(() => Date.now() >= created + 1000);
}

/** Matches the name of each record of a release in this namespace. */
export function recordIn(namespace: string): RegExp {
  return new RegExp(`^${namespace}\\.`);
}

/** Stores a kubeconfig, and returns the `spec.kubeConfig` that names it. */
export async function kubeConfigIn(world: World, namespace: string, name: string, text: string): Promise<Spec> {
  const data = { value: Buffer.from(text).toString('base64') };
  await world.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name }, data });
  return { secretRef: { name, key: 'value' } };
}
