// The fleet app with no other. The tests write the Releases' statuses, and so decide the order of all that happens.
import { Approvals, Releases, ReleaseSets } from '@belay/api';
import { anyKind, ControllerRevisions, CustomResourceDefinitions, Namespaces, Secrets } from '@belay/k8s';
import { BELAY_NAMESPACE } from '@belay/sandbox';
import { beforeEach, describe, expect, test } from 'vitest';
import { eventually, testChart, useWorld } from '../harness';
import { addCluster, CANARY, CANARY_STAGE, PROD, TestSet } from './sets';

const world = useWorld({ settings: { BELAY_RECHECK: '300ms' } });
const chart = { repository: 'https://charts.invalid', name: 'web', version: '1.0.0' };
const STAGED = { rollout: { stages: [CANARY_STAGE], maxUnavailable: 1 } };

async function withClusters(clusters: Record<string, Record<string, string>>) {
  const namespace = await world.namespace();
  for (const [name, labels] of Object.entries(clusters)) await addCluster(world, namespace, name, labels);
  return namespace;
}

/** A set whose value `v` is 1 everywhere. */
async function rolledOut(clusters = { a: CANARY, b: PROD, c: PROD }, more: object = STAGED, template = {}) {
  const set = await TestSet.create(world, await withClusters(clusters), { chart, values: { v: 1 }, ...template }, more);
  await set.simulateUntil();
  return set;
}

describe('at apply time', () => {
  const selector = (each) => ({ clusters: { selector: each } });
  test.each<[string, object, object, string, string?]>([
    ['two stages of one name', {}, { rollout: { stages: [CANARY_STAGE, CANARY_STAGE] } }, 'two stages have the same'],
    [
      'a stage that leaves nothing for the next',
      {},
      { rollout: { stages: [{ name: 'all' }, CANARY_STAGE] } },
      'only the last',
    ],
    ['In without values', {}, selector({ matchExpressions: [{ key: 'a', operator: 'In' }] }), 'need values'],
    ['an unknown operator', {}, selector({ matchExpressions: [{ key: 'a', operator: 'Is' }] }), 'Unsupported value'],
    ['a bad key', {}, selector({ matchLabels: { 'a b': 'c' } }), 'the key of a label'],
    ['a bad percentage', {}, { rollout: { maxUnavailable: '120%' } }, 'a percentage such as'],
    ['an unknown variable in a name', { targetNamespace: '${cluster.nmae}' }, {}, 'targetNamespace'],
    ['a kubeconfig', { kubeConfig: { secretRef: { name: 'a' } } }, {}, 'unknown field'],
    ['a suspended template', { suspend: true }, {}, "use the set's"],
    ['a chart with no version', { chart: { repository: chart.repository, name: 'web' } }, {}, 'needs name and version'],
    ['a name too long for Helm', {}, {}, 'at most 53', 'x'.repeat(54)],
  ])('%s is refused', async (_, template, more, message, name) => {
    await expect(TestSet.create(world, 'default', { chart, ...template }, more, name)).rejects.toThrow(message);
  });
});

