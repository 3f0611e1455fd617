import { expect, test } from 'vitest';
import { configMap, deploy } from '../deletion/scene';
import { eventually, testChart, TestRelease, useWorld } from '../harness';
import { widgetCrd } from '../helm/fixture';
import { kubeConfigIn } from '../ownership/claims';
import { deployment, reconciledAgain } from '../releases/scene';
import { belay, failing, FROM_SECRET, printing, setSecret, withRole } from './scene';

const world = useWorld({ settings: { BELAY_RECHECK: '1s' } });

const NEVER_READY = { annotations: { 'sandbox.belay.dev/outcome': 'hold' } };
const warningsOf = ({ namespace }: TestRelease) => world.events({ type: 'release.drifted', namespace });

test("a rollback starts during a wait, and stays through a new Secret, a new version, a person's helm and a restart", async () => {
  const { deployer } = await world.startApps();
  const namespace = await world.namespace({ tenant: true });
  await setSecret(world, namespace, 'password: one');
  const chart = { ...(await world.publish(await testChart())), version: '1.x' };
  const web = await deploy(world, { namespace, spec: { chart, interval: '1s', timeout: '30m', ...FROM_SECRET } });
  await web.edit({ values: { objects: [deployment('broken', NEVER_READY)] } });
  await web.reaches('Progressing', 'Waiting for Deployment');

  expect(await belay(world, web, 'rollback', 'web', '2')).toMatchObject(
    failing('revision 2, which is pending-upgrade'),
  );
  expect(await belay(world, web, 'rollback', 'web', '--wait')).toMatchObject(
    printing(/It stays there.*belay resume web.*\n.*rolled back to revision 1, as revision 3/),
  );
  expect(await web.history()).toEqual(['1 superseded', '2 failed', '3 deployed']);
  expect(await world.get({ ...deployment('broken'), namespace, name: 'broken' })).toBeUndefined();

  await setSecret(world, namespace, 'password: two');
  await world.publish(await testChart({ version: '1.1.0' }));
  await deployer.stop();
  await world.startApp('deployer');
  await world.helm('rollback', 'web', '2', '-n', namespace);
  const { status } = await web.reaches('RolledBack', 'as revision 5');
  expect([status.chartVersion, (await web.workload()).values]).toEqual(['1.0.0', { objects: [], password: 'one' }]);
  await eventually(async () => expect(await warningsOf(web)).toMatchObject([{ reason: 'RevisionReplaced' }]));

  expect((await belay(world, web, 'history', 'web')).stdout.split('\n').slice(1)).toEqual([
    expect.stringMatching(/^1 +superseded +\S+ +Belay +app-1.0.0 +Install\.$/),
    expect.stringMatching(/^2 +failed .* Values: ~objects\. Objects: \+Deployment broken, ~ConfigMap web\.$/),
    expect.stringMatching(/^3 .* Belay,on-request .* Rollback to 1\. .* Objects: -Deployment broken/),
    expect.stringMatching(/^4 .* helm .* Rollback to 2\./),
    expect.stringMatching(/^5 +deployed .* Belay,on-request /),
  ]);

  await web.edit({ values: { objects: [] } });
  await web.deployed(6);
  const { revisions } = JSON.parse((await belay(world, web, 'history', 'web', '-o', 'json')).stdout);
  expect(revisions.at(-1)).toMatchObject({
    chart: { version: '1.1.0' },
    changes: { since: 5, chart: { version: '1.0.0' }, values: { added: [], changed: ['password'], removed: [] } },
  });
  expect(await web.workload()).toMatchObject({ chartVersion: '1.1.0', values: { password: 'two' } });
  expect(await world.events({ type: 'release.failed', namespace })).toEqual([]);
});

test("a rollback does not wait behind the Release's own upgrade, which waits for a helm slot", async () => {
  await world.startApps({ settings: { BELAY_CONCURRENCY: '1' } });
  const web = await deploy(world);
  await web.edit({ values: { n: 2 } });
  await web.deployed(2);
  const loop = '{{ $all := until 100000 }}{{ range $all }}{{ range $all }}{{ end }}{{ end }}';
  const chart = await world.publish(await testChart({ name: 'endless', files: { 'templates/loop.yaml': loop } }));
  const looping = await TestRelease.create(world, { namespace: web.namespace, name: 'looping' }, { chart });
  await eventually(async () => (await looping.record())?.spec.lock !== undefined);
  await web.edit({ values: { n: 3 } });
  await web.reaches('Progressing', 'waiting for its turn');

  await belay(world, web, 'rollback', 'web', '1');
  await web.reaches('RolledBack', 'as revision 3');
  expect((await looping.record()).spec.attempts).toBeUndefined();
  await looping.delete();
});

