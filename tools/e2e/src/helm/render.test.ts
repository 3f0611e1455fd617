import { spawn } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Helm } from '@belay/helm';
import { silentLog } from '@belay/k8s';
import { sourceOf } from '@belay/values';
import { build } from 'esbuild';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { EngineDriver } from '../engine/driver';
import { eventually } from '../harness';
import { configMap, packChart, startHelmFixture, VERSIONS } from './fixture';
import type { HelmFixture, TestRelease, Version } from './fixture';

let fixture: HelmFixture;
beforeAll(async () => void (fixture = await startHelmFixture()));
afterAll(() => fixture?.stop());

const INSTALL = { mode: 'install', revision: 1, values: [] } as const;
const template = (text: string) => ({ 'templates/a.yaml': text });
const failed = (message: unknown, type = 'RenderFailed') => ({ ok: false, message, cause: { type } });
const ENDLESS = template(
  '{{ $all := until 100000 }}{{ range $all }}{{ range $all }}{{ range $all }}{{ end }}{{ end }}{{ end }}',
);

async function render(version: Version, target: TestRelease['target'], files: Record<string, string>, options = {}) {
  return fixture.helm[version].render(target, { ...INSTALL, chart: await packChart(files), ...options });
}

/** A script that notes its process id, and then becomes helm. */
function traceHelm(version: Version, { key }: TestRelease) {
  const dir = join(fixture.plane.dir, key.namespace);
  const [binary, pidFile] = [join(dir, 'helm'), join(dir, 'pid')];
  mkdirSync(dir);
  const script = `#!/bin/sh\n[ "$1" = version ] || echo $$ > '${pidFile}'\nexec '${fixture.programs[version]}' "$@"\n`;
  writeFileSync(binary, script, { mode: 0o755 });
  return {
    dir,
    binary,
    started: () => eventually(() => Number(readFileSync(pidFile, 'utf8')) > 0 && Number(readFileSync(pidFile, 'utf8'))),
  };
}

