import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { eventually, testChart, TestRelease, useWorld } from '../harness';
import { packageChart } from '../harness/charts';
import { configMap, widgetCrd } from '../helm/fixture';

const world = useWorld({ settings: { BELAY_TRUSTED_NAMESPACES: 'trusted' } });
beforeAll(async () => {
  await Promise.all([world.startApp('ownership'), world.startApp('finalizer')]);
  await world.kubectl('create', 'namespace', 'trusted');
});

const kustomize = (...patches) => ({ kustomize: { patches } });
const addLabel = (value) => ({
  target: { kind: 'ConfigMap' },
  patch: `{apiVersion: v1, kind: ConfigMap, metadata: {name: any, labels: {patched: ${value}}}}`,
});

async function asTenant(chart, spec = {}) {
  const namespace = await world.namespace({ tenant: true });
  return TestRelease.create(
    world,
    { namespace, name: 'web' },
    { chart: await world.chartInConfigMap(chart, namespace), ...spec },
  );
}

/** As cluster-admin. Each `deploy` is another version of the chart. */
async function asAdministrator() {
  const targetNamespace = await world.namespace();
  let release;
  let versions = 0;
  return async (files, spec = {}) => {
    const chart = await world.chartInConfigMap(
      await testChart({ name: targetNamespace, version: `${++versions}.0.0`, files }).then((packaged) => ({
        ...packaged,
        name: `${targetNamespace}-${versions}`,
      })),
      'trusted',
    );
    if (release) await release.edit({ chart, ...spec });
    release ??= await TestRelease.create(
      world,
      { namespace: 'trusted', name: targetNamespace },
      { chart, targetNamespace, ...spec },
    );
    return release;
  };
}

