import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { amendRevision, readPayload, readStoredInputs } from '@belay/helm';
import { build } from 'esbuild';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { configMap, deployment, hook, job, packChart, startHelmFixture, VERSIONS } from './fixture';
import type { HelmFixture, TestRelease } from './fixture';

let fixture: HelmFixture;

const storedBy = async (web: TestRelease) => readStoredInputs(fixture.client, (await web.history()).at(-1));
beforeAll(async () => void (fixture = await startHelmFixture()));
afterAll(() => fixture?.stop());

const OK = { ok: true };
const PATIENT = { timeout: 120_000, interval: 100 };
const upgrade = { mode: 'upgrade' } as const;
const colour = {
  'values.yaml': 'colour: grey',
  'templates/map.yaml': configMap('web', '', '{{ toJson .Values }}'),
};
const refused = { 'templates/bad.yaml': configMap('Not_A_Name') };
const dataOf = async (web: TestRelease) => JSON.parse(await web.kubectl(['get', 'cm/web', '-o=jsonpath={.data}']));
const uidOf = (web: TestRelease, object: string) => web.kubectl(['get', object, '-o=jsonpath={.metadata.uid}']);
const appears = (web: TestRelease, object: string) => vi.waitFor(() => uidOf(web, object), PATIENT);
const failed = (message: unknown, cause: object = { type: 'HelmFailed' }) => ({
  ok: false,
  aborted: false,
  message,
  cause,
});
const saying = (text: string | RegExp, cause?: object) =>
  failed(typeof text === 'string' ? expect.stringContaining(text) : expect.stringMatching(text), cause);
const aboutJob = (type: string, { key: { namespace } }: TestRelease, name: string) => ({
  type,
  object: { apiVersion: 'batch/v1', kind: 'Job', namespace, name },
});

/** The kubeconfig of the ServiceAccount `tenant`, which may do anything to these resources in the namespace. */
async function tenant(web: TestRelease, resources: string) {
  await web.kubectl(['create', 'role', 'tenant', '--verb=*', `--resource=${resources}`]);
  const account = `${web.key.namespace}:tenant`;
  await web.kubectl(['create', 'rolebinding', 'tenant', '--role=tenant', `--serviceaccount=${account}`]);
  const user = `system:serviceaccount:${account}`;
  await vi.waitFor(() => web.kubectl(['auth', 'can-i', 'list', 'secrets', `--as=${user}`]), PATIENT);
  const kubeconfig = web.target.kubeconfig.replace(/^( +)token:/m, `$1as: "${user}"\n$&`);
  return { user, kubeconfig };
}