test('a retry stops the hook that a rollback waits for', async () => {
  await world.startApps();
  const web = await deploy(world, { hooks: ['pre-upgrade'], spec: { timeout: '30m' } });
  const hook = world.workloads.hold({ namespace: web.namespace, hook: 'pre-upgrade' });
  await web.edit({ values: { n: 2 } });
  await hook.arrived;
  await belay(world, web, 'rollback', 'web', '1');
  await web.reaches('Progressing', /rollback for revision 3 .*web-pre-upgrade/);

  expect(await belay(world, web, 'retry', 'web')).toMatchObject(printing('This stops its hook Job'));
  await web.reaches('RolledBack', 'to revision 1, as revision 4');
  expect(await web.history()).toEqual(['1 superseded', '2 failed', '3 failed', '4 deployed']);
});

test('a wrong revision changes nothing, and someone who may not read Secrets can roll back to a given one', async () => {
  await world.startApps();
  const web = await deploy(world, { spec: { maxHistory: 2 } });
  for (const n of [2, 3]) {
    await web.edit({ values: { n } });
    await web.deployed(n);
  }
  const asEditor = await withRole(world, web.namespace, 'edit');
  const rollBack = (...args: string[]) => belay(world, web, 'rollback', 'web', ...args);
  expect(await rollBack('1')).toMatchObject(failing('has no revision 1: it has 2, 3'));
  expect(await rollBack('3')).toMatchObject(failing('is at revision 3 already'));
  expect(await rollBack('0')).toMatchObject(failing('a whole number', 2));
  expect(await rollBack('4', ...asEditor)).toMatchObject(failing('has no revision 4'));
  expect(await rollBack(...asEditor)).toMatchObject(failing("may not read.*Give a revision's number"));
  expect((await web.get()).metadata.annotations).toBeUndefined();

  expect(await rollBack('1', '--wait', ...asEditor)).toMatchObject(
    failing(/was not checked[^]*to revision 1 failed: .* has no revision 1.* another belay rollback/),
  );
  expect(await web.history()).toEqual(['2 superseded', '3 deployed']);
  expect(await rollBack('2', '--wait', ...asEditor)).toMatchObject(printing('to revision 2, as revision 4'));
});

test('through a kubeconfig, a rollback outlasts a suspension, holds a redeploy back, and ends with resume', async () => {
  await world.startApps();
  const namespace = await world.namespace({ tenant: true });
  const kubeConfig = await kubeConfigIn(world, namespace, 'edge', world.kubeconfigText);
  const web = await deploy(world, { namespace, spec: { kubeConfig } });
  await web.edit({ values: { n: 2 } });
  await web.deployed(2);
  expect(await belay(world, web, 'rollback', 'web', '--wait')).toMatchObject(printing('revision 1, as revision 3'));
  expect(await belay(world, web, 'rollback', 'web')).toMatchObject(failing('no earlier good revision'));

  expect(await belay(world, web, 'suspend', 'web')).toMatchObject(printing('rollback to revision 1 stands'));
  expect(await belay(world, web, 'redeploy', 'web', '--wait')).toMatchObject({
    ...printing('is rolled back, which holds the redeploy back until you run: belay resume web'),
    ...failing('revision 1, as revision 3'),
  });
  expect(await belay(world, web, 'resume', 'web')).toMatchObject(printing('ends its rollback'));
  await web.deployed(4);
  expect((await web.workload()).values).toMatchObject({ n: 2 });
});

