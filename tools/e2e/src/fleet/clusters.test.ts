// ReleaseSets on three real control planes, of which the first also runs Belay.
import { crdName, Releases, ReleaseSets } from '@belay/api';
import { ConfigMaps, CustomResourceDefinitions, isTerminating, Namespaces, Secrets } from '@belay/k8s';
import { healthyCondition, toTimestamp } from '@belay/releases';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { readFileSync } from 'node:fs';
import { eventually, startProxy, testChart, useWorld } from '../harness';
import { historyOf } from '../harness/releases';
import { addCluster, CANARY, CANARY_STAGE, PROD, TestSet } from './sets';

const world = useWorld({ settings: { BELAY_RECHECK: '500ms', BELAY_RETRY_MAX: '1s' } });
const NAMES = ['a', 'b', 'c'];
const DEPLOYMENT = `apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: "web:{{ .Values.v }}"}]}}
`;
let planes, chart, fleet;

beforeAll(async () => {
  const [b, c] = await Promise.all([world.remote('b'), world.remote('c'), world.startApps()]);
  planes = { a: world, b, c };
  chart = await world.publish(await testChart({ files: { 'templates/web.yaml': DEPLOYMENT } }));
  fleet = await world.startApp('fleet', { proxy: true });
});

/** A namespace in every cluster, with their kubeconfigs in the first. The cluster `a` is the canary. */
async function threeClusters(kubeconfigs = {}) {
  const namespace = await world.namespace();
  for (const name of NAMES) {
    if (name !== 'a') await planes[name].client.create(Namespaces, { metadata: { name: namespace } });
    const labels = { ...(name === 'a' ? CANARY : PROD), region: `${name}-1` };
    await addCluster(world, namespace, name, labels, kubeconfigs[name] ?? planes[name].kubeconfigText);
  }
  const each = async (read) =>
    Object.fromEntries(await Promise.all(NAMES.map(async (name) => [name, await read(planes[name].client)])));
  const key = { namespace, name: 'web' };
  return {
    namespace,
    values: () => each(async (client) => JSON.parse((await client.get(ConfigMaps, key))?.data.values ?? 'null')),
    /** What an uninstall, an install or an upgrade would change. */
    workloads: () =>
      each(async (client) => [(await client.get(ConfigMaps, key))?.metadata.uid, ...(await historyOf(client, key))]),
  };
}

const AT_ONCE = { rollout: { maxUnavailable: '100%' } };
const deletions = (namespace) => world.writes({ resource: 'releases', verb: 'delete', namespace });

test('a bad change halts at the canary, and its fix reaches every cluster', async () => {
  const { namespace, values } = await threeClusters();
  const template = { chart, values: { v: 1, region: '${cluster.labels.region}' } };
  const overrides = [{ selector: { matchLabels: { region: 'c-1' } }, values: { name: '${cluster.name}' } }];
  const set = await TestSet.create(world, namespace, template, { overrides, rollout: { stages: [CANARY_STAGE] } });
  expect((await set.reaches('RolledOut')).status).toMatchObject({ clusters: 3, updated: 3, ready: 3 });
  const at = (v) => ({ a: { v, region: 'a-1' }, b: { v, region: 'b-1' }, c: { v, region: 'c-1', name: 'c' } });
  expect(await values()).toEqual(at(1));

  world.workloads.fail({ namespace, where: ({ object }) => JSON.stringify(object).includes('web:2') });
  await set.editTemplate({ values: { v: 2 } });
  const { status } = await set.reaches('Halted', /stage canary by cluster a: .*Deployment/);
  expect(status).toMatchObject({ stage: 'canary', clusters: 3, updated: 1 });
  expect(await set.versions()).toEqual({ a: 2, b: 1, c: 1 });

  await set.editTemplate({ values: { v: 3 } });
  await set.reaches('RolledOut');
  expect(await values()).toEqual(at(3));
  for (const name of ['b', 'c']) expect(world.operations({ namespace }, planes[name])).toEqual(['install', 'upgrade']);
  await eventually(async () => {
    const events = await world.events({ namespace, kind: 'ReleaseSet' });
    expect(events.map(({ type }) => type)).toEqual(['rollout.finished', 'rollout.halted', 'rollout.finished']);
  });

  await set.delete();
  await set.gone();
  expect(await values()).toEqual({ a: null, b: null, c: null });
});

test("an autoscaler's scale-up halts nothing, and starts the soak again, though not for ever", async () => {
  const { namespace } = await threeClusters();
  const soak = (soak) => ({ rollout: { stages: [{ ...CANARY_STAGE, soak }], maxUnavailable: 2 } });
  const set = await TestSet.create(world, namespace, { chart, values: { v: 1 } }, soak('1h'));
  const health = (status) =>
    set.member('a').until(`Healthy ${status}`, (release) => healthyCondition(release)?.status === status);
  const endsAfter = (time, seconds) =>
    set.reaches('Progressing', `soaks until ${toTimestamp(Date.parse(time) + seconds * 1000)}`);
  const { firstHealthyAt } = (await health('True')).status.health;
  await set.reaches('Progressing', 'soaks until');

  const pods = world.workloads.hold({ namespace });
  await world.kubectl('scale', 'deployment/web', '--replicas=3', '-n', namespace);
  await health('Unknown');
  await endsAfter(firstHealthyAt, 2 * 3600 + 300);
  pods.release();
  await endsAfter(healthyCondition(await health('True')).lastTransitionTime, 3601);
  expect(await set.versions()).toEqual({ a: 1, b: 'held', c: 'held' });
  await set.edit(soak('1s'));
  await set.reaches('RolledOut');
});

