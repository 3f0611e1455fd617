import { describe, expect, test } from 'vitest';
import { AuditedCluster, type AuditedRelease, type TestChart } from './audited-cluster';
import { asHook, configMap, job, object, widgets, withMetadata, workload } from './objects';

const cluster = AuditedCluster.use();
const same = configMap('same', { key: 'chart' });
const changing = (round: string) => configMap('changing', { round });
const COMPLETE = {
  startTime: '2030-01-01T00:00:00Z',
  completionTime: '2030-01-01T00:00:01Z',
  conditions: ['SuccessCriteriaMet', 'Complete'].map((type) => ({ type, status: 'True' })),
};
const ofObjects = (writes: string[]) => writes.filter((write) => !/sh\.helm\.release|accessreviews/.test(write));

/** Runs `meanwhile` after the plan and its dry runs, and before any object is applied. */
async function deployAround(web: AuditedRelease, chart: TestChart, meanwhile: () => Promise<unknown>) {
  const store = cluster.proxy.hold({ verb: 'create', resource: 'secrets', namespace: web.namespace });
  const result = web.deploy(chart);
  await store.arrived;
  await meanwhile();
  store.release();
  return result;
}

describe.concurrent('an object that a revision does not change', () => {
  test.for([
    { revision: 'small', more: [] },
    { revision: 'large', more: [configMap('large', { text: 'x'.repeat(700_000) })] },
  ])('is not written by an upgrade or a rollback of a $revision revision', async ({ more }) => {
    const web = await cluster.newRelease();
    const others = [
      ...[same, workload('Deployment', 'web'), job('seed'), ...more],
      object('v1', 'Secret', 'db', { stringData: { user: 'web' } }),
      object('v1', 'Service', 'web', { spec: { ports: [{ port: 80 }] } }),
    ];
    await web.deployed([changing('1'), ...others]);
    const [, upgrade] = await web.audited(() => web.deployed([changing('2'), ...others]));
    const [, rollback] = await web.audited(() => web.driver.rollBack(1, { wait: false }));
    expect([upgrade, rollback].map(ofObjects)).toEqual([['patch configmaps changing'], ['patch configmaps changing']]);
  });

  test('is written after a hook Job only if that has edited it', async () => {
    const web = await cluster.newRelease();
    const [migration, edited] = [asHook(job('migrate'), 'pre-upgrade'), configMap('edited', { key: 'chart' })];
    await web.deployed([same, edited]);
    const [, writes] = await web.audited(async () => {
      const upgrade = web.deployed([migration, same, edited]);
      await web.patch(migration, { metadata: { labels: { seen: 'yes' } } });
      await web.patch(edited, { data: { key: 'edit' } });
      await web.patch(migration, { status: COMPLETE });
      await upgrade;
    });
    expect(writes.filter((write) => write.includes('configmaps'))).toEqual(['patch configmaps edited']);
    expect(await web.get(edited)).toMatchObject({ data: { key: 'chart' } });
  });

  test.for([
    { what: 'edited', act: (web: AuditedRelease) => web.patch(same, { data: { key: 'edit' } }) },
    { what: 'deleted', act: (web: AuditedRelease) => web.remove(same) },
  ])('is put right if it is $what after its dry run', async ({ act }) => {
    const web = await cluster.newRelease();
    await web.deployed([same]);
    expect(await deployAround(web, [same], () => act(web))).toMatchObject({ ok: true });
    expect(await web.get(same)).toMatchObject({ data: { key: 'chart' } });
  });

  test("is written if a field that it has already becomes the chart's", async () => {
    const web = await cluster.newRelease();
    await web.deployed([same]);
    await web.patch(same, { data: { added: 'x' } });
    const [, writes] = await web.audited(() => web.deployed([configMap('same', { key: 'chart', added: 'x' })]));
    expect(ofObjects(writes)).toEqual(['patch configmaps same']);
  });
});

describe.concurrent('an object that a revision creates or changes', () => {
  test.for([
    { what: 'has come to belong', before: [] },
    { what: 'has been given', before: [changing('1')] },
  ])('is left alone if it $what to another release after the plan', async ({ before }) => {
    const web = await cluster.newRelease();
    await web.deployed([same, ...before]);
    const annotations = { 'meta.helm.sh/release-name': 'other', 'meta.helm.sh/release-namespace': web.namespace };
    const theirs = withMetadata(changing('theirs'), { annotations });
    const result = await deployAround(web, [same, changing('2')], () => web.apply(theirs));
    expect(result).toMatchObject({ ok: false, cause: { type: 'ObjectExists' } });
    expect(await web.get(theirs)).toMatchObject({ data: { round: 'theirs' } });
  });

  test('is made again if it is deleted after the plan', async () => {
    const web = await cluster.newRelease();
    await web.deployed([changing('1')]);
    expect(await deployAround(web, [changing('2')], () => web.remove(changing('1')))).toMatchObject({ ok: true });
    expect(await web.get(changing('2'))).toMatchObject({ data: { round: '2' } });
  });
});

describe.concurrent('a CRD that an upgrade does not change', () => {
  const crdOf = (web: AuditedRelease) =>
    withMetadata(widgets(web.group, { v1: { size: { type: 'integer' } } }), { labels: { of: 'chart' } });
  const chartOf = (web: AuditedRelease) => ({ 'crds/all.yaml': [crdOf(web)], 'templates/all.yaml': [same] });

  test('is not sent to the API server again, not even in a dry run', async () => {
    const web = await cluster.newRelease();
    const sent = () =>
      cluster.plane
        .writes()
        .filter(({ name, impersonated }) => impersonated === web.user && name === crdOf(web).metadata.name);
    await web.audited(() => web.deployed(chartOf(web)));
    const before = sent();
    await web.audited(() => web.deployed(chartOf(web)));
    expect(before).not.toEqual([]);
    expect(sent()).toEqual(before);
    expect(web.driver.state.inventory?.crds).toEqual([crdOf(web).metadata.name]);
  });

  test.for([
    { what: 'has another schema', act: (web: AuditedRelease) => web.patch(crdOf(web), widgets(web.group)) },
    {
      what: 'has another label',
      act: (web: AuditedRelease) => web.patch(crdOf(web), { metadata: { labels: { of: 'person' } } }),
    },
    { what: 'is gone', act: (web: AuditedRelease) => web.remove(crdOf(web)) },
  ])('is put right if the live one $what', async ({ act }) => {
    const web = await cluster.newRelease();
    await web.deployed(chartOf(web));
    await act(web);
    await web.deployed(chartOf(web));
    expect(await web.get(crdOf(web))).toMatchObject(crdOf(web));
  });
});
