import { UNINSTALL_FINALIZER } from '@belay/api';
import { afterAll, afterEach, expect } from 'vitest';
import { RELEASE, Subject } from '../guard/subject';
import { eventually, testChart, TestRelease, type PackagedChart, type Replica, type World } from '../harness';
import { Deployments } from './deployments';

interface Tenant {
  namespace: string;
  packaged: PackagedChart;
  create: (name: string, spec?: object) => Promise<TestRelease>;
}

interface Scene {
  apps: Deployments;
  /** A new tenant's namespace, and a way to make Releases in it. */
  tenant: (hooks?: string[]) => Promise<Tenant>;
  /** Changes the values with a PUT that would drop the finalizer, through the next replica of the guard. */
  replaceValues: (release: TestRelease, values: object) => Promise<void>;
  /** What every replica has logged, stopped ones too. */
  logLines: () => ReturnType<Replica['logs']>;
  eventsOf: (release: TestRelease) => ReturnType<World['events']>;
}

/** Call it after `useWorld`. After each test, every line logged about a release must name it and its reconcile. */
export function useDeployments(world: World): Scene {
  const apps = new Deployments(world);
  const namespaces: string[] = [];
  const logLines: Scene['logLines'] = () => apps.ever.flatMap((replica) => replica.logs());

  afterEach(() => {
    const lines = logLines().filter(
      (line) => /\bhelm\b/.test(line.msg) || namespaces.some((name) => JSON.stringify(line).includes(`${name}/`)),
    );
    const unnamed = lines.filter(({ release, reconcileId }) => !/^[^/]+\/[^/]+$/.test(String(release)) || !reconcileId);
    expect(unnamed).toEqual([]);
  });
  afterAll(() => apps.close());

  return {
    apps,
    async tenant(hooks = []) {
      const namespace = await world.namespace({ tenant: true });
      const packaged = await testChart({ hooks });
      const chart = await world.chartInConfigMap(packaged, namespace);
      namespaces.push(namespace);
      return {
        namespace,
        packaged,
        create: (name, spec) => TestRelease.create(world, { namespace, name }, { chart, ...spec }),
      };
    },
    async replaceValues(release, values) {
      const subject = new Subject(world, RELEASE, { namespace: release.namespace, name: release.name });
      const spec = { ...(await release.get()).spec, values };
      await apps.hangUp();
      // It is refused if a status is written between its read and its write.
      const { metadata } = await eventually(() => subject.rebuild({ spec }));
      expect(metadata.finalizers).toEqual([UNINSTALL_FINALIZER]);
    },
    logLines,
    eventsOf: ({ namespace, name }) => world.events({ namespace, name }),
  };
}
