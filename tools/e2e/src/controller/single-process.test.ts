import { APP_NAMES } from '@belay/api';
import { findLiveReplicas } from '@belay/controller';
import { ensurePrograms } from '@belay/programs';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { addCluster, PROD, TestSet } from '../fleet/sets';
import { eventually, testChart, useWorld } from '../harness';
import { createWeb } from '../releases/scene';

const world = useWorld({ values: { singleProcess: true } });
const accountOf = (app) => `system:serviceaccount:belay-system:belay-${app}`;

test('one process runs every app, each as its own ServiceAccount, and they share their watches', async () => {
  const all = await world.startApp('all');
  // A file this large is parsed in a worker thread, which has a bundle of its own.
  const web = await createWeb(world, { valuesYaml: `# ${'x'.repeat(200_000)}\nn: 1` });
  await web.deployed(1);
  await web.edit({ values: { n: 2 } });
  await web.deployed(2);
  await web.delete();
  await web.gone();
  expect(await web.workload()).toBeUndefined();
  await eventually(async () => {
    const sources = (await world.events({ namespace: web.namespace })).map(({ source }) => source.split('/')[2]);
    expect(new Set(sources)).toEqual(new Set(['ownership', 'deployer', 'finalizer']));
  });

  const namespace = await world.namespace();
  const set = await TestSet.create(world, namespace, { chart: await world.publish(await testChart()) });
  await set.reaches('NoClusters');
  await addCluster(world, namespace, 'here', PROD, world.kubeconfigText);
  await set.reaches('RolledOut');

  const requests = world.plane.requests().filter(({ user }) => user === accountOf('all'));
  expect(requests.filter(({ impersonated }) => !impersonated)).toEqual([]);
  const users = (verb, resource) =>
    new Set(
      requests.filter((each) => each.verb === verb && each.resource === resource).map((each) => each.impersonated),
    );
  expect(users('create', 'ownerships')).toEqual(new Set([accountOf('ownership')]));
  expect(users('create', 'releases')).toEqual(new Set([accountOf('fleet')]));
  expect(users('create', 'leases')).toEqual(new Set(APP_NAMES.map(accountOf)));
  expect(users('watch', 'ownerships').size).toBe(1);
  expect(all.logs().filter(({ msg }) => msg === 'connected to NATS')).toHaveLength(1);

  const metrics = await all.metrics();
  for (const app of APP_NAMES) expect(metrics).toContain(`belay_ready{job="belay-${app}"} 1`);
  await execa((await ensurePrograms(['promtool'])).promtool, ['check', 'metrics'], { input: metrics });

  expect(await findLiveReplicas(world.client, 'belay-system')).toHaveLength(APP_NAMES.length);
  expect(await all.stop()).toMatch(/\b0\b/);
  expect(await findLiveReplicas(world.client, 'belay-system')).toEqual([]);
});

test('the chart then has one Deployment, to whose Pods the webhook goes', async () => {
  const list = async (kind) => JSON.parse(await world.kubectl('get', kind, '-n', 'belay-system', '-o', 'json')).items;
  const deployments = await list('deployments');
  expect(deployments.map(({ metadata }) => metadata.name)).toEqual(['belay-all']);
  const { metadata, spec } = deployments[0].spec.template;
  const webhook = (await list('services')).find((each) => each.metadata.name === 'belay-metadata-guard');
  expect(metadata.labels).toMatchObject(webhook.spec.selector);
  expect(spec.containers[0].env).toContainEqual({ name: 'BELAY_WEBHOOK_SERVICE', value: webhook.metadata.name });
  expect(spec.containers[0].resources.limits).toEqual({ memory: '3Gi' });
});
