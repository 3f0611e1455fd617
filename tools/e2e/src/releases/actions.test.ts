import { afterEach, beforeAll, expect, test } from 'vitest';
import {
  eventually,
  REFUSED_MIDWAY as REFUSED,
  refuseMidway,
  suspendReleases,
  testChart,
  TestRelease,
  useWorld,
} from '../harness';
import { claim, crd, createWeb, deployment, jobWrites, reconciledAgain, uidOf } from './scene';

const world = useWorld({ settings: { BELAY_RECHECK: '500ms', BELAY_RETRY_MAX: '1s' } });
beforeAll(() => Promise.all([world.startApps(), refuseMidway(world)]));
afterEach(() => suspendReleases(world));

const configMap = (name: string, metadata = {}) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name, ...metadata },
});
const created = (web: TestRelease) =>
  jobWrites(world, web).flatMap((write) => (write.startsWith('create') ? write.replace('create web-', '') : []));
const ONCE = { retries: 0, whenExhausted: 'Stop' };

test('each action skips its own hooks, and keeps them in the revision', async () => {
  const hooks = ['install', 'upgrade', 'rollback'].flatMap((action) => [`pre-${action}`, `post-${action}`]);
  const skip = { skipHooks: true };
  const remediation = { retries: 0, rollback: true };
  const web = await createWeb(world, { install: skip, rollback: skip, remediation }, hooks);
  await web.deployed(1);
  await web.edit({ values: { objects: [REFUSED] } });
  await web.reaches('UpgradeFailed', 'rolled back to revision 1');
  expect(created(web)).toEqual(['pre-upgrade']);

  await web.edit({ upgrade: skip, rollback: null, values: { objects: [REFUSED], n: 2 } });
  await web.reaches('UpgradeFailed', 'rolled back to revision 3');
  expect(created(web)).toEqual(['pre-upgrade', 'pre-rollback', 'post-rollback']);
});

test('an install and an upgrade each have their own wait and timeout', async () => {
  const namespace = await world.namespace({ tenant: true });
  const chart = await world.chartInConfigMap(await testChart(), namespace);
  world.workloads.hold({ namespace });
  const terms = { timeout: '1h', install: { wait: false }, upgrade: { timeout: '1s' }, remediation: ONCE };
  const values = { objects: [deployment('never-ready')] };
  const web = await TestRelease.create(world, { namespace, name: 'web' }, { chart, values, ...terms });
  await web.deployed(1);
  await web.edit({ values: { n: 2 } });
  await web.reaches('UpgradeFailed', 'Timed out waiting');
});

test('a test and an uninstall each have their own timeout', async () => {
  const namespace = await world.namespace({ tenant: true });
  const chart = await world.chartInConfigMap(await testChart({ hooks: ['pre-delete'] }), namespace);
  const tested = await world.chartInConfigMap(await testChart({ name: 'tested', hooks: ['test'] }), namespace);
  world.workloads.hold({ namespace });
  const [web, db] = await Promise.all([
    TestRelease.create(world, { namespace, name: 'web' }, { chart, timeout: '1h', deletion: { timeout: '1s' } }),
    TestRelease.create(
      world,
      { namespace, name: 'db' },
      { chart: tested, timeout: '1h', test: { enable: true, timeout: '1s' }, remediation: ONCE },
    ),
  ]);
  await db.reaches('TestFailed', 'did not end in time');
  await web.deployed(1);
  await web.delete();
  await web.until('timed out', ({ status }) =>
    status.conditions.some(({ message }) => message.includes('did not end in time')),
  );
});

test('cleanupOnFail deletes what the failed upgrade added but for data, and a retry makes it again', async () => {
  const old = configMap('old');
  const terms = { upgrade: { cleanupOnFail: true }, remediation: ONCE, values: { objects: [old] } };
  const web = await createWeb(world, terms, ['post-upgrade']);
  const { namespace } = web;
  await web.deployed(1);
  const failing = world.workloads.fail({ namespace, hook: 'post-upgrade' });
  const objects = [old, configMap('new'), claim('data')];
  const exist = async () => (await Promise.all(objects.map((each) => uidOf(world, each, namespace)))).map(Boolean);
  await web.edit({ wait: false, values: { objects } });
  await web.reaches('UpgradeFailed', 'No retries are left');
  expect(await exist()).toEqual([true, false, true]);

  failing.release();
  await web.edit({ remediation: { retries: 1 } });
  await web.deployed(2);
  expect(await exist()).toEqual([true, true, true]);
});