describe('with one replica', () => {
  let fleet;
  beforeEach(async () => {
    fleet = await world.startApp('fleet', { proxy: true });
  });

  test('stages go in order, a failure halts them, a joiner gets what its stage has, and a restart changes nothing', async () => {
    const namespace = await withClusters({ a: CANARY, b: PROD, c: PROD });
    const set = await TestSet.create(world, namespace, { chart, values: { v: 1 } }, STAGED);
    await set.has({ a: 1, b: 'held', c: 'held' });
    await set.report('a');
    await set.has({ a: 1, b: 1, c: 'held' });
    await set.simulateUntil();

    await set.editTemplate({ values: { v: 2 } });
    await set.has({ a: 2, b: 1, c: 1 });
    await addCluster(world, namespace, 'early', CANARY);
    await addCluster(world, namespace, 'late', PROD);
    await set.has({ a: 2, early: 2, b: 1, c: 1, late: 1 });
    for (const name of ['late', 'early', 'a']) await set.report(name);
    await set.has({ a: 2, early: 2, b: 2, c: 1, late: 1 });
    await set.report('b', 'failed');
    await set.reaches('Halted', 'by cluster b: It broke.');

    await fleet.stop();
    const writes = world.writes({ user: 'belay-fleet', resource: ['releases', 'releasesets'] }).length;
    await world.startApp('fleet');
    await addCluster(world, namespace, 'last', PROD);
    await set.has({ a: 2, early: 2, b: 2, c: 1, late: 1, last: 1 });
    const since = world.writes({ user: 'belay-fleet', resource: ['releases', 'releasesets'] }).slice(writes);
    expect(since.filter(({ resource, name }) => resource === 'releases' && name !== 'web.last')).toEqual([]);
    await set.report('last');

    // The broken cluster does not hold the canaries up, and is the first of its own stage.
    await set.editTemplate({ values: { v: 3 } });
    await set.has({ a: 3, early: 2, b: 2, c: 1, late: 1, last: 1 });
    await set.report('a');
    await set.has({ a: 3, early: 3, b: 2, c: 1, late: 1, last: 1 });
    await set.report('early');
    await set.has({ a: 3, early: 3, b: 3, c: 1, late: 1, last: 1 });
    await set.simulateUntil();
    await eventually(async () => expect(await world.client.list(ControllerRevisions, { namespace })).toHaveLength(1));
  });

  test('an old template is deleted though the replica that finished the rollout could not do it', async () => {
    const set = await rolledOut({ a: PROD }, {});
    const templates = () => world.client.list(ControllerRevisions, { namespace: set.namespace });
    const deletion = { verb: 'delete', resource: 'controllerrevisions', namespace: set.namespace };
    const failing = fleet.proxy.fail(deletion, { times: Infinity });
    await set.editTemplate({ values: { v: 2 } });
    await set.simulateUntil();
    await failing.arrived;
    await fleet.stop();
    expect(await templates()).toHaveLength(2);

    await world.startApp('fleet');
    await eventually(async () => expect(await templates()).toHaveLength(1));
  });

  test('the end of a rollout is published though the reply to its status is lost', async () => {
    const isLast = ({ body }) => body.status.rollout?.phase === 'Finished';
    const lost = fleet.proxy.loseReply({ resource: 'releasesets', subresource: 'status', where: isLast });
    const { namespace } = await rolledOut({ a: PROD }, {});
    await lost.arrived;
    await eventually(async () => expect(await world.events({ type: 'rollout.finished', namespace })).toHaveLength(1));
  });

  test('a stale cache, which shows the canary as healthy, starts no stage', async () => {
    const set = await rolledOut({ a: CANARY, b: PROD });
    await set.edit({
      rollout: { stages: [{ ...CANARY_STAGE, soak: '1h' }] },
      template: { spec: { values: { v: 2 } } },
    });
    await set.simulateUntil('Progressing', 'soaks until');
    const silence = fleet.proxy.holdEvents({ resource: 'releases' });
    await set.report('a', 'failed');
    await set.edit({ rollout: { stages: [CANARY_STAGE] } });
    await set.reaches('Halted');
    silence.release();
    expect(await set.versions()).toEqual({ a: 2, b: 1 });
  });

  test("a slow replica's write of an old template does not land after the next one", async () => {
    const set = await rolledOut({ b: PROD }, {});
    const slow = fleet.proxy.hold({ verb: 'update', resource: 'releases' });
    await set.editTemplate({ values: { v: 2 } });
    await slow.arrived;
    const other = await world.startProxy('fleet');
    // It sees no other replica, and so takes every set for its own.
    other.holdEvents({ resource: 'leases' });
    other.answer({ verb: 'list', resource: 'leases' }, { metadata: { resourceVersion: '1' }, items: [] });
    await world.startApp('fleet', { proxy: other });
    await set.editTemplate({ values: { v: 3 } });
    await set.has({ b: 3 });
    slow.release();
    await eventually(() => fleet.proxy.count({ verb: 'update', resource: 'releases', status: 409 }) > 0);
    await set.simulateUntil();
    expect(await set.versions()).toEqual({ b: 3 });
  });

  test('the kubeconfig of a canary that is made again does not start the next stage', async () => {
    const set = await rolledOut({ a: CANARY, b: PROD });
    await set.editTemplate({ values: { v: 2 } });
    await set.has({ a: 2, b: 1 });
    await world.client.delete(Secrets, { namespace: set.namespace, name: 'a' });
    await set.reaches('Blocked', 'Its Secret or Cluster is gone');
    expect(await set.versions()).toEqual({ a: 2, b: 1 });
    await set.editTemplate({ values: { v: 3 } });
    await set.reaches('Blocked', 'Its Secret or Cluster is gone');
    expect(await set.versions()).toEqual({ a: 2, b: 1 });
    await addCluster(world, set.namespace, 'a', CANARY);
    await set.simulateUntil();
  });

  test('a stage waits for its approval, which an editor can neither give nor get round', async () => {
    const stages = [CANARY_STAGE, { name: 'prod', approval: 'Manual' }];
    const set = await rolledOut({ a: CANARY, b: PROD }, STAGED, { approval: 'Manual' });
    const { namespace } = set;
    await world.kubectl(
      'create',
      'rolebinding',
      'e',
      '--clusterrole=belay-releases-edit',
      '--user=ed',
      '-n',
      namespace,
    );
    const editor = world.client.as('ed');
    const edit = async (spec) =>
      editor.patch(ReleaseSets, await set.get(), (live) => ({ ...live, spec: { ...live.spec, ...spec } }));
    const template = (v) => ({ template: { spec: { chart, values: { v }, approval: 'Automatic' } } });
    await eventually(() => edit({ rollout: { stages }, ...template(2) }));
    const first = await set.simulateUntil('AwaitingApproval', 'belay approve releaseset/web');
    expect(first.status).toMatchObject({ stage: 'prod', updated: 1 });
    expect((await set.member('a').get()).spec.approval).toBe('Manual');

    const everyone = { name: 'canary', selector: { matchLabels: PROD } };
    for (const rollout of [undefined, { stages: [CANARY_STAGE] }, { stages: [everyone, stages[1]] }])
      await expect(edit({ rollout })).rejects.toThrow('Only someone who may approve');
    const approval = ({ status }) => ({
      metadata: { namespace, name: 'releaseset.web' },
      spec: { plan: status.rollout.plan },
    });
    await expect(editor.create(Approvals, approval(first))).rejects.toThrow('forbidden');

    await edit(template(3));
    await set.simulateUntil('AwaitingApproval');
    await world.client.apply(Approvals, approval(first));
    await set.edit({ whenUnselected: 'Orphan' });
    const second = await set.reaches('AwaitingApproval');
    expect(await set.versions()).toEqual({ a: 3, b: 1 });
    await world.client.apply(Approvals, approval(second));
    await set.simulateUntil();
    await eventually(async () => expect((await world.events({ type: 'rollout.held' })).length).toBe(2));
  });

  test('a new version in range goes by stages, and a repository that goes back changes nothing', async () => {
    const source = await world.publish(await testChart());
    const set = await rolledOut({ a: CANARY, b: PROD }, STAGED, {
      chart: { ...source, version: '1.x' },
      interval: '1s',
    });
    const versions = async () => (await set.releases()).map(({ spec }) => spec.chart.version);
    expect(await versions()).toEqual(['1.0.0', '1.0.0']);
    await world.publish(await testChart({ version: '1.1.0' }));
    await eventually(async () => expect(await versions()).toEqual(['1.1.0', '1.0.0']));
    await set.reaches('Progressing');
    await set.simulateUntil();

    (await world.repository()).withdraw({ name: 'app', version: '1.1.0' });
    await set.reaches('RolledOut', 'The set stays at 1.1.0');
    expect(await versions()).toEqual(['1.1.0', '1.1.0']);
    await set.editTemplate({ chart: { version: '2.x' } });
    await set.reaches('ChartUnavailable', 'No Release is changed');
  });

  test("a range is resolved with the credentials of the set's own namespace, and with no other's", async () => {
    const auth = { username: 'shop', password: 'open-sesame' };
    const locked = { ...(await world.push(await testChart(), auth)), version: '1.x' };
    const withSecret = { chart: { ...locked, secretRef: { name: 'registry' } } };
    const create = async (template) => TestSet.create(world, await withClusters({ a: PROD }), template);

    const set = await create(withSecret);
    await set.reaches('ChartUnavailable', 'registry does not exist');
    const metadata = { namespace: set.namespace, name: 'registry' };
    await world.apply({ apiVersion: 'v1', kind: 'Secret', metadata, stringData: auth });
    expect((await set.simulateUntil()).status.chart.version).toBe('1.0.0');
    await (await create(withSecret)).reaches('ChartUnavailable', 'registry does not exist');
    await (await create({ chart: locked })).reaches('ChartUnavailable', new URL(locked.repository).host);
  });

  test('a set that is deleted with --cascade=orphan leaves its Releases, though the garbage collector comes first', async () => {
    const set = await rolledOut({ a: PROD });
    await fleet.stop();
    await world.kubectl('delete', 'releaseset/web', '-n', set.namespace, '--cascade=orphan', '--wait=false');
    await set.until('orphaning no more', ({ metadata }) => !metadata.finalizers.includes('orphan'));
    await world.startApp('fleet');
    await set.gone();
    expect(await set.versions()).toEqual({ a: 1 });
  });

  test("what a person sets on one Release stays, any other edit is undone, and the set's own suspension stops all", async () => {
    const set = await rolledOut();
    await set.member('b').patch({
      metadata: { labels: { mine: 'yes' } },
      spec: { suspend: true, deletion: { policy: 'Orphan' }, values: { v: 9 } },
    });
    await set.member('b').until('put right', ({ spec }) => spec.values.v === 1);
    await set.edit({ suspend: true, template: { spec: { values: { v: 2 } } } });
    await set.reaches('Suspended');
    expect(await set.versions()).toEqual({ a: 1, b: 'held', c: 1 });
    await set.edit({ suspend: null });
    await set.simulateUntil('ClustersNotReady', 'b: It is suspended.');
    expect(await set.member('b').until('updated', ({ spec }) => spec.values.v === 2)).toMatchObject({
      metadata: { labels: { mine: 'yes' } },
      spec: { suspend: true, deletion: { policy: 'Orphan' } },
    });
  });

  test("the template's deletion policy counts at once, and Orphan sets it on a cluster that leaves", async () => {
    const set = await rolledOut(undefined, { ...STAGED, whenUnselected: 'Orphan' });
    for (const name of ['a', 'b', 'c'])
      await set.member(name).patch({ metadata: { finalizers: ['example.com/test'] } });
    const policies = async () =>
      (await set.releases()).map(({ metadata, spec }) => metadata.deletionTimestamp && spec.deletion.policy);
    await world.kubectl('label', 'secret', 'c', 'env-', '-n', set.namespace);
    await eventually(async () => expect(await policies()).toEqual([undefined, undefined, 'Orphan']));

    await fleet.stop();
    await set.editTemplate({ deletion: { policy: 'Orphan' } });
    await set.delete();
    await world.startApp('fleet');
    await set.reaches('Deleting', 'web.a, web.b, web.c');
    await eventually(async () => expect(await policies()).toEqual(['Orphan', 'Orphan', 'Orphan']));
    for (const name of ['a', 'b', 'c']) await set.member(name).patch({ metadata: { finalizers: null } });
    await set.gone();
  });

  test('bad input is one clear condition, and a problem of one cluster holds up no other', async () => {
    const long = `${'long.'.repeat(20)}name`;
    const namespace = await withClusters({ a: { ...PROD, zone: 'no' }, b: PROD, [long]: { ...PROD, zone: '1.10' } });
    await world.client.create(Secrets, { metadata: { namespace, name: 'values', labels: PROD }, data: { other: '' } });
    const set = await TestSet.create(world, namespace, { chart, values: { a: ['${cluster.nmae}'] } });
    await set.reaches('InvalidTemplate', 'spec.template.spec.values.a[0] has the unknown variable ${cluster.nmae}.');
    expect(await set.releases()).toEqual([]);

    await set.editTemplate({ values: null, valuesYaml: 'zone: ${cluster.labels.zone}' });
    const { status } = await set.simulateUntil('InvalidTemplate', 'the cluster has no label zone');
    expect(status).toMatchObject({ clusters: 3, updated: 2, ready: 2 });
    expect((await set.releases()).map(({ spec }) => [spec.kubeConfig.secretRef.name, spec.valuesYaml])).toEqual([
      ['a', 'zone: "no"'],
      [long, 'zone: "1.10"'],
    ]);

    await world.client.create(Releases, { metadata: { namespace, name: 'web.b' }, spec: { chart } });
    await world.kubectl('label', 'secret', 'b', 'zone=x', '-n', namespace);
    await set.reaches('Blocked', 'Release web.b exists, and this set did not make it.');
    await world.client.delete(Releases, { namespace, name: 'web.b' });
    await set.simulateUntil();
  });

  test("Cluster API's Clusters are selected by their own labels, once their CRD is there", async () => {
    const set = await TestSet.create(world, await withClusters({ 'edge-kubeconfig': {} }), { chart });
    await set.reaches('NoClusters');
    const schema = { openAPIV3Schema: { type: 'object' } };
    await world.client.create(CustomResourceDefinitions, {
      metadata: { name: 'clusters.cluster.x-k8s.io' },
      spec: {
        group: 'cluster.x-k8s.io',
        scope: 'Namespaced',
        names: { kind: 'Cluster', plural: 'clusters' },
        versions: ['v1beta1', 'v1beta2'].map((name) => ({ name, served: true, storage: name === 'v1beta2', schema })),
      },
    });
    const metadata = { namespace: set.namespace, name: 'edge', labels: PROD };
    await eventually(() => world.client.create(anyKind('cluster.x-k8s.io/v1beta1', 'Cluster'), { metadata }));
    expect((await set.simulateUntil()).status.clusters).toBe(1);
    expect(await set.releases()).toMatchObject([
      {
        metadata: { labels: { 'belay.dev/set': 'web', 'belay.dev/cluster': 'edge' } },
        spec: { releaseName: 'web', kubeConfig: { secretRef: { name: 'edge-kubeconfig', key: 'value' } } },
      },
    ]);
  });

  test("a set in Belay's namespace does not keep that from being deleted, and deletes no Release", async () => {
    await addCluster(world, BELAY_NAMESPACE, 'a', PROD);
    const set = await TestSet.create(world, BELAY_NAMESPACE, { chart });
    await set.simulateUntil();
    await world.client.delete(Namespaces, { name: BELAY_NAMESPACE });
    await set.gone();
    expect(world.writes({ user: 'belay-fleet', verb: 'delete', resource: 'releases' })).toEqual([]);
  });
});

test("the fleet app may write no Release and no ControllerRevision but a set's", async () => {
  const [client, namespace] = [await world.clientOf('fleet'), await world.namespace()];
  const local = { metadata: { namespace, name: 'a', labels: { 'belay.dev/set': 'a' } }, spec: { chart } };
  await expect(client.create(Releases, local)).rejects.toThrow('only the Releases of a ReleaseSet');
  const revision = { metadata: { namespace, name: 'a' }, revision: 1, data: {} };
  await expect(client.create(ControllerRevisions, revision)).rejects.toThrow('only the ControllerRevisions');
});
