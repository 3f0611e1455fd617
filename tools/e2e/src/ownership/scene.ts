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

type Spec = Record<string, unknown>;

/** For a hold that must also catch the retry of a request that has timed out under it. */
export const UNTIL_RELEASED = { times: Infinity };

export interface Rivals {
  namespace: string;
  owner: TestRelease;
  successor: TestRelease;
  /** Of the workload, as the owner installed it. */
  uid: string | undefined;
}

/** Releases that all name the Helm release `web`, and by default one chart. */
export class Scene {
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

  /** The Release `owner`, deployed in a new tenant namespace. */
  async owned(spec: Spec = {}): Promise<Omit<Rivals, 'successor'>> {
    const namespace = await this.world.namespace({ tenant: true });
    const owner = await this.claim(namespace, 'owner', spec);
    await settled(owner);
    return { namespace, owner, uid: (await owner.workload())?.uid };
  }

  /** The same, with the Release `successor` waiting behind it. */
  async rivals(heirSpec: Spec = {}): Promise<Rivals> {
    const owned = await this.owned();
    const successor = await this.claim(owned.namespace, 'heir', heirSpec);
    await successor.reaches('OwnershipConflict', 'next in line');
    return { ...owned, successor };
  }

  /** What the apps have had helm do during this test. */
  helmCommands(): string[] {
    return this.world.helmRuns({ command: /^(?!version)/ }).map(({ command }) => command);
  }

  /** The reasons of the events about one Release. */
  async told({ namespace, name }: TestRelease): Promise<string[]> {
    return (await this.world.events({ namespace, name })).map(({ reason }) => reason);
  }

  async stampOn({ storage }: TestRelease): Promise<string | undefined> {
    return (await readHistory(this.world.client, storage)).at(-1)?.labels[STORAGE_LABEL.owner];
  }
}

/** Waits until it is deployed and owns its record, and no app has anything left to write there. */
export async function settled(release: TestRelease, revision = 1): Promise<void> {
  const { metadata } = await release.deployed(revision);
  await eventually(async () => {
    const { owner, phase, inventory, lock, intent, previousOwner, inheritedStamp } =
      (await release.record())?.spec ?? {};
    expect([owner?.uid, phase, inventory?.revision]).toEqual([metadata.uid, 'Owned', revision]);
    expect([lock, intent, previousOwner, inheritedStamp].filter(Boolean)).toEqual([]);
  });
}

/** Waits until the owner has gone and the heir runs the very objects that it made. */
export async function handedOver({ owner, successor, uid }: Omit<Rivals, 'namespace'>, revision = 1): Promise<void> {
  await owner.gone();
  await settled(successor, revision);
  expect(await successor.workload()).toMatchObject({ uid });
}

/** Waits until the app has made a whole pass that began after this call, told by the request that each begins with. */
export async function looksAgain({ proxy }: Replica, request: RequestMatch): Promise<void> {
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