describe.each(VERSIONS)('%s', (version) => {
  test('a release is installed, upgraded, tested, rolled back and uninstalled', async () => {
    const web = await fixture.newRelease();
    const helm = fixture.helm[version];
    const chart = { ...colour, 'templates/test.yaml': configMap('probe', hook('test')) };
    const digests = async () => (await web.history()).map(({ labels }) => labels['belay.dev/digest']);

    const first = { values: { colour: 'red' }, labels: { 'belay.dev/digest': 'one' }, wait: true };
    expect(await web.deploy(version, chart, first)).toEqual(OK);
    expect(await dataOf(web)).toEqual({ colour: 'red' });

    expect(await web.deploy(version, chart, { ...upgrade, labels: { 'belay.dev/digest': 'two' } })).toEqual(OK);
    expect(await dataOf(web), 'empty values bring the defaults back').toEqual({ colour: 'grey' });

    expect(await helm.test(web.target, { timeout: 60_000 })).toEqual(OK);
    expect(await readPayload(fixture.client, (await web.history())[1])).toMatchObject({
      payload: { hooks: [{ name: 'probe', kind: 'ConfigMap', events: ['test'], phase: 'Succeeded' }] },
    });

    expect(await helm.rollback(web.target, { revision: 1, wait: true, timeout: 60_000, maxHistory: 2 })).toEqual(OK);
    expect(await dataOf(web)).toEqual({ colour: 'red' });
    expect(await digests(), "the oldest is pruned, and a rollback has its target's labels").toEqual(['two', 'one']);

    expect(await helm.uninstall(web.target, { hooks: true, timeout: 60_000 })).toEqual(OK);
    expect(await web.history()).toEqual([]);
    await expect(dataOf(web)).rejects.toThrow('NotFound');
  });

  test('an install over a failed one reruns its hooks, keeps its objects and prunes nothing', async () => {
    const web = await fixture.newRelease();
    const chart = { ...colour, 'templates/hook.yaml': configMap('hook', hook('pre-install')) };
    expect(await web.deploy(version, { ...chart, ...refused })).toEqual(saying('Not_A_Name'));
    const [map, hooked] = [await uidOf(web, 'cm/web'), await uidOf(web, 'cm/hook')];

    expect(await web.deploy(version, chart, { maxHistory: 1 })).toEqual(OK);
    expect(await web.statuses()).toEqual(['failed', 'deployed']);
    expect(await uidOf(web, 'cm/web')).toBe(map);
    expect(await uidOf(web, 'cm/hook')).not.toBe(hooked);
  });

  test('each mode accepts the newest statuses that it is documented to', async () => {
    const web = await fixture.newRelease();
    const accepts = async (mode, status) => {
      for (const revision of await web.history()) await amendRevision(fixture.client, revision, { status });
      return (await web.deploy(version, colour, { mode })).ok;
    };
    expect(await web.deploy(version, colour, upgrade)).toEqual(saying('has no deployed releases'));
    await web.deploy(version, colour);

    const accepted = { install: [], upgrade: [] };
    for (const status of ['deployed', 'failed', 'superseded', 'uninstalled', 'uninstalling', 'pending-upgrade']) {
      for (const mode of ['install', 'upgrade']) if (await accepts(mode, status)) accepted[mode].push(status);
    }
    expect(accepted).toEqual({ install: ['failed', 'uninstalled'], upgrade: ['deployed', 'failed', 'superseded'] });
  });

  test('an upgrade and a rollback set a field that somebody else has taken', async () => {
    const web = await fixture.newRelease();
    const drift = () => web.kubectl(['patch', 'cm/web', '-p', '{"data":{"colour":"pink"}}']);
    await web.deploy(version, colour);
    await drift();
    expect(await web.deploy(version, colour, { ...upgrade, values: { colour: 'red' } })).toEqual(OK);
    expect(await dataOf(web)).toEqual({ colour: 'red' });
    await drift();
    const rollback = { revision: 1, wait: false, timeout: 60_000, maxHistory: 5 };
    expect(await fixture.helm[version].rollback(web.target, rollback)).toEqual(OK);
    expect(await dataOf(web)).toEqual({ colour: 'grey' });
  });

  test('a wait names the workload that did not become ready', async () => {
    const web = await fixture.newRelease();
    const daemonSet = deployment('web').replace('Deployment', 'DaemonSet');
    const result = await web.deploy(version, { 'templates/a.yaml': daemonSet }, { wait: true, timeout: 3000 });
    const cause = { type: 'WorkloadFailed', object: { apiVersion: 'apps/v1', kind: 'DaemonSet', ...web.key } };
    expect(result).toEqual(saying(new RegExp(`DaemonSet.${web.key.namespace}/web`), cause));
    expect(result).toEqual(saying('timed out', cause));
    expect(await web.statuses()).toEqual(['failed']);
  });

  test('a wait is for a Job to complete, not only to start', async () => {
    const web = await fixture.newRelease();
    const chart = { 'templates/job.yaml': job('work') };
    const setStatus = (status: object) =>
      web.kubectl(['patch', 'job/work', '--subresource=status', '--type=merge', '-p', JSON.stringify({ status })]);
    const now = '2030-01-01T00:00:00Z';
    expect(await web.deploy(version, chart)).toEqual(OK);

    await setStatus({ startTime: now, active: 1 });
    expect(await web.deploy(version, chart, { ...upgrade, wait: true, timeout: 1000 })).toEqual(
      saying('timed out', aboutJob('WorkloadFailed', web, 'work')),
    );

    const conditions = ['SuccessCriteriaMet', 'Complete'].map((type) => ({ type, status: 'True' }));
    await setStatus({ active: 0, succeeded: 1, completionTime: now, conditions });
    expect(await web.deploy(version, chart, { ...upgrade, wait: true })).toEqual(OK);
  });

  test('an abort leaves the revision failed, with the labels that it had while pending', async () => {
    const web = await fixture.newRelease();
    const abort = new AbortController();
    const options = { signal: abort.signal, killAfter: 120_000, labels: { marker: 'ours' } };
    const run = web.deploy(version, { 'templates/hook.yaml': job('slow', hook('pre-install')) }, options);
    await appears(web, 'job/slow');
    expect(await web.history()).toMatchObject([{ status: 'pending-install', labels: { marker: 'ours' } }]);

    abort.abort();
    expect(await run).toEqual({ ...failed('helm install was stopped'), aborted: true });
    expect(await web.history()).toMatchObject([{ status: 'failed', labels: { marker: 'ours' } }]);
  });

  test('a killed parent, even with an empty PATH, leaves a failed upgrade and no file', async () => {
    const web = await fixture.newRelease();
    await web.deploy(version, colour);
    const dir = join(fixture.plane.dir, web.key.namespace);
    const temp = join(dir, 'tmp');
    mkdirSync(temp, { recursive: true });
    const chart = await packChart({ 'templates/hook.yaml': job('slow', hook('pre-upgrade')) });
    const contents = `
      import { Helm } from '@belay/helm';
      const helm = await Helm.open({ binary: ${JSON.stringify(fixture.programs[version])}, concurrency: 1, log: console });
      await helm.deploy(
        { ...${JSON.stringify(web.target)}, signal: new AbortController().signal },
        { mode: 'upgrade', chart: Buffer.from('${chart.toString('hex')}', 'hex'), values: {}, labels: {}, timeout: 170000, maxHistory: 5 },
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
    await appears(web, 'job/slow');

    parent.kill('SIGKILL');
    await expect.poll(web.statuses, PATIENT).toEqual(['deployed', 'failed']);
    await expect.poll(() => readdirSync(temp), PATIENT).toEqual([]);
  });

  test('a failed pre-delete hook leaves the release uninstalling, and skipping hooks finishes it', async () => {
    const web = await fixture.newRelease();
    const helm = fixture.helm[version];
    await web.deploy(version, { ...colour, 'templates/hook.yaml': job('slow', hook('pre-delete')) });
    expect(await helm.uninstall(web.target, { hooks: true, timeout: 500, stored: await storedBy(web) })).toEqual(
      saying(/^(?=.*timed out).*Job.*slow/, aboutJob('HookFailed', web, 'slow')),
    );
    expect(await web.statuses()).toEqual(['uninstalling']);
    expect(await helm.uninstall(web.target, { hooks: false, timeout: 60_000 })).toEqual(OK);
    expect(await web.history()).toEqual([]);
  });

  test('a hook that times out or fails is the cause, whichever command ran it', async () => {
    const web = await fixture.newRelease();
    const helm = fixture.helm[version];
    const chart = (events: string) => ({ 'templates/hook.yaml': job('slow', hook(`"${events}"`)) });
    const expected = { cause: aboutJob('HookFailed', web, 'slow') };
    const timeout = 500;

    expect(await web.deploy(version, chart('post-install'), { timeout })).toMatchObject(expected);
    expect(await web.deploy(version, chart('test,pre-rollback'))).toEqual(OK);
    const options = { timeout, stored: await storedBy(web) };
    expect(await helm.test(web.target, options)).toMatchObject(expected);
    const rollback = { ...options, revision: 2, wait: false, maxHistory: 5 };
    expect(await helm.rollback(web.target, rollback)).toMatchObject(expected);

    const failing = await fixture.newRelease();
    await failing.deploy(version, colour);
    const run = failing.deploy(version, chart('pre-upgrade'), upgrade);
    await appears(failing, 'job/slow');
    const conditions = ['FailureTarget', 'Failed'].map((type) => ({
      type,
      status: 'True',
      reason: 'BackoffLimitExceeded',
    }));
    const status = JSON.stringify({ status: { startTime: '2030-01-01T00:00:00Z', failed: 1, conditions } });
    await failing.kubectl(['patch', 'job/slow', '--subresource=status', '--type=merge', '-p', status]);
    expect(await run).toMatchObject({ cause: aboutJob('HookFailed', failing, 'slow') });
  });

  test('an error in a template or against the schema of the values is a failure to render', async () => {
    const web = await fixture.newRelease();
    const templates = ['{{ fail "job a failed" }}', '{{ .Values.a.b.c }}', '{{ if }}', 'a: b: c'];
    const schema = { 'values.schema.json': '{"required": ["a"]}' };
    for (const chart of [schema, ...templates.map((text) => ({ 'templates/a.yaml': text }))]) {
      expect(await web.deploy(version, chart)).toEqual(failed(expect.any(String), { type: 'RenderFailed' }));
    }
  });

  test('a missing permission is named, whether for the storage, an install or an uninstall', async () => {
    const web = await fixture.newRelease();
    const { namespace } = web.key;
    const { user, kubeconfig } = await tenant(web, 'secrets');
    const uninstall = (kubeconfig: string) =>
      fixture.helm[version].uninstall({ ...web.target, kubeconfig }, { hooks: true, timeout: 60_000 });

    expect(await web.deploy(version, colour, { kubeconfig, values: { rule: 'configmaps' } })).toEqual({
      ...failed(`User "${user}" cannot get resource "configmaps" in API group "" in the namespace "${namespace}"`),
      cause: {
        type: 'PermissionMissing',
        user,
        permission: { verb: 'get', group: '', resource: 'configmaps', namespace },
      },
    });
    await web.deploy(version, colour);
    expect(await uninstall(kubeconfig)).toMatchObject({
      cause: { user, permission: { verb: 'delete', resource: 'configmaps' } },
    });
    expect(await uninstall(kubeconfig.replace(user, 'nobody'))).toMatchObject({
      cause: { user: 'nobody', permission: { verb: 'list', resource: 'secrets', namespace } },
    });
  });

  test('a wait that may not watch points to the missing permission', async () => {
    const web = await fixture.newRelease();
    const { kubeconfig } = await tenant(web, 'secrets,deployments.apps');
    const options = { kubeconfig, wait: true, timeout: 3000 };
    expect(await web.deploy(version, { 'templates/a.yaml': deployment('web') }, options)).toMatchObject({
      message: expect.stringMatching(/list .*replicasets/),
    });
  });

  test('createNamespace makes a missing namespace, and needs no permission for one that exists', async () => {
    const web = await fixture.newRelease();
    const { kubeconfig } = await tenant(web, 'secrets,configmaps');
    expect(await web.deploy(version, colour, { kubeconfig, createNamespace: true })).toEqual(OK);

    const release = { namespace: `made-by-${version}`, name: 'web' };
    expect(await web.deploy(version, colour, { release })).toEqual(saying('not found', { type: 'NamespaceMissing' }));
    expect(await web.deploy(version, colour, { release, createNamespace: true })).toEqual(OK);
  });

  test('an uninstall names the kind that is no longer served, though the run before still saw it', async () => {
    const web = await fixture.newRelease();
    const group = `gone.${version}.test`;
    await web.serveWidgets(group);
    await web.deploy(version, {
      'templates/widget.yaml': `apiVersion: ${group}/v1\nkind: Widget\nmetadata: {name: web}`,
    });
    await web.kubectl(['delete', `crd/widgets.${group}`]);
    await expect.poll(() => web.kubectl(['api-versions']), PATIENT).not.toContain(group);

    const stored = await storedBy(web);
    expect(await fixture.helm[version].uninstall(web.target, { hooks: true, timeout: 60_000, stored })).toEqual(
      saying(/^failed to delete release: .*no matches for kind "Widget" in version .* installed first$/),
    );
  });

  test('a release too large for its Secret says so, and leaves the running revision alone', async () => {
    const web = await fixture.newRelease();
    await web.deploy(version, colour);
    for (const bytes of [1.2e6, 3.5e6]) {
      const large = { ...colour, 'blob.txt': randomBytes(bytes).toString('base64') };
      expect(await web.deploy(version, large, upgrade)).toEqual(
        saying(/^the release is too large for the Secret/, { type: 'ReleaseTooLarge' }),
      );
    }
    expect(await web.statuses()).toEqual(['deployed']);
  });

  test('no way of failing an upgrade repeats a secret value', async () => {
    const web = await fixture.newRelease();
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
    await web.deploy(version, { 'templates/a.yaml': secret('') });

    for (const way of ways) {
      const options = { ...upgrade, values: { password }, secrets: [password], wait: true };
      const result = await web.deploy(version, { 'templates/a.yaml': way }, options);
      expect(result, way).toMatchObject({ ok: false });
      expect(result.message).not.toMatch(/Tr0u|second-line|VHIwdWI0|ZWNvbmQt|Y29uZC1s|c2Vjb25k/);
    }
  });

  test('bad input is refused in the same words each time, and stores nothing', async () => {
    const web = await fixture.newRelease();
    const corrupt = { chart: Buffer.from([1, 2, 3]) };
    const result = await web.deploy(version, {}, corrupt);
    expect(result).toEqual(saying("'chart.tgz' does not appear to be a gzipped archive"));
    expect(await web.deploy(version, {}, corrupt)).toEqual(result);
    expect(await web.deploy(version, colour, { release: { ...web.key, name: '--help' } })).toEqual(
      saying('invalid release name'),
    );
    expect(await web.history()).toEqual([]);
  });

  test('a wrong type and an unknown field end as they do with OpenAPI validation on', async () => {
    const web = await fixture.newRelease();
    const { dir, kubeconfig } = fixture.plane;
    const group = `checked.${version}.test`;
    await web.serveWidgets(group);
    const widget = (spec: string) => `apiVersion: ${group}/v1\nkind: Widget\nmetadata: {name: NAME}\nspec: {${spec}}`;
    const manifests = [
      deployment('NAME', 'replicas: many'),
      widget('size: big'),
      deployment('NAME', 'odd: 1'),
      widget('odd: 1'),
    ];

    const outcomes = { ours: [], validated: [] };
    for (const [index, manifest] of manifests.entries()) {
      const chart = { 'templates/a.yaml': manifest.replace('NAME', '{{ .Release.Name }}') };
      const ours = await web.deploy(version, chart, { release: { ...web.key, name: `ours-${index}` } });
      writeFileSync(join(dir, 'chart.tgz'), await packChart(chart));
      const args = [
        'install',
        `cli-${index}`,
        join(dir, 'chart.tgz'),
        '-n',
        web.key.namespace,
        '--kubeconfig',
        kubeconfig,
      ];
      const cli = await execa(fixture.programs[version], args, { env: { HOME: dir }, extendEnv: false, reject: false });
      const stored = (name: string) =>
        web.kubectl(['get', 'secrets', `-lname=${name}`, '-o=jsonpath={..labels.status}']);
      outcomes.ours.push([ours.ok, await stored(`ours-${index}`)]);
      outcomes.validated.push([!cli.failed, await stored(`cli-${index}`)]);
    }
    expect(outcomes.ours).toEqual(outcomes.validated);
    // Helm 3 drops an unknown field with a warning.
    expect(outcomes.ours.map(([ok]) => ok)).toEqual([false, false, version === 'helm3', version === 'helm3']);
  });
});

test('Helm 3 and 4 take turns on one release, and each removes what the other set', async () => {
  const web = await fixture.newRelease();
  await web.deploy('helm3', colour, { values: { first: 'x' } });
  const uid = await uidOf(web, 'cm/web');
  for (const [turn, version] of (['helm4', 'helm3', 'helm4', 'helm3'] as const).entries()) {
    const values = { [`turn${turn}`]: 'x' };
    expect(await web.deploy(version, colour, { ...upgrade, values })).toEqual(OK);
    expect(await dataOf(web)).toEqual({ colour: 'grey', ...values });
  }
  expect(
    await fixture.helm.helm4.rollback(web.target, { revision: 1, wait: false, timeout: 60_000, maxHistory: 9 }),
  ).toEqual(OK);
  expect(await dataOf(web)).toEqual({ colour: 'grey', first: 'x' });
  expect(await uidOf(web, 'cm/web')).toBe(uid);
});
