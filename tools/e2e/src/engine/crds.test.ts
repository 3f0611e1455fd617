import { applyCrds, planCrds } from '@belay/engine';
import { describe, expect, test } from 'vitest';
import { AuditedCluster, type AuditedRelease } from './audited-cluster';
import { configMap, widget, widgets, withMetadata, workload, type TestObject } from './objects';

const cluster = AuditedCluster.use();
const [size, colour] = [{ type: 'integer' }, { type: 'string' }];
const SMALL = { v1: { size } };
const LARGE = { v1: { size, colour } };
const OTHER = { v1: { colour } };
const CRDS = { apiGroups: ['apiextensions.k8s.io'], resources: ['customresourcedefinitions'] };
const IN_NAMESPACE = [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }];

const chartOf = (crds: TestObject[], templates: TestObject[] = []) => ({
  'crds/all.yaml': crds,
  'templates/all.yaml': [configMap('a'), ...templates],
});
const withSubchart = (crd: TestObject) => ({
  'Chart.yaml': 'apiVersion: v2\nname: demo\nversion: 1.0.0\ndependencies: [{name: crds, version: 0.0.0}]',
  'charts/crds/Chart.yaml': 'apiVersion: v2\nname: crds\nversion: 0.0.0',
  'charts/crds/crds/all.yaml': [crd],
  'templates/all.yaml': [configMap('a')],
});
const filesOf = (crd: TestObject) => [{ path: 'crds/all.yaml', content: Buffer.from(JSON.stringify(crd)) }];

/** The fields of the first version of the live CRD. */
async function fieldsOf(web: AuditedRelease): Promise<string[]> {
  const { spec } = (await web.get(widgets(web.group))) as never as { spec: { versions } };
  return Object.keys(spec.versions[0].schema.openAPIV3Schema.properties.spec.properties).sort();
}

/** As someone else would install it. Returns once its kind is served. */
async function install(web: AuditedRelease, versions: Record<string, object>): Promise<void> {
  await web.apply(widgets(web.group, versions));
  await web.apply(widget(web.group, 'foreign'));
}

function plan(web: AuditedRelease, crd: TestObject, policy: 'Create' | 'Upgrade') {
  return planCrds(web.driver.locked(), filesOf(crd), policy, web.driver.state.inventory);
}

