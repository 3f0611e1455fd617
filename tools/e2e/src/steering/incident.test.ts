import { expect, test } from 'vitest';
import { configMap, deploy } from '../deletion/scene';
import { eventually, testChart, TestRelease, useWorld } from '../harness';
import { widgetCrd } from '../helm/fixture';
import { deployment, reconciledAgain } from '../releases/scene';
import { FROM_SECRET, rollBack, setSecret } from './scene';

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

  await rollBack(web, 1);
  await web.reaches('RolledBack', 'rolled back to revision 1, as revision 3');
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

  await web.edit({ values: { objects: [] } });
  await web.deployed(6);
  expect(await web.workload()).toMatchObject({ chartVersion: '1.1.0', values: { password: 'two' } });
  expect(await world.events({ type: 'release.failed', namespace })).toEqual([]);
});

test('a rollback to a revision that does not exist says so, and changes nothing', async () => {
  await world.startApps();
  const web = await deploy(world);
  await rollBack(web, 7);
  await web.reaches('RollbackFailed', /to revision 7 failed: .* has no revision 7.* another belay rollback/);
  await web.patch({ metadata: { annotations: { 'belay.dev/rollback': null } } });
  await web.deployed(1);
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

  await web.patch({ metadata: { annotations: { 'belay.dev/redeploy': 'now' } } });
  await web.deployed(2);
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