describe.each(VERSIONS)('%s', (version) => {
  test('an error in a template or against the schema of the values is a failure to render', async () => {
    const web = await fixture.newRelease();
    const templates = ['{{ fail "job a failed" }}', '{{ .Values.a.b.c }}', '{{ if }}', 'a: b: c'];
    for (const chart of [{ 'values.schema.json': '{"required": ["a"]}' }, ...templates.map(template)]) {
      expect(await render(version, web.target, chart)).toEqual(failed(expect.any(String)));
    }
  });

  test("rendering needs no permission but for a template's lookup, and that one is named", async () => {
    const web = await fixture.newRelease();
    const { namespace } = web.key;
    const target = { ...web.target, kubeconfig: web.target.kubeconfig.replace(/^( +)token:/m, '$1as: nobody\n$&') };
    expect(await render(version, target, template(configMap('web')), { mode: 'upgrade', revision: 2 })).toMatchObject({
      ok: true,
    });

    const lookup = template('{{ $_ := lookup "v1" "ConfigMap" .Release.Namespace "web" }}');
    expect(await render(version, target, lookup, { values: [sourceOf({ rule: 'configmaps' }, true)] })).toEqual({
      ok: false,
      message: `User "nobody" cannot get resource "configmaps" in API group "" in the namespace "${namespace}"`,
      cause: {
        type: 'PermissionMissing',
        user: 'nobody',
        permission: { verb: 'get', group: '', resource: 'configmaps', namespace },
      },
    });
  });

  test('a cluster that refuses the credentials is not blamed on the chart', async () => {
    const web = await fixture.newRelease();
    const target = { ...web.target, kubeconfig: web.target.kubeconfig.replace(/^( +token:).*/m, '$1 expired') };
    expect(await render(version, target, {})).toEqual(failed(expect.stringContaining('credentials'), 'HelmFailed'));
  });

  test('no way of failing an upgrade repeats a secret value', async () => {
    const web = await fixture.newRelease();
    const { client } = fixture;
    const driver = new EngineDriver(fixture.helm[version], web.target, { client, storage: client });
    const password = 'Tr0ub4dor "&" <3>\nsecond-line';
    const secret = (body: string) => `apiVersion: v1\nkind: Secret\nmetadata: {name: web}\n${body}`;
    const ways = [
      '{{ fail (printf "%s %q %s" .Values.password .Values.password (toJson .Values)) }}',
      '{{ fail (printf "user:%s@host" .Values.password | b64enc) }}',
      '{{ .Values.password | quote }}',
      configMap('other', 'labels: {a: {{ .Values.password | quote }} }'),
      secret('stringData: {a: [{{ .Values.password | quote }}]}'),
      secret('data: {a: {{ .Values.password | b64enc }}, b: 5}'),
    ];
    expect(await driver.deploy(await packChart(template(secret(''))))).toMatchObject({ ok: true });

    for (const way of ways) {
      const options = { secretValues: { password } };
      const result = await driver.deploy(await packChart(template(way)), options);
      expect(result, way).toMatchObject({ ok: false });
      expect(JSON.stringify(result)).not.toMatch(/Tr0u|second-line|VHIwdWI0|ZWNvbmQt|Y29uZC1s|c2Vjb25k/);
    }
  });

  test('bad input is refused in the same words each time', async () => {
    const web = await fixture.newRelease();
    const corrupt = { chart: Buffer.from([1, 2, 3]) };
    const result = await render(version, web.target, {}, corrupt);
    expect(result).toEqual(failed(expect.stringContaining('is not a gzipped tar file')));
    expect(await render(version, web.target, {}, corrupt)).toEqual(result);
    expect(await render(version, { ...web.target, release: { ...web.key, name: '--help' } }, {})).toEqual(
      failed(expect.stringContaining('invalid release name')),
    );
  });

  test('a template that eats memory, or never ends, is stopped at its limit', async () => {
    const web = await fixture.newRelease();
    const limited = { ...web.target, memory: 128 * 2 ** 20 };
    expect(await render(version, limited, template(configMap('web')))).toMatchObject({ ok: true });
    expect(await render(version, limited, template('{{ until 300000000 | len }}'))).toEqual({
      ...failed(expect.stringContaining('helm needs more than 128 MiB of memory'), 'RenderLimit'),
      mayNeedMemory: true,
    });

    const helm = await Helm.open({ binary: fixture.programs[version], log: silentLog, timeout: 1000 });
    expect(await helm.render(web.target, { ...INSTALL, chart: await packChart(ENDLESS) })).toEqual(
      failed(expect.stringContaining('took more than 1s, the limit of BELAY_RENDER_TIMEOUT'), 'RenderLimit'),
    );
  });

  test('an abort ends a template that never would', async () => {
    const web = await fixture.newRelease();
    const { binary, started } = traceHelm(version, web);
    const helm = await Helm.open({ binary, log: silentLog });
    const abort = new AbortController();
    onTestFinished(() => abort.abort());
    const run = helm.render({ ...web.target, signal: abort.signal }, { ...INSTALL, chart: await packChart(ENDLESS) });
    const pid = await started();

    abort.abort(new Error('stopped'));
    await expect(run).rejects.toThrow('stopped');
    expect(() => process.kill(pid, 0)).toThrow('ESRCH');
  });
});

test('a killed parent, even with an empty PATH, leaves no helm and no file', async () => {
  const web = await fixture.newRelease();
  const { dir, binary, started } = traceHelm('helm4', web);
  const temp = join(dir, 'tmp');
  mkdirSync(temp);
  const contents = `
    import { Helm } from '@belay/helm';
    const helm = await Helm.open({ binary: ${JSON.stringify(binary)}, log: console });
    await helm.render(
      { ...${JSON.stringify(web.target)}, signal: new AbortController().signal },
      { ...${JSON.stringify(INSTALL)}, chart: Buffer.from('${(await packChart(ENDLESS)).toString('hex')}', 'hex') },
    );`;
  await build({
    stdin: { contents, resolveDir: import.meta.dirname },
    outfile: join(dir, 'parent.mjs'),
    tsconfig: join(import.meta.dirname, '../../../../tsconfig.base.json'),
    alias: { 'jsonc-parser': 'jsonc-parser/lib/esm/main.js' },
    banner: { js: "const require = process.getBuiltinModule('module').createRequire(import.meta.url);" },
    ...{ bundle: true, platform: 'node', format: 'esm' },
  });
  const env = { PATH: '', TMPDIR: temp };
  const parent = spawn(process.execPath, [join(dir, 'parent.mjs')], { env, stdio: 'inherit' });
  onTestFinished(() => void parent.kill('SIGKILL'));
  const pid = await started();
  expect(readdirSync(temp)).toHaveLength(1);

  parent.kill('SIGKILL');
  await eventually(() => expect(readdirSync(temp)).toEqual([]));
  // Where the first process collects no orphans, a dead one stays listed as a zombie.
  const state = () => execa('ps', ['-o', 'stat=', '-p', String(pid)], { reject: false });
  await eventually(async () => expect((await state()).stdout).toMatch(/^(?:Z.*)?$/));
});