const crdOf = (group) =>
  world.get({ apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition', name: `widgets.${group}` });
const servedVersion = async (group) => (await crdOf(group))?.spec.versions.find(({ served }) => served).name;
const widget = (group, version = 'v1') => `apiVersion: ${group}/${version}\nkind: Widget\nmetadata: {name: web}`;

describe.each([3, 4] as const)('under Helm %i', (helm) => {
  beforeAll(async () => {
    const deployer = await world.startApp('deployer', { helm });
    return () => deployer.stop();
  });

  test('post-renderers patch in order, change images, leave hooks alone and count as inputs', async () => {
    const hook = (event) => configMap('hook', `annotations: {helm.sh/hook: ${event}}`);
    const files = {
      'templates/hooks.yaml': `${hook('pre-install')}---\n${hook('pre-upgrade')}`,
      'templates/plain.yaml': configMap('plain'),
    };
    const container = '{name: app, env: [{name: A, value: "on"}]}';
    const postRenderers = [
      {
        kustomize: {
          patches: [
            {
              patch: `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web-app}, spec: {template: {spec: {containers: [${container}]}}}}`,
            },
            {
              target: { kind: 'Service' },
              patch: '{$patch: delete, apiVersion: v1, kind: Service, metadata: {name: any}}',
            },
            addLabel('first'),
          ],
          images: [{ name: 'nginx', newName: 'example.com/nginx', newTag: '1.10' }],
        },
      },
      kustomize({
        target: { labelSelector: 'patched=first' },
        patch: '- {op: replace, path: /metadata/labels/patched, value: second}',
      }),
    ];
    const web = await asTenant(await world.scaffoldChart({ helm, files }), { postRenderers });
    const get = (kind, name) =>
      world.get({ apiVersion: kind === 'Deployment' ? 'apps/v1' : 'v1', kind, namespace: web.namespace, name });

    await web.deployed(1);
    expect((await get('Deployment', 'web-app')).spec.template.spec.containers).toMatchObject([
      { image: 'example.com/nginx:1.10', env: [{ name: 'A', value: 'on' }], ports: [{ name: 'http' }] },
    ]);
    expect(await get('Service', 'web-app')).toBeUndefined();
    expect((await get('ConfigMap', 'plain')).metadata.labels.patched).toBe('second');
    expect((await get('ConfigMap', 'hook')).metadata.labels?.patched).toBeUndefined();

    await web.edit({ postRenderers: null });
    await web.deployed(2);
    expect(await get('Service', 'web-app')).toBeDefined();
    expect((await get('ConfigMap', 'plain')).metadata.labels.patched).toBeUndefined();
  });

  test('a patch that does not apply, or names a file, says so and leaves the release alone', async () => {
    const web = await asTenant(await testChart());
    await web.deployed(1);
    await web.edit({ postRenderers: [kustomize(addLabel('a')), kustomize({ patch: configMap('absent') })] });
    await web.reaches('UpgradeFailed', /postRenderers\[1\] cannot be applied: .*absent/);

    const file = join(world.dir, 'patch.yaml');
    writeFileSync(file, addLabel('from-file').patch);
    await web.edit({ postRenderers: [kustomize({ target: { kind: 'ConfigMap' }, patch: file, path: file })] });
    await web.reaches('UpgradeFailed', 'postRenderers[0] cannot be applied');
    expect(await web.history()).toEqual(['1 deployed']);

    await web.edit({ postRenderers: [] });
    await web.deployed(1);
  });

  test('a release may have no objects, before or after its post-renderers', async () => {
    const remove = kustomize({
      target: { kind: 'ConfigMap' },
      patch: '{$patch: delete, kind: ConfigMap, metadata: {name: any}}',
    });
    const web = await asTenant(await testChart(), { postRenderers: [remove, kustomize(addLabel('a'))] });
    const empty = await asTenant(await packageChart({}), { postRenderers: [remove] });
    await Promise.all([web.deployed(1), empty.deployed(1)]);
    expect(await web.workload()).toBeUndefined();
  });

  test('crds/ is skipped, created on an upgrade too, or replaced, and outlasts the release', async () => {
    const group = `policy.helm${helm}.test`;
    const deploy = await asAdministrator();
    const chart = (version) => ({ 'crds/widget.yaml': widgetCrd(group, { version }), 'crds/README.md': 'a: [' });

    await (await deploy(chart('v1'), { crds: 'Skip' })).deployed(1);
    expect(await crdOf(group)).toBeUndefined();
    await (
      await deploy({ ...chart('v1'), 'templates/widget.yaml': widget(group) }, { crds: 'Create', wait: false })
    ).deployed(2);
    await (await deploy(chart('v2'))).deployed(3);
    expect(await servedVersion(group)).toBe('v1');

    await world.kubectl('label', `crd/widgets.${group}`, 'theirs=kept');
    const web = await deploy(
      { ...chart('v2'), 'templates/widget.yaml': widget(group, 'v2') },
      { crds: 'CreateReplace' },
    );
    await web.deployed(4);
    await web.delete();
    await web.gone();
    expect(await servedVersion(group)).toBe('v2');
    expect((await crdOf(group)).metadata.labels).toEqual({ theirs: 'kept' });
  });

  test('the CRDs of subcharts are created, but not of those that the values turn off', async () => {
    const groupOf = (name) => `${name}.sub.helm${helm}.test`;
    const crds = (name) => ({ 'crds/widget.yaml': widgetCrd(groupOf(name)) });
    const packed = async (name, files) => (await packageChart({ name, files: { ...crds(name), ...files } })).archive;
    const dependencies = [
      { name: 'wanted', version: '1.0.0', alias: 'renamed', condition: 'renamed.enabled' },
      { name: 'unwanted', version: '1.0.0', condition: 'unwanted.enabled' },
      { name: 'tagged', version: '1.0.0', tags: ['extras'] },
    ];
    const deploy = await asAdministrator();
    const web = await deploy(
      {
        'Chart.yaml': JSON.stringify({
          apiVersion: 'v2',
          name: 'app',
          version: '1.0.0',
          kubeVersion: '~1.34.0-0',
          dependencies,
        }),
        'values.yaml': 'renamed: {enabled: false}\ntags: {extras: false}',
        'charts/wanted-1.0.0.tgz': await packed('wanted', { 'charts/nested-1.0.0.tgz': await packed('nested', {}) }),
        'charts/unwanted-1.0.0.tgz': await packed('unwanted', { 'values.yaml': 'enabled: no' }),
        'charts/tagged/Chart.yaml': '{apiVersion: v2, name: tagged, version: 1.0.0}',
        'charts/tagged/crds/widget.yaml': widgetCrd(groupOf('tagged')),
        'templates/needs.yaml': `{{ if not (.Capabilities.APIVersions.Has "${groupOf('nested')}/v1") }}{{ fail "no CRD" }}{{ end }}`,
      },
      { values: { renamed: { enabled: true } } },
    );
    await web.deployed(1);
    const found = await Promise.all(
      ['wanted', 'nested', 'unwanted', 'tagged'].map((name) => servedVersion(groupOf(name))),
    );
    expect(found).toEqual(['v1', 'v1', undefined, undefined]);
  });

  test('a CRD in templates/ is updated, and survives an upgrade that drops it and an uninstall', async () => {
    const [dropped, staying] = ['dropped', 'staying'].map((name) => `${name}.helm${helm}.test`);
    const deploy = await asAdministrator();
    await (
      await deploy({ 'templates/a.yaml': widgetCrd(dropped), 'templates/b.yaml': widgetCrd(staying) })
    ).deployed(1);
    const web = await deploy({ 'templates/b.yaml': widgetCrd(staying, { version: 'v2' }) });
    await web.deployed(2);
    await web.delete();
    await web.gone();
    expect([await servedVersion(dropped), await servedVersion(staying)]).toEqual(['v1', 'v2']);
    for (const group of [dropped, staying]) expect((await crdOf(group)).metadata.deletionTimestamp).toBeUndefined();
  });
});

describe('with no kustomize', () => {
  beforeAll(() =>
    world
      .startApp('deployer', { settings: { BELAY_KUSTOMIZE: 'no-such-program', BELAY_RECHECK: '300ms' } })
      .then(() => undefined),
  );

  test('a Release with post-renderers says what is missing', async () => {
    const web = await asTenant(await testChart(), { postRenderers: [kustomize(addLabel('a'))] });
    await web.reaches(
      'InstallFailed',
      'postRenderers need kustomize, and "no-such-program" is not an executable. Set BELAY_KUSTOMIZE',
    );
    expect(await web.history()).toEqual([]);
    await web.edit({ postRenderers: null });
    await web.deployed(1);
  });

  test("CRDs are written as the Release's own identity, which needs no permission to those that exist", async () => {
    const group = 'tenant.test';
    const chart = await testChart({ files: { 'crds/widget.yaml': widgetCrd(group) } });
    const web = await asTenant(chart);
    await web.reaches(
      'AccessDenied',
      new RegExp(`ServiceAccount ${web.namespace}/default may not .*get, create on customresourcedefinitions`),
    );
    expect(await crdOf(group)).toBeUndefined();
    await web.edit({ crds: 'Skip' });
    await web.deployed(1);

    await world.run('kubectl', ['create', '-f-'], { input: widgetCrd(group) });
    await eventually(() => world.client.discover(`${group}/v1`, 'Widget'));
    await (await asTenant(chart)).deployed(1);
    await (await asTenant(chart, { crds: 'CreateReplace' })).reaches('AccessDenied', 'customresourcedefinitions');
  });

  test.each([
    ['a: 1\nb: [', "The chart's file crds/bad.yaml, line 2: not valid YAML"],
    ['kind: CustomResourceDefinition', 'lacks an apiVersion, a kind or a usable name'],
    [widgetCrd('old.test').replace('k8s.io/v1', 'k8s.io/v1beta1'), 'which the cluster does not serve'],
    [widgetCrd('wrong.test').replace('Namespaced', 'Galactic'), 'spec.scope'],
  ])('a bad file in crds/ stops the install: %#', async (content, message) => {
    const web = await (await asAdministrator())({ 'crds/bad.yaml': content });
    await web.reaches('InstallFailed', message);
    expect(await web.history()).toEqual([]);
  });
});
