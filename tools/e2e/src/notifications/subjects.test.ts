// What is not a plain Release, with every app in one process.
import { join } from 'node:path';
import { FLUX_FINALIZER, MODE_ANNOTATION } from '@belay/flux';
import { hasCondition } from '@belay/k8s';
import { BELAY_NAMESPACE, privateHome } from '@belay/sandbox';
import { beforeAll, expect, test } from 'vitest';
import { GROUP, TestEntry } from '../catalog/fixtures';
import { addCluster, PROD, TestSet } from '../fleet/sets';
import { eventually, testChart, useFlux, useSources, useWorld } from '../harness';
import { installFluxCrds } from '../harness/flux/crds';
import { releaseOf } from '../sources/scene';
import { setScene } from './scene';

const world = useWorld({ values: { singleProcess: true }, settings: { BELAY_RETRY_MAX: '1s', BELAY_RECHECK: '1s' } });
const flux = useFlux(world);
const sources = useSources(world, { start: false });
beforeAll(async () => void (await world.startApp('all')));

const BROKEN = { 'templates/broken.yaml': '{{ fail "this chart is broken" }}' };
const HALTS = { events: ['rollout.halted'] };
const firstAt = (receiver, path) => JSON.parse(receiver.accepted(path)[0].body).data;

test('the halt of a ReleaseSet is one message while its cluster is retried, and its end another', async () => {
  const { namespace, receiver, notify, heard } = await setScene(world);
  const [halts] = await Promise.all([notify('halts', HALTS), notify('failures', { events: ['release.failed'] })]);
  await addCluster(world, namespace, 'edge', PROD, world.kubeconfigText);
  const chart = await world.publish(await testChart({ files: BROKEN }));
  const set = await TestSet.create(world, namespace, { chart });
  await heard('halts', 1);
  const before = (await world.events({ type: 'release.failed', namespace })).length;
  await eventually(async () => (await world.events({ type: 'release.failed', namespace })).length >= before + 2);

  await set.editTemplate({ chart: await world.publish(await testChart({ version: '1.1.0' })) });
  await set.reaches('RolledOut');
  await halts.settled();
  expect(await heard('halts', 2)).toEqual(['rollout.halted web', 'rollout.recovered web']);
  expect(firstAt(receiver, '/halts')).toMatchObject({
    message: expect.stringMatching(/by cluster edge: .*this chart is broken/s),
    nextStep: `Run: belay why releaseset/web -n ${namespace}`,
  });
  expect(await heard('failures', 2)).toHaveLength(2);
  expect(firstAt(receiver, '/failures')).toMatchObject({ targetCluster: 'edge' });
});

test("the halt of a CatalogEntry is told to the platform's Notification, and to no tenant's", async () => {
  // The permissions on a new kind may reach the authorizer just after the catalog's first list of it.
  world.expectRefusal({ group: GROUP, verb: 'list' });
  const { namespace, receiver, notify, heard } = await setScene(world);
  const [platform] = await Promise.all([
    notify('platform', { ...HALTS, allNamespaces: true }, { namespace: BELAY_NAMESPACE }),
    notify('tenant', { events: ['rollout.halted', 'release.failed'] }),
  ]);
  const chartAt = async (version, files?) => world.publish(await testChart({ version, files }));
  const entry = await new TestEntry(world, 'db', { kind: 'Database', chart: await chartAt('1.0.0') }).served();
  const instance = await entry.create(namespace, 'orders');
  await instance.reaches('Deployed');
  await instance.onRelease.until('healthy', (release) => hasCondition(release, 'Healthy'));

  await entry.edit({ chart: await chartAt('1.1.0', BROKEN) });
  await Promise.all([heard('platform', 1), heard('tenant', 1)]);
  await entry.edit({ chart: await chartAt('1.2.0') });
  expect(await heard('tenant', 2)).toEqual(['release.failed orders', 'release.recovered orders']);
  expect(await heard('platform', 2)).toEqual(['rollout.halted db', 'rollout.recovered db']);
  expect(firstAt(receiver, '/platform')).toMatchObject({
    message: expect.stringContaining(`${namespace}/orders`),
    nextStep: 'Run: belay why catalogentry/db',
  });
  await platform.delete();
});

test('a HelmRelease that has lost its finalizer is one message, and getting it back another', async () => {
  const { namespace, receiver, notify, heard } = await setScene(world);
  await world.kubectl('annotate', 'namespace', namespace, `${MODE_ANNOTATION}=observe`);
  const notification = await notify('events');
  const web = await flux.create({ namespace, name: 'web' });
  await web.deployed();
  await flux.stop();
  await web.patch({ metadata: { finalizers: null } });
  await heard('events', 1);
  await web.patch({ metadata: { finalizers: [FLUX_FINALIZER] } });
  await notification.settled();
  expect(await heard('events', 2)).toEqual(['release.failed web', 'release.recovered web']);
  expect(firstAt(receiver, '/events')).toMatchObject({ object: { kind: 'HelmRelease' }, reason: 'FinalizerMissing' });
});

test('a Flux source that is making an artifact is no failure, and one that is gone is', async () => {
  const { namespace, notify, release, heard } = await setScene(world);
  await notify('events');
  await installFluxCrds(world.client, privateHome(join(world.dir, 'flux')), /^externalartifacts\./);
  const source = await sources.externalArtifact(namespace).create();
  const path = `externalartifact/${namespace}/app/app.tgz`;
  await source.advertise(sources.artifacts.store(path, (await testChart()).archive, '1.0.0'));
  const web = await releaseOf(world, source);
  await web.deployed(1);

  await source.advertise(null);
  await web.reaches('Deployed', 'has no artifact for its spec yet');
  // Releases are seen in the order of their changes, so a message about `web` would come before this one.
  await release('later', { error: 'broken' });
  expect(await heard('events', 1)).toEqual(['release.failed later']);
  await source.delete();
  expect(await heard('events', 2)).toEqual(['release.failed later', 'release.failed web']);
});
