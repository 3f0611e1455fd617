// Each test lets Flux deploy a HelmRelease, hands the release to the Release that `belay migrate` prints, and compares
// the objects. The stand-in knows no `valuesFrom`, post-renderers or OCIRepository, so each test also states what the
// objects must be, and with the real Flux that statement is checked against Flux too.
import { convertHelmRelease, HelmReleases } from '@belay/flux';
import { beforeAll, expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { eventually, testChart, TestRelease, useFlux, useWorld, type TestHelmRelease } from '../harness';
import { REAL_FLUX } from '../harness/flux/real';

const world = useWorld({ values: { settings: { trustedNamespaces: ['*'] } }, settings: { BELAY_RECHECK: '1s' } });
const flux = useFlux(world, { keep: true });
beforeAll(() => Promise.all([world.startApps(), REAL_FLUX ?? addNewerFields()]), 240_000);

/** The stand-in has the CRD of Flux 2.8, which lacks two fields. */
async function addNewerFields(): Promise<void> {
  const spec = '/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties';
  const patch = [
    { op: 'add', path: `${spec}/postRenderStrategy`, value: { type: 'string' } },
    { op: 'add', path: `${spec}/valuesFrom/items/properties/literal`, value: { type: 'boolean' } },
  ];
  await world.kubectl(
    'patch',
    'crd',
    'helmreleases.helm.toolkit.fluxcd.io',
    '--type=json',
    '-p',
    JSON.stringify(patch),
  );
  const probe = {
    metadata: { namespace: 'default', name: 'probe' },
    spec: { interval: '1h', chartRef: { kind: 'HelmChart', name: 'none' }, postRenderStrategy: 'nohooks' },
  };
  const input = JSON.stringify({ apiVersion: HelmReleases.apiVersion, kind: HelmReleases.kind, ...probe });
  await eventually(() => world.run('kubectl', ['create', '--dry-run=server', '-f', '-'], { input }));
}

const HOOK = `apiVersion: v1
kind: ConfigMap
metadata:
  name: hook
  annotations: {helm.sh/hook: "pre-install,pre-upgrade"}
data: {release: {{ .Release.Name }}}
`;
const PRINTED = `apiVersion: v1
kind: ConfigMap
metadata: {name: printed}
data: {account: "{{ .Values.account }}"}
`;
const chart = await testChart({ files: { 'templates/hook.yaml': HOOK, 'templates/printed.yaml': PRINTED } });

/** The chart's objects by name, without what the API server and Helm add. */
async function objectsIn(namespace: string): Promise<Record<string, any>> {
  const { items } = JSON.parse(await world.kubectl('get', 'configmaps', '-n', namespace, '-o', 'json'));
  const own = (map = {}) =>
    Object.fromEntries(Object.entries(map).filter(([key]) => !/^meta\.helm\.sh|managed-by$/.test(key)));
  return Object.fromEntries(
    items.map(({ metadata: { name, labels, annotations }, data }) => [
      name,
      { labels: own(labels), annotations: own(annotations), data },
    ]),
  );
}

async function handOver(helmRelease: TestHelmRelease) {
  const { namespace, name, target } = helmRelease;
  await helmRelease.deployed(1);
  const byFlux = await objectsIn(target.namespace);
  const run = await world.belay('migrate', name, '-n', namespace);
  expect(run.exitCode, run.stderr).toBe(0);
  await helmRelease.suspend();
  await helmRelease.delete();
  await helmRelease.gone();
  // Nothing that Flux has left can then pass for the Release's work.
  await world.kubectl('delete', 'configmap', '-n', target.namespace, 'hook', 'printed', target.name);
  await world.run('kubectl', ['create', '--validate=strict', '-f', '-'], { input: run.stdout });
  await TestRelease.existing(world, { namespace, name }).deployed();
  const printed = parseAllDocuments(run.stdout).map((document) => document.toJS());
  return { byFlux, byBelay: await objectsIn(target.namespace), printed, output: run.stdout + run.stderr };
}

const origin = ({ namespace, name }: TestHelmRelease) => ({
  'helm.toolkit.fluxcd.io/name': name,
  'helm.toolkit.fluxcd.io/namespace': namespace,
});

test("the release keeps Flux's shortened name, and its objects and hooks their origin labels", async () => {
  const [namespace, targetNamespace] = await Promise.all([world.namespace(), world.namespace()]);
  const name = 'a-name-that-is-too-long-for-helm-with-its-namespace';
  const helmRelease = await flux.create({ namespace, name }, { chart, template: true, spec: { targetNamespace } });
  const { byFlux, byBelay } = await handOver(helmRelease);
  expect(byBelay).toEqual(byFlux);
  expect(byBelay.hook.data.release).toMatch(new RegExp(`^${targetNamespace}-a-name.*-[0-9a-f]{12}$`));
  expect([byBelay.hook.labels, byBelay.printed.labels]).toEqual([origin(helmRelease), origin(helmRelease)]);
});

test.each(['combined', 'nohooks'])('with the strategy %s, the same hooks are post-rendered', async (strategy) => {
  const namespace = await world.namespace();
  const patch = JSON.stringify([{ op: 'add', path: '/data/patched', value: 'yes' }]);
  const spec = {
    postRenderers: [{ kustomize: { patches: [{ patch, target: { kind: 'ConfigMap' } }] } }],
    commonMetadata: { labels: { team: 'shop', 'helm.toolkit.fluxcd.io/name': 'other' }, annotations: { paid: 'no' } },
    ...(strategy === 'nohooks' && { postRenderStrategy: strategy }),
  };
  const helmRelease = await flux.create({ namespace, name: 'web' }, { chart, template: true, spec });
  const { byFlux, byBelay } = await handOver(helmRelease);
  if (REAL_FLUX) expect(byBelay).toEqual(byFlux);
  const changed = {
    labels: { team: 'shop', ...origin(helmRelease) },
    annotations: { paid: 'no' },
    data: { patched: 'yes' },
  };
  expect(byBelay.web).toMatchObject(changed);
  if (strategy === 'combined') expect(byBelay.hook).toMatchObject(changed);
  else expect([byBelay.hook.labels, byBelay.hook.data]).toEqual([{}, { release: 'web' }]);
});

/** In order: the path, the content, and whether it is literal. */
const TARGETS: [string, string, boolean?][] = [
  ['shared.first', 'path'],
  ['shared.second', 'path'],
  ['top', 'path'],
  ['filed.key', 'path'],
  ['items[0].name', 'path'],
  ['short[1]', 'path'],
  ['typed.number', '3'],
  ['typed.negative', '-07'],
  ['typed.zeros', '007'],
  ['typed.fraction', '1.5'],
  ['typed.flag', 'FALSE'],
  ['typed.quoted', '"42"'],
  ['typed.line', '42\n'],
  ['typed.list', '{a,2,true}'],
  ['typed.comma', 'a\\,b'],
  ['typed.pair', 'one,typed.other=2,'],
  ['typed.slash', 'c:\\dir\\'],
  ['typed.dotted\\.key', 'a=b'],
  ['typed.literal', '{"a": [1, "\\n"]},true', true],
  ['removed', 'null'],
];

test("a targetPath has Flux's types and precedence, and no content of a Secret is printed", async () => {
  const namespace = await world.namespace();
  const contents = Object.fromEntries(TARGETS.map(([, content], index) => [`k${index}`, content]));
  const stringData = { ...contents, 'values.yaml': 'filed: {key: file}', password: 'hunter2' };
  await world.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name: 'values' }, stringData });
  const secret = { kind: 'Secret', name: 'values' };
  const valuesFrom = [
    secret,
    ...TARGETS.map(([targetPath, , literal], index) => ({ ...secret, valuesKey: `k${index}`, targetPath, literal })),
    { ...secret, valuesKey: 'password', targetPath: 'password' },
  ];
  const values = {
    top: 'inline',
    shared: { first: 'inline', second: 'inline' },
    filed: { key: 'inline' },
    items: [{ name: 'inline', size: 1 }],
    short: ['inline'],
  };
  const withDefault = await testChart({
    name: 'defaults',
    defaults: { removed: 'default' },
    files: { 'templates/hook.yaml': HOOK, 'templates/printed.yaml': PRINTED },
  });
  const spec = { valuesFrom, values };
  const { byFlux, byBelay, output } = await handOver(
    await flux.create({ namespace, name: 'web' }, { chart: withDefault, template: true, spec }),
  );
  if (REAL_FLUX) expect(byBelay).toEqual(byFlux);
  expect(JSON.parse(byBelay.web.data.values)).toEqual({
    ...values,
    shared: { first: 'path', second: 'inline' },
    items: [{ name: 'path', size: 1 }],
    password: 'hunter2',
    typed: {
      ...{ number: 3, negative: -7, zeros: '007', fraction: '1.5', flag: false, quoted: '42', line: '42\n' },
      ...{ list: ['a', 2, true], comma: 'a,b', pair: 'one', other: 2, slash: 'c:dir', 'dotted.key': 'a=b' },
      literal: '{"a": [1, "\\n"]},true',
    },
  });
  expect(output).not.toMatch(/hunter2|aHVudGVyMg|not carried over/);
});