test('keepLastFailure rolls back between attempts, and not after the last', async () => {
  const web = await createWeb(world, { remediation: { retries: 1, rollback: true, keepLastFailure: true } });
  await web.deployed(1);
  await web.edit({ values: { objects: [REFUSED] } });
  await web.reaches('UpgradeFailed', 'No retries are left');
  await reconciledAgain(web, 'UpgradeFailed');
  expect(await web.history()).toEqual(['1 superseded', '2 failed', '3 deployed', '4 failed']);
});

test('an install has its own retries, and retryInterval replaces the back-off', async () => {
  const install = { remediation: { retries: 5, retryInterval: '24h' } };
  const web = await createWeb(world, { install, remediation: ONCE, values: { objects: [REFUSED] } });
  const { status, metadata } = await web.reaches('InstallFailed', 'tries again by itself');
  const pause = Date.parse(status.nextAttemptAt) - Date.parse(metadata.creationTimestamp);
  expect(pause).toBeGreaterThanOrEqual(24 * 3_600_000);
});

test('install.crds is for the install alone', async () => {
  const namespace = await world.namespace();
  const definition = crd('by-action.example.com');
  const packaged = await testChart({ files: { 'crds/databases.yaml': JSON.stringify(definition) } });
  const chart = await world.chartInConfigMap(packaged, 'belay-system');
  const spec = { chart, targetNamespace: namespace, install: { crds: 'Skip' }, crds: 'Create' };
  const web = await TestRelease.create(world, { namespace: 'belay-system', name: 'by-action' }, spec);
  await web.deployed(1);
  await reconciledAgain(web);
  expect(await uidOf(world, definition)).toBeUndefined();
  await web.edit({ values: { n: 2 } });
  await web.deployed(2);
  expect(await uidOf(world, definition)).toBeDefined();
});

test('skipSchemaValidation deploys values that the schema refuses', async () => {
  const namespace = await world.namespace({ tenant: true });
  const schema = JSON.stringify({ properties: { size: { type: 'integer' } } });
  const chart = await world.chartInConfigMap(await testChart({ files: { 'values.schema.json': schema } }), namespace);
  const web = await TestRelease.create(world, { namespace, name: 'web' }, { chart, values: { size: 'large' } });
  await web.reaches('InstallFailed', 'size');
  await web.edit({ skipSchemaValidation: true });
  await web.deployed(1);
});

test('a change of commonMetadata is an upgrade, and changes no Pod template', async () => {
  const web = await createWeb(world, { values: { objects: [deployment('app', { labels: { team: 'chart' } })] } });
  const read = (): Promise<any> =>
    world.get({ apiVersion: 'apps/v1', kind: 'Deployment', namespace: web.namespace, name: 'app' });
  await web.deployed(1);
  const before = await read();
  await web.edit({ commonMetadata: { labels: { team: 'no', cost: '0123' }, annotations: { note: 'a\nb' } } });
  await web.deployed(2);
  const { metadata, spec } = await read();
  expect(metadata).toMatchObject({ labels: { team: 'no', cost: '0123' }, annotations: { note: 'a\nb' } });
  expect(spec).toEqual(before.spec);
});

test("drift detection leaves out an object with Flux's label or annotation", async () => {
  const exempt = { 'helm.toolkit.fluxcd.io/driftDetection': 'disabled' };
  const objects = [configMap('a', { labels: exempt }), configMap('b', { annotations: exempt }), configMap('c')];
  const web = await createWeb(world, { values: { objects }, driftDetection: { mode: 'warn' }, interval: '1s' });
  await web.deployed(1);
  for (const name of ['a', 'b', 'c']) await world.kubectl('delete', 'configmap', name, '-n', web.namespace);
  const drift = await eventually(async () => (await web.get()).status.drift ?? false);
  expect(drift).toEqual([`ConfigMap ${web.namespace}/c is missing`]);
});