describe.concurrent('crds: Upgrade', () => {
  test('creates a missing CRD before the templates are rendered, and planning it writes nothing', async () => {
    const web = await cluster.newRelease();
    const crd = widgets(web.group, SMALL);
    const [planned, writes] = await web.audited(() => plan(web, crd, 'Upgrade'));
    expect([planned, writes]).toMatchObject([{ ok: true, writes: [{ action: 'create' }] }, []]);

    const seen = `{{ if .Capabilities.APIVersions.Has "${web.group}/v1/Widget" }}\n${JSON.stringify(widget(web.group, 'w'))}\n{{ end }}`;
    await web.deployed({ ...chartOf([crd]), 'templates/w.yaml': seen });
    expect(await web.existing(widget(web.group, 'w'))).toEqual(['w']);
    expect(await plan(web, crd, 'Upgrade')).toMatchObject({ ok: true, writes: [] });
  });

  test.for([
    { where: 'the chart', chart: (crd: TestObject) => chartOf([crd]), by: 'Belay' },
    { where: 'the chart', chart: (crd: TestObject) => chartOf([crd]), by: 'Helm' },
    { where: 'a subchart', chart: withSubchart, by: 'Belay' },
    { where: 'a subchart', chart: withSubchart, by: 'Helm' },
  ])(
    'updates a CRD that $where has in the revision that $by deployed, even if it loses a field',
    async ({ chart, by }) => {
      const web = await cluster.newRelease();
      const first = chart(widgets(web.group, SMALL));
      await (by === 'Helm' ? web.installWithHelm(first) : web.deployed(first));
      await web.patch(widgets(web.group), { metadata: { labels: { team: 'shop' } } });

      await web.deployed(chart(widgets(web.group, OTHER)));
      expect(await fieldsOf(web)).toEqual(['colour']);
      expect((await web.get(widgets(web.group)))?.metadata.labels).toEqual({ team: 'shop' });
    },
  );

  test.for([
    { what: 'drops a stored version', versions: { v2: { size } }, why: 'objects are stored in its version v1' },
    { what: 'changes its scope', versions: SMALL, scope: 'Cluster', why: 'spec.scope' },
  ])('stops before it changes anything if its own CRD $what', async ({ versions, scope, why }) => {
    const web = await cluster.newRelease();
    await web.deployed(chartOf([widgets(web.group, SMALL)]));
    const next = chartOf([widgets(`new.${web.group}`), widgets(web.group, versions, scope)], [configMap('b')]);

    const [refused, writes] = await web.audited(() => web.deploy(next));
    expect(refused).toMatchObject({
      cause: { type: 'CrdConflict', object: { name: `widgets.${web.group}` } },
      message: expect.stringMatching(`${why}.* Update it by hand, or set spec.crds to Create`),
    });
    expect(writes).toEqual([]);
  });

  test("updates someone else's CRD if that just adds, and leaves it that release's", async () => {
    const owner = await cluster.newRelease();
    await owner.deployed([withMetadata(widgets(owner.group, SMALL), { labels: { team: 'shop' } })], { wait: true });
    const { labels, annotations } = (await owner.get(widgets(owner.group)))!.metadata;

    await owner.sibling('guest').deployed({ 'crds/all.yaml': [widgets(owner.group, { ...LARGE, v2: {} })] });
    expect(await fieldsOf(owner)).toEqual(['colour', 'size']);
    expect((await owner.get(widgets(owner.group)))?.metadata).toMatchObject({ labels, annotations });
  });

  test("leaves someone else's CRD that has all the chart's fields, also after a revision that failed", async () => {
    const web = await cluster.newRelease();
    await install(web, LARGE);
    await web.deployed([configMap('a')]);
    const crds = [widgets(web.group, SMALL)];
    const failed = await web.deploy(chartOf(crds, [workload('Deployment', 'slow')]), { wait: true, timeout: 1 });
    expect(failed).toMatchObject({ ok: false, revision: 2 });

    await web.deployed(chartOf(crds));
    expect(await fieldsOf(web)).toEqual(['colour', 'size']);
    expect(web.driver.state.inventory?.crds).toEqual([`widgets.${web.group}`]);
  });

  test("stops before it changes anything if someone else's CRD would lose a field", async () => {
    const web = await cluster.newRelease();
    await install(web, SMALL);
    const [refused, writes] = await web.audited(() => web.deploy(chartOf([widgets(web.group, OTHER)])));
    expect(refused).toMatchObject({
      cause: { type: 'CrdConflict' },
      message: expect.stringContaining('spec.size in its version v1'),
    });
    expect(writes).toEqual([]);
  });

  test('decides again if someone installs the CRD between the plan and the write', async () => {
    const web = await cluster.newRelease();
    const planned = await plan(web, widgets(web.group, SMALL), 'Upgrade');
    await install(web, LARGE);
    expect(planned.ok && (await applyCrds(web.driver.locked(), planned, 60_000))).toEqual({ ok: true });
    expect(await fieldsOf(web)).toEqual(['colour', 'size']);
  });

  test('acts as Create without the permission to update CRDs, and names those that differ', async () => {
    const web = await cluster.newRelease({
      inNamespace: IN_NAMESPACE,
      inCluster: [{ ...CRDS, verbs: ['get', 'create'] }],
    });
    await web.deployed(chartOf([widgets(web.group, SMALL)]));
    expect(await plan(web, widgets(web.group, SMALL), 'Upgrade')).toMatchObject({ writes: [], differing: [] });

    const next = widgets(web.group, LARGE);
    expect(await plan(web, next, 'Upgrade')).toMatchObject({ writes: [], differing: [next.metadata.name] });
    await web.deployed(chartOf([next]));
    expect(await fieldsOf(web)).toEqual(['size']);
  });

  test('needs no permission at all on a CRD that an administrator has installed', async () => {
    const web = await cluster.newRelease({ inNamespace: IN_NAMESPACE });
    await install(web, SMALL);
    expect(await web.deploy(chartOf([widgets(web.group, LARGE)], [widget(web.group, 'w')]))).toMatchObject({
      ok: true,
    });
  });

  test("fails a CRD whose names clash with another's", async () => {
    const web = await cluster.newRelease();
    await install(web, SMALL);
    const { spec, ...crd } = withMetadata(widgets(web.group), { name: `gadgets.${web.group}` });
    const clashing = { ...crd, spec: { ...(spec as object), names: { kind: 'Widget', plural: 'gadgets' } } };
    expect(await web.deploy(chartOf([clashing as TestObject]))).toMatchObject({
      cause: { type: 'CrdConflict' },
      message: expect.stringContaining("its names clash with another CRD's"),
    });
  });
});