test('a mistyped label, a kubeconfig that is made again and an empty list uninstall nothing', async () => {
  const { namespace, workloads } = await threeClusters();
  const set = await TestSet.create(world, namespace, { chart }, AT_ONCE);
  await set.reaches('RolledOut');
  const before = await workloads();
  const label = (name, text) => world.kubectl('label', 'secret', name, text, '--overwrite', '-n', namespace);

  await label('b', 'env=prdo');
  expect((await set.reaches('RolledOut', 'kept: b.')).status).toMatchObject({ clusters: 2, unselected: ['b'] });
  await label('b', 'env=prod');
  await set.until('whole', ({ status }) => status.clusters === 3);

  // The rest holds even for a set that uninstalls from the clusters that leave it.
  await set.edit({ whenUnselected: 'Uninstall', clusters: { selector: { matchLabels: { env: 'prdo' } } } });
  await set.reaches('NoClusters', 'kept: a, b, c.');
  await set.edit({ clusters: { selector: { matchLabels: PROD } } });
  await set.reaches('RolledOut');

  await world.kubectl('label', 'secret', 'c', 'env-', 'region-', '-n', namespace);
  await set.reaches('RolledOut', 'every label is gone: c.');
  await world.client.delete(Secrets, { namespace, name: 'c' });
  await set.reaches('RolledOut', /kept: c\.$/);
  await addCluster(world, namespace, 'c', {}, planes.c.kubeconfigText);
  // The edit forces a reconcile, which lists the Secret that has no labels yet.
  await set.editTemplate({ interval: '11m' });
  await set.reaches('RolledOut', 'kept: c.');
  await label('c', 'env=prod');
  await set.until('whole', ({ status }) => status.updated === 3);
  await set.reaches('RolledOut');

  const nothing = { metadata: { resourceVersion: '1' }, items: [] };
  for (const [resource, interval, reason] of [
    ['secrets', '12m', 'NoClusters'],
    ['releases', '13m', 'Progressing'],
  ]) {
    const empty = fleet.proxy.answer({ verb: 'list', resource }, nothing, { times: Infinity });
    await set.editTemplate({ interval });
    await set.reaches(reason);
    empty.release();
    await set.editTemplate({ interval: `${interval}1s` });
    await set.reaches('RolledOut');
  }
  expect(deletions(namespace)).toEqual([]);
  expect(await workloads()).toEqual(before);

  await label('b', 'env=test');
  await set.member('b').gone();
  expect(await workloads()).toEqual({ ...before, b: [undefined] });
});

test('two sets that select one cluster queue, and deleting the first hands over in place', async () => {
  const { namespace, values, workloads } = await threeClusters();
  const first = await TestSet.create(world, namespace, { chart, values: { v: 1 } }, AT_ONCE);
  await first.reaches('RolledOut');
  const before = await workloads();
  const template = { chart, releaseName: 'web', values: { v: 1 } };
  const second = await TestSet.create(world, namespace, template, { rollout: { stages: [CANARY_STAGE] } }, 'next');
  await second.reaches('Blocked', /cluster a: .*is owned by Release \S+web\.a\./);

  await first.delete();
  await first.gone();
  await second.reaches('RolledOut');
  expect(await workloads()).toEqual(before);
  expect(await values()).toEqual({ a: { v: 1 }, b: { v: 1 }, c: { v: 1 } });
});

test("a dead cluster delays no other in its stage and is named, and a person's rollback outlasts a change", async () => {
  const link = await startProxy(planes.b.plane);
  onTestFinished(() => link.stop());
  const { namespace, values } = await threeClusters({ b: readFileSync(link.kubeconfig, 'utf8') });
  const set = await TestSet.create(world, namespace, { chart, values: { v: 1 } }, { rollout: { maxUnavailable: 1 } });
  await set.reaches('RolledOut');

  const outage = link.drop({}, { times: Infinity });
  link.cutWatches();
  await set.editTemplate({ values: { v: 2 } });
  await set.reaches('Blocked', /without cluster b: .*(reach|answer)/);
  expect(await values()).toEqual({ a: { v: 2 }, b: { v: 1 }, c: { v: 2 } });
  outage.release();
  await set.reaches('RolledOut');

  expect((await world.belay('rollback', 'web.c', '1', '-n', namespace, '--wait')).exitCode).toBe(0);
  await set.editTemplate({ values: { v: 3 } });
  await set.has({ a: 3, b: 3, c: 3 });
  await set.reaches('ClustersNotReady', /Not ready: c: .*rolled back/);
  expect(await values()).toEqual({ a: { v: 3 }, b: { v: 3 }, c: { v: 1 } });
  await world.belay('resume', 'web.c', '-n', namespace);
  await set.reaches('RolledOut');
  expect((await values()).c).toEqual({ v: 3 });
});

test('the deletion of the CRD uninstalls nothing, and a set that is made again takes its Releases back', async () => {
  const { namespace, workloads } = await threeClusters();
  const set = await TestSet.create(world, namespace, { chart }, AT_ONCE);
  await set.reaches('RolledOut');
  const [before, releases] = [await workloads(), await set.releases()];

  const crd = { name: crdName(ReleaseSets) };
  await world.client.delete(CustomResourceDefinitions, crd);
  await eventually(async () => !(await world.client.get(CustomResourceDefinitions, crd)));
  expect((await world.client.list(Releases)).filter(isTerminating)).toEqual([]);

  await world.install();
  await (await eventually(() => TestSet.create(world, namespace, { chart }, AT_ONCE))).reaches('RolledOut');
  const identity = ({ metadata: { uid, generation, ownerReferences } }) => [uid, generation, ownerReferences];
  expect((await set.releases()).map(identity)).toEqual(releases.map(identity));
  expect(await workloads()).toEqual(before);
});
