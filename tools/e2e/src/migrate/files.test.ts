import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { ensurePrograms } from '@belay/programs';
import { execa } from 'execa';
import { afterAll, expect, test } from 'vitest';
import { parseAllDocuments, stringify } from 'yaml';
import { runCli } from '../harness';

const root = mkdtempSync(join(tmpdir(), 'belay-test-'));
afterAll(() => rmSync(root, { recursive: true }));
const { kubectl } = await ensurePrograms(['kubectl']);

function folderOf(files: Record<string, object | string>): string {
  const folder = mkdtempSync(join(root, 'repository-'));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), typeof content === 'string' ? content : stringify(content));
  }
  return folder;
}

const helmRelease = (spec: object) => ({
  apiVersion: 'helm.toolkit.fluxcd.io/v2',
  kind: 'HelmRelease',
  metadata: { name: 'web' },
  spec,
});
const WEB = helmRelease({ interval: '1h', chartRef: { kind: 'OCIRepository', name: 'web' } });
const objectsOf = (text: string) =>
  parseAllDocuments(text)
    .map((document) => document.toJS())
    .sort((a, b) => a.kind.localeCompare(b.kind));

test('converting a base and its overlay gives what converting their build gives', async () => {
  const sourceRef = { kind: 'HelmRepository', name: 'charts' };
  const folder = folderOf({
    'base/kustomization.yaml': { resources: ['web.yaml', 'charts.yaml'] },
    'base/charts.yaml': {
      apiVersion: 'source.toolkit.fluxcd.io/v1',
      kind: sourceRef.kind,
      metadata: { name: 'charts' },
      spec: { url: 'https://charts.example.com' },
    },
    'base/web.yaml': helmRelease({
      interval: '1h',
      chart: { spec: { chart: 'app', sourceRef } },
      install: { disableWait: true },
      values: { a: 1, b: 1 },
    }),
    'prod/kustomization.yaml': { namespace: 'shop', resources: ['../base'], patches: [{ path: 'web.yaml' }] },
    'prod/web.yaml': helmRelease({
      chart: { spec: { version: '2.x', valuesFiles: ['values-prod.yaml'] } },
      upgrade: { disableWait: true, crds: 'CreateReplace' },
      values: { a: 2, b: null },
    }),
  });
  const build = async () =>
    (await execa(kubectl, ['kustomize', join(folder, 'prod')], { env: { KUBECONFIG: '/dev/null' } })).stdout;
  const ofBuild = await runCli(['migrate', '-f', '-'], { input: await build() });
  const run = await runCli(['migrate', '-f', folder, '--write']);
  expect(run).toMatchObject({ exitCode: 0, stdout: '' });
  expect(run.stderr).toContain('HelmReleases converted: 1. Patches of them: 1. With something not carried over: 0.');
  const objects = objectsOf(await build());
  expect(objects).toEqual(objectsOf(ofBuild.stdout));
  expect(objects.map(({ kind }) => kind)).toEqual(['HelmChart', 'HelmRepository', 'Release']);
});

test('the suspension that must come before the commit is named, and so is one that the Release inherits', async () => {
  const paused = { ...helmRelease({ ...WEB.spec, suspend: true }), metadata: { name: 'paused' } };
  const { stderr } = await runCli(['migrate', '-f', folderOf({ 'web.yaml': WEB, 'paused.yaml': paused }), '-w']);
  expect(stderr).toMatch(/Flux uninstalls .* spec\.suspend: true on HelmRelease web\./);
  expect(stderr).toContain('Release paused is suspended');
});

test('a Secret beside a HelmRelease is not printed, and stays in its file', async () => {
  const secret = stringify({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'db' },
    stringData: { key: 'hunter2' },
  });
  const file = join(folderOf({ 'web.yaml': `${secret}---\n${stringify(WEB)}` }), 'web.yaml');
  const printed = await runCli(['migrate', '-f', file]);
  expect(printed.stdout + printed.stderr).not.toContain('hunter2');
  expect(printed.stderr).toContain('web.yaml:1: A document with a Secret is not printed');
  const shown = await runCli(['migrate', '-f', file, '--show-secrets']);
  await runCli(['migrate', '-f', file, '-w']);
  expect(readFileSync(file, 'utf8')).toBe(`${shown.stdout}\n`);
  expect(shown.stdout).toContain(`${secret}---\napiVersion: belay.dev`);
});

test('of a folder, only the files that change are printed, and each that retries an install is named', async () => {
  const names = [...'abcdef'];
  const retrying = helmRelease({ ...WEB.spec, install: { remediation: { retries: 3 } } });
  const folder = folderOf({
    ...Object.fromEntries(names.map((name) => [`${name}.yaml`, { ...retrying, metadata: { name } }])),
    'kustomization.yaml': { secretGenerator: [{ name: 'db', literals: ['key=hunter2'], files: ['values.yaml'] }] },
    'values.yaml': { password: 'hunter2' },
  });
  const { stdout, stderr } = await runCli(['migrate', '-f', folder]);
  expect(objectsOf(stdout).map(({ metadata }) => metadata?.name)).toEqual(names);
  expect(stdout + stderr).not.toContain('hunter2');
  expect(stderr).toMatch(/HelmRelease a, b, c, d, e, f: .*does not uninstall it between attempts/);
});

test('what is left as it is, and what still names the kind, is named with its line', async () => {
  const patch = stringify({ ...helmRelease({ timeout: '1h' }), metadata: { name: 'any' } });
  const left = {
    'encrypted.yaml': stringify({ ...WEB, sops: { mac: 'x' } }),
    'template.yaml': `{{- if .Values.web }}\n${stringify(WEB)}{{- end }}\n`,
    'kustomization.yaml': stringify({ patches: [{ target: { kind: 'HelmRelease' }, patch }] }),
    'other.yaml': 'not: [yaml',
  };
  const folder = folderOf({ ...left, 'web.yaml': WEB });
  const { exitCode, stderr } = await runCli(['migrate', '-f', folder, '-w']);
  expect(exitCode).toBe(1);
  expect(stderr).toMatch(/encrypted\.yaml:1: SOPS/);
  expect(stderr).toMatch(/template\.yaml:\d+: .* convert what it renders/);
  expect(stderr).toMatch(/kustomization\.yaml:3,6: This names the kind HelmRelease[^]*\{"timeout":"1h"\}/);
  for (const [path, text] of Object.entries(left)) expect(readFileSync(join(folder, path), 'utf8')).toBe(text);
  expect(readFileSync(join(folder, 'web.yaml'), 'utf8')).toContain('kind: Release');
});

test('a HelmRelease that is no YAML stops the run before any file is written', async () => {
  const folder = folderOf({ 'a.yaml': WEB, 'b.yaml': `---\n${stringify(WEB)}\tvalues: {}\n` });
  const run = await runCli(['migrate', '-f', folder, '-w']);
  expect(run).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('b.yaml:11: not valid YAML') });
  expect(readFileSync(join(folder, 'a.yaml'), 'utf8')).toBe(stringify(WEB));
});
