import { existsSync } from 'node:fs';
import { afterEach, beforeAll, expect, test } from 'vitest';
import { configMap, declare, deploy, runPrintedCommand, uninstalled } from '../deletion/scene';
import { eventually, suspendReleases, testChart, TestRelease, useWorld } from '../harness';
import { claim, createWeb, deployment, jobWrites } from './scene';

const world = useWorld({ settings: { BELAY_RECHECK: '1s', BELAY_RETRY_MAX: '1s', BELAY_CONCURRENCY: '2' } });
beforeAll(() => world.startApps());
afterEach(() => suspendReleases(world));

const NEVER_READY = { annotations: { 'sandbox.belay.dev/outcome': 'hold' } };
const failures = ({ namespace }) => world.events({ type: 'release.failed', namespace });

test('a fix ends the wait of the rollout that it fixes, which counts as no failure and is not rolled back', async () => {
  const web = await deploy(world, { spec: { timeout: '30m', remediation: { rollback: true } } });
  await web.edit({ values: { objects: [deployment('broken', NEVER_READY)] } });
  const { status } = await web.reaches('Progressing', `Waiting for Deployment ${web.namespace}/broken`);
  expect(status.cause).toMatchObject({ type: 'WorkloadNotReady', object: { kind: 'Deployment', name: 'broken' } });

  await world.belay('retry', 'web', '-n', web.namespace);
  await web.reaches('Progressing', /revision 3 .*Waiting for Deployment/);
  await web.edit({ values: { objects: [deployment('fixed')] } });
  await web.deployed(4);
  expect(await web.history()).toEqual(['1 superseded', '2 failed', '3 failed', '4 deployed']);
  expect(world.operations(web.storage)).not.toContain('rollback');
  expect(await failures(web)).toEqual([]);
});

test('a change that does not render ends no wait, and is reported while the rollout goes on', async () => {
  const chart = await world.publish(
    await testChart({ files: { 'templates/check.yaml': '{{ if .Values.broken }}{{ fail "no render" }}{{ end }}' } }),
  );
  const web = await createWeb(world, { chart });
  await web.deployed(1);
  const rollout = world.workloads.hold({ namespace: web.namespace });
  await web.edit({ values: { objects: [deployment('slow')] } });
  await rollout.arrived;
  await web.edit({ values: { broken: true } });
  await web.reaches('UpgradeFailed', 'no render');

  rollout.release();
  await eventually(async () => expect(await web.history()).toEqual(['1 superseded', '2 deployed']));
  await web.reaches('UpgradeFailed', 'no render');
  // Its retries would go on running helm during the other tests.
  await web.delete();
  await uninstalled(web);
});

test("a tenant's waiting rollouts and blocked pre-delete hooks hold no helm, and no other release", async () => {
  const namespace = await world.namespace({ tenant: true });
  const names = (prefix) => [1, 2, 3].map((n) => `${prefix}-${n}`);
  const [waiting, leaving] = [[], []];
  for (const name of names('leaving')) leaving.push(await deploy(world, { namespace, name, hooks: ['pre-delete'] }));
  for (const name of names('waiting'))
    waiting.push(await declare(world, { namespace, name, objects: [deployment(name, NEVER_READY)] }));
  world.workloads.hold({ namespace, hook: 'pre-delete' });
  for (const release of leaving) await release.delete();
  for (const release of leaving) await release.reaches('Uninstalling', 'is running');
  for (const release of waiting) await release.reaches('Progressing', 'Waiting for Deployment');
  const isAlive = ({ pid }) => existsSync(`/proc/${pid}`);
  expect(world.helmRuns().filter(isAlive)).toEqual([]);

  const web = await deploy(world, { hooks: ['pre-delete'] });
  await web.edit({ values: { objects: [configMap('more')] } });
  await web.deployed(2);
  await web.delete();
  await uninstalled(web);
  for (const release of waiting) expect(await release.history()).toEqual(['1 pending-install']);
  for (const release of leaving) expect(await release.history()).toEqual(['1 uninstalling']);
});

test('belay why suggests health.ignore for a claim that stays pending, and that ends the wait of the same revision', async () => {
  const web = await declare(world, { objects: [claim('backups', NEVER_READY)] });
  await web.reaches('Progressing', 'backups (it is not bound)');
  const { stdout } = await world.belay('why', 'web', '-n', web.namespace, '-o', 'json');
  const commands = JSON.parse(stdout).actions.flatMap((action) => action.commands);
  await runPrintedCommand(world, `run: ${commands.find((command) => command.includes('"health"'))}`);
  await web.deployed(1);
});

