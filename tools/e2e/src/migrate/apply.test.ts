import { Releases } from '@belay/api';
import { HelmReleases, MODE_ANNOTATION } from '@belay/flux';
import { ConfigMaps } from '@belay/k8s';
import { beforeAll, describe, expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { eventually, testChart, TestRelease, useFlux, useWorld } from '../harness';
import { REAL_FLUX } from '../harness/flux/real';
import { deployment, isMoved, migrate, workloadOf, writesOfCli } from './scene';

const TRUSTED = ['ask', 'all', 'git', 'off', 'fail', 'plain', 'remote'];
const world = useWorld({ settings: { BELAY_RECHECK: '1s', BELAY_TRUSTED_NAMESPACES: TRUSTED.join(',') } });
const flux = useFlux(world);

beforeAll(async () => {
  for (const name of TRUSTED) await world.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
});

async function deployed(namespace: string, name: string, { spec = {}, metadata = {}, ...chart } = {}) {
  const options = { chart: await testChart(chart), spec, template: true };
  const helmRelease = await flux.create({ namespace, name, ...metadata }, options);
  await helmRelease.deployed();
  return helmRelease;
}

const apply = (...args: string[]) => migrate(world, [...args, '--apply', '--yes']);
const fails = (message: string | RegExp) => ({ exitCode: 1, stderr: expect.stringMatching(message) });
const RESTARTS = deployment('{ revision: "{{ .Release.Revision }}" }');

const WEBHOOK = {
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind: 'ValidatingWebhookConfiguration',
  metadata: { name: 'shop' },
  webhooks: [
    {
      name: 'shop.example.com',
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      clientConfig: { service: { namespace: 'plain', name: 'shop' } },
      rules: [{ apiGroups: ['example.com'], apiVersions: ['v1'], operations: ['CREATE'], resources: ['orders'] }],
    },
  ],
};

async function succeeds(run: ReturnType<typeof apply>) {
  const { exitCode, stdout, stderr } = await run;
  expect(exitCode, `${stdout}\n${stderr}`).toBe(0);
  return String(stdout);
}

test('nothing is moved while Belay is not running', async () => {
  expect(await apply('web', '-n', 'ask')).toMatchObject(fails('Belay is not running'));
});

describe('with Belay running', () => {
  beforeAll(() => world.startApps({ also: ['metadata-guard'] }), 240_000);

  test('--apply shows the plan, refuses a restart unless told to go on, and asks', async () => {
    const web = await deployed('ask', 'web', { files: RESTARTS, hooks: ['pre-upgrade'] });
    const refused = await apply('web', '-n', 'ask');
    expect(refused).toMatchObject(fails(/The Pods of Deployment ask\/web would restart.*--allow-restart/));
    expect(refused.stdout).toMatch(/-revision: "1"\n\+revision: "2"[^]*pre-upgrade: Job/);

    const args = ['web', '-n', 'ask', '--apply', '--allow-restart'];
    expect(await migrate(world, args)).toMatchObject(fails(/Move ask\/web to Belay\? \[y\/N][^]*Nothing was changed/));
    expect(writesOfCli(world)).toEqual([]);

    await succeeds(migrate(world, args, { input: 'y\n' }));
    expect([await isMoved(world, web.key), await web.find()]).toEqual([true, undefined]);
    expect(await succeeds(apply('web', '-n', 'ask'))).toContain('nothing is left to move');
  });

  test('what the Release would not be allowed is found out before any write', async () => {
    const [home, other] = await Promise.all([world.namespace(), world.namespace()]);
    const role = { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', metadata: { name: 'web' } };
    const [web] = await Promise.all([
      deployed(home, 'web'),
      deployed(home, 'far', { spec: { targetNamespace: other } }),
      deployed(home, 'role', { spec: { values: { objects: [role] } } }),
      deployed(home, 'paused').then((paused) => paused.suspend()),
    ]);
    const { stderr, exitCode } = await apply('--all', '-n', home);
    expect(exitCode).toBe(1);
    expect(stderr).toMatch(`${home}/far: A Release in namespace ${home} may not deploy to namespace ${other}`);
    expect(stderr).toMatch(/\/web: ServiceAccount \S+\/default may not create secrets.*--service-account NAME/);
    expect(stderr).toMatch(/\/paused: Someone has suspended/);

    await world.kubectl('create', 'rolebinding', 'b', '-n', home, '--clusterrole=admin', `--serviceaccount=${home}:b`);
    const denied = await apply('role', '-n', home, '--service-account=b');
    expect(`${denied.stdout}${denied.stderr}`).toMatch(/may not get clusterroles/);
    expect([denied.exitCode, writesOfCli(world)]).toEqual([1, []]);

    await succeeds(apply('web', '-n', home, '--service-account=b'));
    expect(await isMoved(world, web.key)).toBe(true);
  });

  test('--all moves what it can, and strands no HelmRelease that stays', async () => {
    const on = (name: string) => ({ dependsOn: [{ name }] });
    await Promise.all([deployed('all', 'base'), deployed('all', 'db')]);
    const [stuck] = await Promise.all([
      deployed('all', 'stuck', { files: RESTARTS, spec: on('base') }),
      deployed('all', 'site', { spec: on('base') }),
      deployed('all', 'api', { spec: on('db') }),
    ]);
    const namesOf = async (kind) => (await world.client.list(kind, { namespace: 'all' })).map((it) => it.metadata.name);
    const dependenciesOf = async (name) =>
      (await world.client.get(Releases, { namespace: 'all', name })).spec.dependsOn;

    const first = await apply('--all', '-n', 'all');
    expect(first).toMatchObject(fails('all/base: HelmRelease all/stuck depends on it'));
    expect(first.stdout).toMatch(/Deleted HelmRelease all\/api[^]*Deleted HelmRelease all\/db/);
    expect(first.stdout).toMatch(/Release all\/db: Helm release[^]*Release all\/api: Helm release[^]*Moved 3 releases/);
    expect(await namesOf(HelmReleases)).toEqual(['base', 'stuck']);
    expect(await dependenciesOf('api')).toEqual([{ name: 'db' }]);
    expect(await dependenciesOf('site')).toMatchObject([{ kind: 'HelmRelease', name: 'base' }]);
    await stuck.reconcile();
    await stuck.deployed(1);

    expect(await succeeds(apply('--all', '-A', '--allow-restart'))).toContain('Moved 2 releases.');
    expect(await namesOf(HelmReleases)).toEqual([]);
    expect(await dependenciesOf('site')).toEqual([{ name: 'base' }]);
  });

  test('a HelmRelease that a Kustomization applies is moved by commits, and --apply finishes', async () => {
    const namespace = await world.namespace();
    const labels = { 'kustomize.toolkit.fluxcd.io/name': 'apps', 'kustomize.toolkit.fluxcd.io/namespace': 'git' };
    const spec = { releaseName: 'web', targetNamespace: namespace };
    const web = await deployed('git', 'web', { files: deployment(), metadata: { labels }, spec });
    await eventually(web.record.bind(web));
    const before = await workloadOf(world, web.target);

    const advice = await apply('web', '-n', 'git');
    expect(advice).toMatchObject(fails('Kustomization git/apps applies it'));
    expect(advice.stdout).toMatch(/1\. Set spec\.suspend: true[^]*2\. Put the Release in place/);
    const printed = await migrate(world, ['web', '-n', 'git']);
    expect(printed.stderr).toContain('Move it with two commits');
    expect(writesOfCli(world)).toEqual([]);

    await web.suspend();
    await world.run('kubectl', ['apply', '-f', '-'], { input: String(printed.stdout) });
    await web.delete();
    await web.gone();
    expect(await succeeds(apply('--all', '-n', 'git'))).toMatch(/Deleted the old history[^]*Deleted HelmChart/);
    expect([await isMoved(world, web.key, web.target), await web.history()]).toEqual([true, []]);
    expect(await workloadOf(world, web.target)).toEqual(before);
  });

  test('a HelmRelease that a Kustomization may have filled in from Secrets is printed only when asked for', async () => {
    const [group, kind] = ['kustomize.toolkit.fluxcd.io', 'Kustomization'];
    const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
    const versions = [{ name: 'v1', served: true, storage: true, schema }];
    await world.apply({
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: `kustomizations.${group}` },
      spec: { group, names: { kind, plural: 'kustomizations' }, scope: 'Namespaced', versions },
    });
    await world.kubectl('wait', '--for=condition=Established', `crd/kustomizations.${group}`);
    const namespace = await world.namespace();
    const from = (kind: string) => ({ postBuild: { substituteFrom: [{ kind, name: 'variables' }] } });
    const specs = { open: from('ConfigMap'), filled: from('Secret'), sops: { decryption: { provider: 'sops' } } };
    for (const [name, spec] of Object.entries(specs)) {
      await world.apply({ apiVersion: `${group}/v1`, kind, metadata: { namespace, name }, spec });
      const labels = { [`${group}/name`]: name, [`${group}/namespace`]: namespace };
      await flux.create({ namespace, name, labels }, { spec: { suspend: true, values: { key: `${name}-content` } } });
    }

    const hidden = await migrate(world, ['--all', '-n', namespace]);
    expect(hidden).toMatchObject(fails(/filled is not printed.*--show-secrets[^]*sops is not printed/));
    expect(`${hidden.stdout}${hidden.stderr}`.match(/\w+-content/g)).toEqual(['open-content']);
    expect(await succeeds(migrate(world, ['filled', '-n', namespace, '--show-secrets']))).toContain('filled-content');

    await world.apply({
      apiVersion: `${group}/v1`,
      kind,
      metadata: { namespace: 'git', name: 'sops' },
      spec: specs.sops,
    });
    const metadata = { labels: { [`${group}/name`]: 'sops', [`${group}/namespace`]: 'git' } };
    const files = {
      'templates/key.yaml':
        'apiVersion: v1\nkind: ConfigMap\nmetadata: { name: key }\ndata:\n  key: {{ .Values.key }}-{{ .Release.Revision }}\n',
    };
    await deployed('git', 'keyed', { files, metadata, spec: { values: { key: 'decrypted' } } });
    const plan = await apply('keyed', '-n', 'git');
    // The real Flux has a field manager of its own, so there the chart's other object changes hands too.
    const changed = REAL_FLUX ? '2 objects' : '1 object';
    expect(plan.stdout).toMatch(new RegExp(`changes ${changed}[^]*only with --show-secrets`));
    expect(`${plan.stdout}${plan.stderr}`).not.toContain('decrypted');
    expect((await apply('keyed', '-n', 'git', '--show-secrets')).stdout).toContain('+key: decrypted-2');
  });

  test('where Belay ignores Flux, a release moves only if no history has to be copied', async () => {
    await world.kubectl('annotate', 'namespace', 'off', `${MODE_ANNOTATION}=off`);
    const spec = { targetNamespace: await world.namespace() };
    const [web, apart] = await Promise.all([deployed('off', 'web'), deployed('off', 'apart', { spec })]);
    await eventually(async () => !(await apart.record()));

    expect(await apply('--all', '-n', 'off')).toMatchObject(
      fails(/off\/apart: Belay has no record.*flux-mode=observe/),
    );
    expect([await isMoved(world, web.key), (await apart.get()).spec.suspend]).toEqual([true, undefined]);
    const order = world
      .writes({ namespace: 'off', dryRun: false, name: ['web', 'sh.helm.release.v1.web.v2'] })
      .map(({ verb, resource }) => `${verb} ${resource}`);
    expect(order.indexOf('create secrets')).toBeGreaterThan(order.indexOf('delete helmreleases'));
  });

  test('an adoption that fails says what to do, and the next run finishes the move', async () => {
    const namespace = await world.namespace();
    const spec = { releaseName: 'web', targetNamespace: namespace };
    const web = await deployed('fail', 'web', { hooks: ['pre-upgrade'], spec });
    await eventually(web.record.bind(web));
    const hook = world.workloads.fail({ namespace, name: 'web-pre-upgrade' });

    expect(await apply('web', '-n', 'fail')).toMatchObject(
      fails(/not Ready.*web-pre-upgrade[^]*belay why web -n fail/),
    );
    expect(await web.history()).toEqual([]);
    hook.release();
    await world.belay('retry', 'web', '-n', 'fail');
    await succeeds(apply('web', '-n', 'fail'));
    expect(await isMoved(world, web.key, web.target)).toBe(true);
  });

  test('a release that is pending or has failed is left to Flux, and a failed one moves when told to', async () => {
    const web = await deployed('fail', 'broken', { hooks: ['pre-upgrade'] });
    const storage = ['secret', '-n', 'fail', 'sh.helm.release.v1.broken.v1', '--overwrite'];
    await world.kubectl('label', ...storage, 'status=pending-install');
    expect(await apply('broken', '-n', 'fail')).toMatchObject(fails(/Revision 1 .* is pending-install/));
    await world.kubectl('label', ...storage, 'status=deployed');

    const hook = world.workloads.fail({ namespace: 'fail', name: 'broken-pre-upgrade' });
    await web.edit({ values: { colour: 'blue' } });
    await web.fails(/upgrade failed/);
    expect(await apply('broken', '-n', 'fail')).toMatchObject(fails(/last attempt failed.*--allow-restart/));
    expect(writesOfCli(world)).toEqual([]);

    hook.release();
    await succeeds(apply('broken', '-n', 'fail', '--allow-restart'));
    expect(await isMoved(world, web.key)).toBe(true);
  });

  test("a Secret's content changes only when told to, and neither the old nor the new is shown", async () => {
    const metadata = { namespace: 'fail', name: 'login' };
    const setPassword = (password: string) =>
      world.apply({ apiVersion: 'v1', kind: 'Secret', metadata, stringData: { password } });
    await setPassword('hunter2-before');
    const valuesFrom = [{ kind: 'Secret', name: 'login', valuesKey: 'password', targetPath: 'password' }];
    const secret = `{ apiVersion: v1, kind: Secret, metadata: { name: db },\n  stringData: { key: "{{ .Values.password }}" } }`;
    const spec = { valuesFrom, install: { remediation: { retries: 3 } } };
    const db = await deployed('fail', 'db', { spec, files: { 'templates/secret.yaml': secret } });
    await setPassword('hunter2-after');

    const { stdout, stderr } = await apply('db', '-n', 'fail', '--full', '--allow-restart');
    expect(stderr).toMatch(/The content of Secret fail\/db would change.*--allow-secret-change/);
    expect(stderr).toMatch(/fail\/db: A failed install is retried as often, but in place/);
    expect(writesOfCli(world)).toEqual([]);
    expect(stdout).toContain('ConfigMap fail/db');
    expect(`${stdout}${stderr}`).not.toMatch(/hunter2|aHVudGVyMi/);

    await succeeds(apply('db', '-n', 'fail', '--allow-secret-change'));
    expect(await isMoved(world, db.key)).toBe(true);
  });

  test('a plain Helm release whose newest revision failed gets the values of the deployed one, and a warning', async () => {
    const target = ['failed', world.chartFile(await testChart()), '-n', 'plain'];
    await world.helm('install', ...target, '--set=colour=green');
    const invalid = '--set-json=objects=[{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"Not_Valid"}}]';
    await expect(world.helm('upgrade', ...target, '--set=colour=red', invalid)).rejects.toThrow('Not_Valid');

    const { stdout, stderr } = await migrate(world, ['failed', '-n', 'plain', '--show-secrets']);
    expect(stderr).toContain('Revision 2 is failed. The Release has the chart and the values of revision 1.');
    expect(String(stdout).match(/colour: \w+/g)).toEqual(['colour: green']);
  });

  test('a plain Helm release keeps its numbers, and its values are shown only when asked for', async () => {
    const key = { namespace: 'plain', name: 'web' };
    const template = 'data: { id: "{{ .Values.id }}", size: "{{ .Values.size }}", json: "{{ toJson .Values.json }}" }';
    const numbers = `{ apiVersion: v1, kind: ConfigMap, metadata: { name: numbers },\n  ${template} }`;
    const files = { 'templates/numbers.yaml': numbers, 'templates/configmap.yaml': '' };
    const values = '--set=password=hunter2-hunter2,id=9007199254740993,size=12345678,json=23456789';
    await world.helm('install', 'web', world.chartFile(await testChart({ files })), '-n', 'plain', values);

    const hidden = await migrate(world, ['web', '-n', 'plain']);
    const kindsIn = (text) => parseAllDocuments(text).map((document) => document.get('kind'));
    expect(kindsIn(hidden.stdout)).toEqual(['ConfigMap', 'Release']);
    expect(hidden.stderr).toMatch(/now text.*: id, size\.[^]*Secret plain\/web-values.*is left out/);
    const shown = await succeeds(migrate(world, ['web', '-n', 'plain', '--show-secrets']));
    expect(shown).toMatch(/id: "9007199254740993"\s+json: 23456789\s+password: hunter2-hunter2/);

    await world.kubectl('create', 'secret', 'generic', 'web-values', '-n', 'plain', '--from-literal=key=theirs');
    expect(await apply('web', '-n', 'plain')).toMatchObject(fails(/new Secret plain\/web-values, and another/));
    await world.kubectl('delete', 'secret', 'web-values', '-n', 'plain');

    const moved = await apply('web', '-n', 'plain');
    expect(JSON.stringify([hidden.stdout, hidden.stderr, moved.stdout, moved.stderr])).not.toContain('hunter2');
    await TestRelease.existing(world, key).deployed(2);
    const { data } = await world.client.get(ConfigMaps, { ...key, name: 'numbers' });
    expect(data).toEqual({ id: '9007199254740993', size: '12345678', json: '23456789' });
  });

  test("one with a subchart needs its repository, and the server's defaults are no change", async () => {
    const files = {
      'charts/db/Chart.yaml': '{ apiVersion: v2, name: db, version: 1.0.0 }',
      'charts/db/templates/db.yaml': '{ apiVersion: v1, kind: ConfigMap, metadata: { name: db } }',
      'templates/webhook.yaml': JSON.stringify(WEBHOOK),
    };
    const chart = await testChart({ files });
    await world.helm3('install', 'shop', world.chartFile(chart), '-n', 'plain');
    expect(await migrate(world, ['shop', '-n', 'plain'])).toMatchObject(fails(/nor its subcharts \(db\).*--repo URL/));
    const plan = await succeeds(apply('shop', '-n', 'plain', '--repo', (await world.publish(chart)).repository));
    expect(plan).toContain('change only who manages the fields of 3 objects');
    expect(await isMoved(world, { namespace: 'plain', name: 'shop' })).toBe(true);
  });

  test('a release in a remote cluster is moved, and its old history there is deleted', async () => {
    const cluster = await world.remote();
    const [storageNamespace, targetNamespace] = [await cluster.namespace(), await cluster.namespace()];
    await world.kubectl(
      'create',
      'secret',
      'generic',
      'edge',
      '-n',
      'remote',
      `--from-file=value=${cluster.plane.kubeconfig}`,
    );
    const spec = { kubeConfig: { secretRef: { name: 'edge' } }, releaseName: 'web', storageNamespace, targetNamespace };
    const web = await flux.create({ namespace: 'remote', name: 'web' }, { spec, cluster, template: true });
    await web.deployed(1);
    await eventually(web.record.bind(web));
    const workload = await web.workload();

    expect(await succeeds(apply('web', '-n', 'remote'))).toContain('at revision 2.');
    expect([await web.history(), await web.workload()]).toEqual([[], workload]);
  });
});