test('a long number at a targetPath prints as it did, and is named, since its type differs', async () => {
  const namespace = await world.namespace();
  const stringData = { id: '123456789012' };
  await world.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name: 'account' }, stringData });
  const spec = { valuesFrom: [{ kind: 'Secret', name: 'account', valuesKey: 'id', targetPath: 'account' }] };
  const { byFlux, byBelay, output } = await handOver(
    await flux.create({ namespace, name: 'web' }, { chart, template: true, spec }),
  );
  if (REAL_FLUX) expect(byBelay.printed).toEqual(byFlux.printed);
  expect(byBelay.printed.data.account).toBe('123456789012');
  expect(output).toContain('spec.valuesFrom[0].targetPath is not carried over');
  expect(output).not.toContain('123456789012');
});

test("the conversion knows every field of Flux's CRD", async () => {
  const crd = JSON.parse(await world.kubectl('get', 'crd', 'helmreleases.helm.toolkit.fluxcd.io', '-o', 'json'));
  const sampleOf = ({ type, properties, items, enum: choices }: any): unknown => {
    if (properties) return Object.fromEntries(Object.entries(properties).map(([key, each]) => [key, sampleOf(each)]));
    return items ? [sampleOf(items)] : (choices?.[0] ?? { boolean: true, integer: 1, string: '1m' }[type] ?? {});
  };
  const { chart, chartRef, ...others } = sampleOf(crd.spec.versions[0].schema.openAPIV3Schema.properties.spec) as any;
  for (const source of [{ chart }, { chartRef }]) {
    const { losses } = convertHelmRelease({ metadata: { name: 'web' }, spec: { ...source, ...others } });
    expect(losses.filter(({ type }) => type === 'UnknownField')).toEqual([]);
    expect(losses.map(({ field }) => field)).toContain('spec.upgrade.preserveValues');
  }
});
