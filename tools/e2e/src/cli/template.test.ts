import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ensurePrograms } from '@belay/programs';
import { afterAll, expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { runCli, testChart } from '../harness';
import { chartManifest, fileOf, IN_CONFIG_MAP, releaseManifest, yamlOf } from './diffing';

const dir = mkdtempSync(join(tmpdir(), 'belay-test-'));
afterAll(() => rmSync(dir, { recursive: true }));

const programs = await ensurePrograms(['helm3', 'helm4', 'kubectl']);
const chart = await testChart({ hooks: ['pre-install'] });
const template = (args: string[], input = '', helm = programs.helm4) =>
  runCli(['template', ...args], {
    input,
    env: { BELAY_HELM: helm, BELAY_KUSTOMIZE: programs.kubectl, KUBECONFIG: join(dir, 'none') },
  });

test.each(['helm3', 'helm4'])(
  '%s renders a folder and stdin, with a catalog entry and post-renderers',
  async (helm) => {
    const entry = {
      apiVersion: 'belay.dev/v1alpha1',
      kind: 'CatalogEntry',
      metadata: { name: 'app' },
      spec: { group: 'apps.example.com', kind: 'App', ...IN_CONFIG_MAP, overrideValues: { tier: 'gold' } },
    };
    const values = {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: 'values' },
      data: { 'values.yaml': 'size: 2' },
    };
    const folder = join(dir, helm, 'nested');
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, 'list.json'), JSON.stringify({ kind: 'List', items: [values, entry] }));
    writeFileSync(join(folder, 'chart.yml'), yamlOf({ kind: 'Kustomization' }, chartManifest('belay-system', chart)));
    const patch = JSON.stringify([{ op: 'add', path: '/metadata/labels', value: { patched: 'yes' } }]);
    const release = releaseManifest('shop', {
      chart: { catalogRef: { name: 'app' } },
      valuesFrom: [{ kind: 'ConfigMap', name: 'values' }],
      postRenderers: [{ kustomize: { patches: [{ patch, target: { name: 'web.*' } }] } }],
    });
    const input = `\ufeff# Saved on Windows.\n${yamlOf(release)}---\n`.replaceAll('\n', '\r\n');

    const run = await template(['-f', '-', '-f', join(dir, helm), '-n', 'shop'], input, programs[helm]);
    expect(run).toMatchObject({ exitCode: 0, stderr: '' });
    const [configMap, hook, ...rest] = parseAllDocuments(run.stdout).map((document) => document.toJS());
    expect(configMap).toMatchObject({
      metadata: { labels: { patched: 'yes' } },
      data: { values: '{"size":2,"tier":"gold"}' },
    });
    expect([hook.kind, hook.metadata.labels, rest]).toEqual(['Job', undefined, []]);
  },
);

const HEAD =
  '# A comment.\n---\nkind: Other\n---\napiVersion: belay.dev/v1alpha1\nkind: Release\nmetadata: {name: web}\nspec:\n';
const CHART = '  chart: {configMapRef: {name: app-chart}}\n';

test.each([
  [`${HEAD}${CHART}  valeus: {}\n`, 'stdin:10: spec.valeus: unknown field. The nearest is values.'],
  [
    `${HEAD}  chart:\n    repository: oci://127.0.0.1\n    name: app\n    version: 1.10\n`,
    'stdin:12: spec.chart.version: must be a string',
  ],
  [`${HEAD}  chart: {}\n`, 'stdin:9: spec.chart: name exactly one source'],
  [`${HEAD}  chart: {repository: ./chart, name: app, version: "1"}\n`, 'stdin:9: spec.chart.repository: must be a URL'],
  [`${HEAD}\tchart: {}\n`, 'stdin:9: not valid YAML: it is indented with a tab'],
  [HEAD.replace('Release', 'release') + CHART, 'stdin:6: kind: must be Release'],
  [HEAD + CHART, 'stdin:5: Release default/web: ConfigMap default/app-chart is in none of the files'],
  [HEAD.replace('web', 'Web') + CHART, 'stdin:7: metadata.name: may have only lower-case letters'],
  ['kind: HelmRelease\n', 'There is no Release of belay.dev/v1alpha1 in stdin.'],
])('a wrong file is refused with its line: %#', async (input, message) => {
  expect(await template(['-f', '-'], input)).toMatchObject({
    exitCode: 1,
    stdout: '',
    stderr: expect.stringContaining(message),
  });
});

test('a file or a name that does not exist is an error', async () => {
  expect(await template(['-f', join(dir, 'none')])).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('There is no file'),
  });
  expect(await template(['api', '-f', fileOf({ dir }, releaseManifest('shop', IN_CONFIG_MAP))])).toMatchObject({
    exitCode: 1,
    stderr: 'error: The files have no Release api. They have: web.',
  });
});

test('a ReleaseSet is rendered for each cluster in the files that it selects, or else for one that is made up', async () => {
  const values = { where: '${cluster.name} in ${cluster.labels.region}' };
  const set = {
    apiVersion: 'belay.dev/v1alpha1',
    kind: 'ReleaseSet',
    metadata: { name: 'web' },
    spec: {
      clusters: { selector: { matchLabels: { env: 'prod' } } },
      template: { spec: { ...IN_CONFIG_MAP, values } },
    },
  };
  const cluster = (name, labels) => ({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name, labels },
    stringData: { value: '' },
  });
  const clusters = [cluster('a', { env: 'prod', region: 'no' }), cluster('b', { env: 'prod' }), cluster('c', {})];

  const selected = await template(['-f', '-'], yamlOf(set, chartManifest('default', chart), ...clusters));
  expect(selected.stdout.match(/^# Release: .*|a in no/gm)).toEqual(['# Release: default/web.a', 'a in no']);
  expect(selected).toMatchObject({ exitCode: 1, stderr: expect.stringMatching(/web\.b: .*has no label region\.$/) });

  expect(await template(['releaseset/web', '-f', '-'], yamlOf(set, chartManifest('default', chart)))).toMatchObject({
    exitCode: 0,
    stdout: expect.stringContaining('example in example'),
    stderr: expect.stringContaining('one named example, with the labels region=example,env=prod.'),
  });
});