test('health.rules judge an object, and one that cannot be parsed is refused with nothing changed', async () => {
  const rules = (current) => ({ health: { rules: [{ group: '', kind: 'ConfigMap', current }] } });
  const web = await declare(world, { objects: [configMap('gate')], spec: rules('has(') });
  expect((await web.reaches('InstallFailed')).status.cause.type).toBe('InvalidSpec');
  expect(await web.history()).toEqual([]);

  await web.edit(rules("metadata.name != 'gate' || 'open' in metadata.labels"));
  await web.reaches('Progressing', `Waiting for ConfigMap ${web.namespace}/gate`);
  await world.kubectl('label', 'configmap', 'gate', 'open=true', '-n', web.namespace);
  await web.deployed(1);
});

test('a hook that hangs is stopped only by belay retry with the name of its Release', async () => {
  const web = await deploy(world, { hooks: ['pre-upgrade'] });
  let hung;
  const hook = world.workloads.hold({
    namespace: web.namespace,
    where: ({ object }) => (hung ??= object.metadata.uid) === object.metadata.uid,
  });
  await web.edit({ values: { n: 1 } });
  await hook.arrived;
  await web.patch({ metadata: { annotations: { 'belay.dev/retry': 'by a script' } } });
  const { status } = await web.reaches('Progressing', /revision 3 .*earlier attempt has not ended/);
  expect(status.cause).toMatchObject({ type: 'HookRunning', object: { name: 'web-pre-upgrade' } });
  expect(jobWrites(world, web)).toEqual(['create web-pre-upgrade']);

  const { stdout } = await world.belay('retry', 'web', '-n', web.namespace);
  expect(stdout).toMatch(/stop.*web-pre-upgrade/i);
  await web.deployed(4);
  expect(jobWrites(world, web)).toEqual(['create', 'delete', 'create'].map((verb) => `${verb} web-pre-upgrade`));
});

test('a first install that times out and gets ready later keeps its random password, its claim and its revision', async () => {
  const hook = { annotations: { 'helm.sh/hook': 'pre-install' } };
  const password = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'password', ...hook } };
  const files = {
    'templates/password.yaml': JSON.stringify({ ...password, stringData: { it: '{{ randAlphaNum 16 }}' } }),
    'templates/data.yaml': JSON.stringify(claim('data', hook)),
  };
  const namespace = await world.namespace({ tenant: true });
  const rollout = world.workloads.hold({ namespace, kind: 'Deployment' });
  const spec = { chart: await world.publish(await testChart({ files })), values: { objects: [deployment('db')] } };
  const web = await TestRelease.create(world, { namespace, name: 'web' }, { ...spec, timeout: '1s' });
  const hooks = () =>
    world.kubectl('get', 'secret/password', 'pvc/data', '-n', namespace, '-o=jsonpath={..uid} {..it}');
  await rollout.arrived;
  const before = await hooks();
  await eventually(async () => (await failures(web)).length >= 2);
  expect(await web.history()).toHaveLength(1);

  // A person's retry renders afresh, and still runs no install hook again.
  await world.belay('retry', 'web', '-n', namespace);
  await eventually(async () => (await web.history()).length === 2);
  rollout.release();
  await web.deployed(2);
  expect(await hooks()).toBe(before);
});

test('retries of a bad value cost no good revision, and whenExhausted: Stop ends them', async () => {
  const web = await deploy(world, { hooks: ['pre-upgrade'], spec: { maxHistory: 4 } });
  for (const n of [2, 3]) {
    await web.edit({ values: { n } });
    await web.deployed(n);
  }
  world.workloads.fail({ namespace: web.namespace, hook: 'pre-upgrade' });
  const made = () => jobWrites(world, web).filter((write) => write.startsWith('create')).length;
  await web.edit({ values: { n: 4 }, remediation: { retries: 2, whenExhausted: 'Stop' } });
  const { status } = await web.reaches(
    'UpgradeFailed',
    'No retries are left (failed attempts: 3). Belay tries again only',
  );
  expect(status.nextAttemptAt).toBeUndefined();
  expect(made()).toBe(2 + 3);
  expect(await web.history()).toEqual(['1 superseded', '2 superseded', '3 deployed', '4 failed']);

  await web.edit({ values: { n: 5 }, remediation: { retries: 0 } });
  await web.reaches('UpgradeFailed', 'No retries are left (failed attempts: 1)');
  expect(made()).toBe(2 + 3 + 1);
  expect(await web.history()).toEqual(['1 superseded', '2 superseded', '3 deployed', '5 failed']);
});
