import { expect, test } from 'vitest';
import { eventually, testChart, TestRelease, useWorld } from '../harness';

// Nothing here may depend on a recheck.
const world = useWorld({ settings: { BELAY_RECHECK: '10m' } });

const store = (namespace, password) =>
  world.apply({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { namespace, name: 'shared' },
    stringData: { 'values.yaml': `password: ${password}` },
  });
const create = (namespace, name, spec) => TestRelease.create(world, { namespace, name }, spec);

test('a dependency that reads the same Secret is upgraded first, also through a Release that does not', async () => {
  const { deployer } = await world.startApps({ proxy: true });
  const namespace = await world.namespace({ tenant: true });
  await store(namespace, 'old');
  const chart = await world.publish(await testChart());
  const valuesFrom = [{ kind: 'Secret', name: 'shared' }];
  const db = await create(namespace, 'db', { chart, valuesFrom });
  const api = await create(namespace, 'api', { chart, valuesFrom, dependsOn: [{ name: 'db' }] });
  const cache = await create(namespace, 'cache', { chart, dependsOn: [{ name: 'db' }] });
  const web = await create(namespace, 'web', { chart, valuesFrom, dependsOn: [{ name: 'cache' }] });
  for (const release of [db, api, cache, web]) await release.deployed(1);

  // The dependency can neither start nor say that it is about to, so its status stays Ready.
  const forever = { times: Infinity };
  const stalls = [
    deployer.proxy.hold({ write: true, resource: 'ownerships', name: (await db.record()).metadata.name }, forever),
    deployer.proxy.hold({ write: true, resource: 'releases', namespace, name: 'db' }, forever),
  ];
  await store(namespace, 'new');
  await api.reaches('DependencyNotReady', `Release ${namespace}/db is not ready`);
  await web.reaches('DependencyNotReady', `Release ${namespace}/cache has a dependency that goes first`);
  await db.deployed(1);

  for (const stall of stalls) stall.release();
  for (const release of [db, api, web]) await release.deployed(2);
  const [dbDone] = world.storageWrites({ ...db.storage, revision: 2, status: 'deployed' });
  const begun = world.storageWrites({ namespace, name: ['api', 'web'], operation: 'upgrade' });
  expect(begun.map(({ time }) => time > dbDone.time)).toEqual([true, true]);
});

test('a dependency gets its new chart version first, though its interval is far off and another replica has it', async () => {
  await world.startApps();
  await world.startApp('deployer');
  const namespace = await world.namespace({ tenant: true });
  // The dependencies use another repository, so the dependent's own index says nothing about their versions.
  const repository = await world.startRepository();
  const chart = { ...repository.publish(await testChart({ hooks: ['pre-upgrade'] })), version: '1.x' };
  const names = ['db-1', 'db-2', 'db-3', 'db-4'];
  const dependencies = await Promise.all(names.map((name) => create(namespace, name, { chart, interval: '1h' })));
  const web = await create(namespace, 'web', {
    chart: { ...(await world.publish(await testChart())), version: '1.x' },
    interval: '1s',
    dependsOn: names.map((name) => ({ name })),
  });
  await web.deployed(1);

  const migration = world.workloads.hold({ namespace, hook: 'pre-upgrade' });
  repository.publish(await testChart({ version: '1.1.0', hooks: ['pre-upgrade'] }));
  await world.publish(await testChart({ version: '1.1.0' }));
  await web.reaches('DependencyNotReady');
  await migration.arrived;
  expect(await web.history()).toEqual(['1 deployed']);
  migration.release();
  for (const release of [...dependencies, web]) await release.deployed(2);
});

test('a dependency gets its new chart version first, though its dependent has long been not Ready', async () => {
  await world.startApps();
  await world.startApp('deployer');
  const namespace = await world.namespace({ tenant: true });
  const names = ['db-1', 'db-2', 'db-3', 'db-4'];
  const web = await create(namespace, 'web', {
    chart: await world.publish(await testChart()),
    valuesFrom: [{ kind: 'Secret', name: 'shared' }],
    dependsOn: names.map((name) => ({ name })),
  });
  const [{ lastTransitionTime }] = (await web.reaches('DependencyNotReady')).status.conditions;
  await eventually(() => Date.now() > Date.parse(lastTransitionTime) + 1000);
  const repository = await world.startRepository();
  const chart = { ...repository.publish(await testChart()), version: '1.x' };
  const dependencies = await Promise.all(names.map((name) => create(namespace, name, { chart, interval: '1h' })));
  await web.reaches('InvalidValues');

  repository.publish(await testChart({ version: '1.1.0' }));
  await store(namespace, 'new');
  await web.deployed(1);
  for (const release of dependencies) expect(await release.history()).toEqual(['1 superseded', '2 deployed']);
});