test('no command goes by a status from before the request', async () => {
  const { deployer } = await world.startApps();
  const web = await deploy(world, {
    objects: [deployment('app')],
    hooks: ['pre-upgrade'],
    spec: { approval: 'Manual' },
  });
  const held = await deploy(world, { spec: { approval: 'Manual' } });
  await held.edit({ values: { n: 1 } });
  await held.reaches('AwaitingApproval');
  await deployer.stop();
  await held.edit({ values: { n: 2 } });
  expect(await belay(world, held, 'approve', 'web')).toMatchObject(failing('no current plan. Nothing was approved'));
  expect(await world.kubectl('get', 'approvals', '-n', held.namespace, '-o', 'name')).toBe('');
  expect(await belay(world, web, 'redeploy', 'web', '--timeout', '1s')).toMatchObject(failing('no outcome after 1s'));

  const hook = world.workloads.hold({ namespace: web.namespace, hook: 'pre-upgrade' });
  const run = belay(world, web, 'redeploy', 'web', '--wait');
  let text = '';
  for (const stream of [run.stdout, run.stderr]) stream.on('data', (piece) => (text += piece));
  await eventually(() => text.includes('deployed again'));
  await world.startApp('deployer');
  await eventually(() => expect(text).toMatch(/revision 2 .*web-pre-upgrade/));
  hook.release();
  expect(await run).toMatchObject(printing('deployed at revision 2'));
});

test("a person's helm rollback is undone with no new approval, and a warning names belay rollback", async () => {
  await world.startApps();
  const web = await deploy(world);
  await web.edit({ values: { n: 2 } });
  await web.deployed(2);
  await web.edit({ approval: 'Manual' });
  await world.helm('rollback', 'web', '1', '-n', web.namespace);
  await web.deployed(4);
  const message = expect.stringMatching(new RegExp(`^Revision 3 .* run: belay rollback web -n ${web.namespace}$`));
  await eventually(async () => expect(await warningsOf(web)).toMatchObject([{ reason: 'RevisionReplaced', message }]));
});

test('a redeploy renders for an API that came later, and brings back what was deleted, in one revision', async () => {
  await world.startApps();
  const template = `{{ if .Capabilities.APIVersions.Has "later.example.com/v1" }}${JSON.stringify(configMap('extra'))}{{ end }}`;
  const chart = await world.publish(await testChart({ files: { 'templates/extra.yaml': template } }));
  const web = await deploy(world, { objects: [deployment('app')], spec: { chart } });
  const { namespace } = web;
  await world.run('kubectl', ['apply', '-f-'], { input: widgetCrd('later.example.com') });
  await eventually(async () => (await world.kubectl('api-versions')).includes('later.example.com'));
  await world.kubectl('delete', 'deployment/app', '-n', namespace);

  expect(await belay(world, web, 'redeploy', 'web', '--wait')).toMatchObject(printing('deployed at revision 2'));
  expect(await belay(world, web, 'history', 'web')).toMatchObject(
    printing(/on-request .* Redeploy\. Objects: \+ConfigMap extra\.$/),
  );
  await world.kubectl('get', 'deployment/app', 'configmap/extra', '-n', namespace);
  await web.patch({ metadata: { annotations: { 'belay.dev/redeploy': null } } });
  await reconciledAgain(web);
  expect(world.operations(web.storage)).toEqual(['install', 'upgrade']);
});

test('drift is corrected while a change waits for a dependency or a chart, and a check that times out is no drift', async () => {
  const { deployer } = await world.startApps({ proxy: true });
  const service = { apiVersion: 'v1', kind: 'Service', metadata: { name: 'web' }, spec: { ports: [{ port: 80 }] } };
  const web = await deploy(world, {
    objects: [service],
    spec: { interval: '1s', driftDetection: { mode: 'enabled' } },
  });
  const { namespace } = web;
  const comesBack = async (times: number) => {
    await world.kubectl('delete', 'service/web', '-n', namespace);
    await eventually(async () => (await warningsOf(web)).length === times);
    expect(await world.get({ ...service, namespace, name: 'web' })).toBeDefined();
  };
  await web.edit({ values: { n: 1 }, dependsOn: [{ name: 'none' }] });
  await web.reaches('DependencyNotReady');
  await comesBack(1);
  await web.edit({ dependsOn: null, chart: { configMapRef: { name: 'none' } } });
  await web.reaches('ChartUnavailable');
  await comesBack(2);

  const timeouts = deployer.proxy.fail({ resource: 'services', verb: 'patch' }, { status: 504, times: Infinity });
  const { status } = await web.reaches('ChartUnavailable', 'could not check Service');
  expect(status.drift).toBeUndefined();
  timeouts.release();
  await web.reaches('ChartUnavailable', /^ConfigMap/);
  expect((await warningsOf(web)).map(({ reason }) => reason)).toEqual(['DriftCorrected', 'DriftCorrected']);
  expect(await web.history()).toEqual(['1 deployed']);
});