describe.concurrent('the other policies', () => {
  test('Create leaves a CRD as it is, and a change to Upgrade then updates it with no new revision', async () => {
    const web = await cluster.newRelease();
    const next = widgets(web.group, OTHER);
    await web.deployed(chartOf([widgets(web.group, SMALL)]), { crds: 'Create' });
    await web.deployed(chartOf([next]), { crds: 'Create' });
    expect(await plan(web, next, 'Create')).toMatchObject({ writes: [], differing: [next.metadata.name] });
    expect(await fieldsOf(web)).toEqual(['size']);

    const planned = await plan(web, next, 'Upgrade');
    expect(planned.ok && (await applyCrds(web.driver.locked(), planned, 60_000))).toEqual({ ok: true });
    expect([await fieldsOf(web), await web.statuses()]).toEqual([['colour'], ['superseded', 'deployed']]);
  });

  test("CreateReplace replaces even someone else's CRD, and the other objects of crds/", async () => {
    const web = await cluster.newRelease();
    await install(web, SMALL);
    const next = chartOf([widgets(web.group, OTHER), configMap('other', { from: 'second' })]);
    await web.deployed(chartOf([configMap('other', { from: 'first' })]));
    await web.deployed(next, { crds: 'Create' });
    expect(await web.get(configMap('other'))).toMatchObject({ data: { from: 'first' } });

    await web.deployed(next, { crds: 'CreateReplace' });
    expect(await fieldsOf(web)).toEqual(['colour']);
    expect(await web.get(configMap('other'))).toMatchObject({ data: { from: 'second' } });
  });

  test('Skip installs none, so an object of the kind has no API', async () => {
    const web = await cluster.newRelease();
    const refused = await web.deploy(chartOf([widgets(web.group)], [widget(web.group, 'w')]), { crds: 'Skip' });
    expect([refused, await web.existing(widgets(web.group))]).toMatchObject([{ cause: { type: 'MissingApi' } }, []]);
  });
});

describe.concurrent('a CRD in templates/', () => {
  test('deploys with its objects, which a rollback deletes while it keeps the CRD', async () => {
    const web = await cluster.newRelease();
    await web.deployed([configMap('a')]);
    await web.deployed([widget(web.group, 'w', { size: 1 }), widgets(web.group, SMALL)], { wait: true });
    expect(await web.driver.rollBack(1)).toMatchObject({
      ok: true,
      deleted: [{ kind: 'Widget' }],
      kept: [{ kind: 'CustomResourceDefinition' }],
    });
  });

  test.for(['Upgrade', 'Create'] as const)('moves to crds/ and back under %s, and keeps its objects', async (crds) => {
    const web = await cluster.newRelease();
    const mine = widget(web.group, 'w');
    await web.deployed([widgets(web.group, SMALL), mine], { crds });
    const uid = await web.uidOf(mine);

    expect(await web.deploy(chartOf([widgets(web.group, OTHER)], [mine]), { crds })).toMatchObject({
      ok: true,
      kept: [],
    });
    expect(await fieldsOf(web)).toEqual(crds === 'Upgrade' ? ['colour'] : ['size']);
    await web.deployed([widgets(web.group, LARGE), mine], { crds });
    expect([await fieldsOf(web), await web.uidOf(mine)]).toEqual([['colour', 'size'], uid]);
  });

  test.for([
    { where: 'a subchart that Belay', chart: withSubchart, by: 'Belay' },
    { where: 'a chart that Helm', chart: (crd: TestObject) => chartOf([crd]), by: 'Helm' },
  ])('is taken over from the crds/ of $where deployed', async ({ chart, by }) => {
    const web = await cluster.newRelease();
    const first = chart(widgets(web.group, SMALL));
    await (by === 'Helm' ? web.installWithHelm(first) : web.deployed(first));
    await web.deployed([widgets(web.group, OTHER)]);
    expect(await fieldsOf(web)).toEqual(['colour']);
  });
});

test.concurrent.for(['*', 'get create'])(
  'a 64-bit default stays exact for an identity that may %s CRDs',
  async (verbs) => {
    const web = await cluster.newRelease({
      inNamespace: IN_NAMESPACE,
      inCluster: [{ ...CRDS, verbs: verbs.split(' ') }],
    });
    const id = '1234567890123456789';
    const crd = JSON.stringify(
      widgets(web.group, { v1: { id: { type: 'integer', format: 'int64', default: 'ID' } } }),
    ).replace('"ID"', id);
    await web.deployed({ 'crds/all.yaml': crd, 'templates/all.yaml': [widget(web.group, 'w')] });

    const path = `/apis/${web.group}/v1/namespaces/${web.namespace}/widgets/w`;
    expect(await cluster.kubectl('get', '--raw', path)).toContain(`"id":${id}`);
    const files = [{ path: 'crds/all.yaml', content: Buffer.from(crd) }];
    expect(await planCrds(web.driver.locked(), files, 'Create', undefined)).toMatchObject({ differing: [] });
  },
);
