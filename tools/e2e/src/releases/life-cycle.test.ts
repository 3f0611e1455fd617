import { describe, expect, test } from 'vitest';
import { eventually, testChart, TestRelease, useWorld } from '../harness';

const world = useWorld();

const sources = {
  'an HTTP repository': (chart) => world.publish(chart),
  'an OCI registry': (chart) => world.push(chart),
  'a ConfigMap': (chart, namespace) => world.chartInConfigMap(chart, namespace),
};

async function runLifeCycle(serve, helm: 3 | 4) {
  const namespace = await world.namespace({ tenant: true });
  const person = async (...args) => JSON.parse(await world[`helm${helm}`](...args, '-n', namespace, '-o', 'json'));
  const deployment = () => world.get({ apiVersion: 'apps/v1', kind: 'Deployment', namespace, name: 'web-app' });

  const chart = await serve(await world.scaffoldChart({ helm }), namespace);
  const web = await TestRelease.create(world, { namespace, name: 'web' }, { chart });
  expect((await web.deployed(1)).status).toMatchObject({ revision: 1, chartName: 'app', chartVersion: '1.0.0' });
  expect(await person('list')).toMatchObject([{ name: 'web', revision: '1', status: 'deployed', chart: 'app-1.0.0' }]);

  await web.edit({ values: { replicaCount: 3 } });
  await web.deployed(2);
  expect(await deployment()).toMatchObject({ spec: { replicas: 3 } });

  await web.edit({ chart: await serve(await world.scaffoldChart({ helm, version: '1.1.0' }), namespace) });
  expect((await web.deployed(3)).status.chartVersion).toBe('1.1.0');
  expect(await person('history', 'web')).toMatchObject([
    { revision: 1, status: 'superseded', description: 'Install complete' },
    { revision: 2, status: 'superseded', description: 'Upgrade complete' },
    { revision: 3, status: 'deployed', chart: 'app-1.1.0' },
  ]);

  await web.delete();
  await web.gone();
  expect(await web.history()).toEqual([]);
  expect(await deployment()).toBeUndefined();
  await eventually(async () => expect(await web.record()).toBeUndefined());
  return namespace;
}

const operationsByApp = () =>
  world.storageWrites(({ operation }) => operation !== undefined).map(({ app, operation }) => `${app} ${operation}`);
const ONE_CYCLE = ['deployer install', 'deployer upgrade', 'deployer upgrade', 'finalizer uninstall'];

describe.each([3, 4] as const)('under Helm %i', (helm) => {
  test.each(Object.keys(sources))(
    'the chart of `helm create` is installed, upgraded and uninstalled from %s',
    async (source) => {
      await world.startApps({ helm });
      await runLifeCycle(sources[source], helm);
      expect(operationsByApp()).toEqual(ONE_CYCLE);
    },
  );
});

test.each([3, 4] as const)('with NATS stopped, the life cycle under Helm %i is the same', async (helm) => {
  await world.nats.stop();
  await world.startApps({ helm });
  for (const serve of Object.values(sources)) await runLifeCycle(serve, helm);
  expect(operationsByApp()).toEqual([...ONE_CYCLE, ...ONE_CYCLE, ...ONE_CYCLE]);
});

test('a life cycle is published on the stream and as Kubernetes Events, and costs few writes', async () => {
  await world.startApps();
  const namespace = await world.namespace({ tenant: true });
  const web = await TestRelease.create(
    world,
    { namespace, name: 'web' },
    { chart: await world.publish(await testChart()) },
  );
  await web.deployed(1);
  await eventually(async () => (await web.record())?.spec.intent === undefined);
  await web.edit({ values: { a: 1 } });
  await web.deployed(2);
  // Each operation locks the record, journals its start, its wait and its end, and unlocks it.
  // The install also creates the record, and clears the intent.
  const recordWrites = world.writes({ resource: 'ownerships', user: /^belay-/, status: [200, 201] });
  expect(recordWrites.length).toBeLessThanOrEqual(12);
  await web.delete();
  await web.gone();

  await eventually(async () =>
    expect((await world.events()).map(({ subject }) => subject)).toEqual(
      ['ownership.granted', 'release.deployed', 'release.deployed', 'ownership.released', 'release.uninstalled'].map(
        (event) => `belay.v1.${event}.release.${namespace}.web`,
      ),
    ),
  );
  await eventually(async () => {
    const reasons = await world.kubectl('get', 'events', '-n', namespace, '-o', 'jsonpath={.items[*].reason}');
    expect(reasons.split(' ').sort()).toEqual(['Granted', 'Installed', 'Released', 'Uninstalled', 'Upgraded']);
  });
});
