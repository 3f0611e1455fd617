import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import {
  eventually,
  REFUSED_MIDWAY as REFUSED,
  refuseMidway,
  suspendReleases,
  testChart,
  TestRelease,
  useWorld,
  type Replica,
} from '../harness';
import { conditionsOf, createWeb, jobWrites, reconciledAgain } from './scene';

const world = useWorld({ settings: { BELAY_RECHECK: '500ms', BELAY_RETRY_MAX: '1s' } });
beforeAll(() => Promise.all((['ownership', 'finalizer', 'plunger'] as const).map((app) => world.startApp(app))));
beforeAll(() => refuseMidway(world));
afterEach(() => suspendReleases(world));

const configMap = (name: string, data = {}) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data });
const OBJECTS = '{{ range .Values.objects }}\n---\n{{ toYaml . }}\n{{ end }}';
const live = ({ namespace }: TestRelease, name: string) =>
  world.get({ apiVersion: 'v1', kind: 'ConfigMap', namespace, name });
const failHook = ({ namespace }: TestRelease, hook: string) => world.workloads.fail({ namespace, hook });

/** The operations on a release, with `test` wherever the Job of its test hook was created. */
function operationsAndTests({ storage }: TestRelease) {
  const jobs = world.writes({ resource: 'jobs', namespace: storage.namespace, status: 201, dryRun: false });
  return [...world.storageWrites(storage), ...jobs.map(({ time }) => ({ time, operation: 'test' }))]
    .sort((a, b) => a.time.localeCompare(b.time))
    .flatMap(({ operation }) => operation ?? []);
}

describe('with one deployer', () => {
  let deployer: Replica;
  beforeAll(async () => void (deployer = await world.startApp('deployer')));
  afterAll(() => deployer.stop());

  test('each failed revision is rolled back, attempts stop at retries, and going back needs no upgrade', async () => {
    const good = { objects: [configMap('old')] };
    const web = await createWeb(world, { values: good, remediation: { retries: 1, rollback: true } });
    await web.deployed(1);
    const old = await live(web, 'old');

    await web.edit({ values: { objects: [configMap('new'), REFUSED] } });
    const stopped = await web.reaches('UpgradeFailed', /refused.*rolled back to revision 3\. No retries are left/);
    expect(conditionsOf(stopped)).toEqual({ Ready: 'False', Stalled: 'True' });
    expect(stopped.status.nextAttemptAt).toBeUndefined();
    expect((await web.workload()).values).toEqual(good);
    expect((await live(web, 'old')).metadata.uid).toBe(old.metadata.uid);
    expect(await live(web, 'new')).toBeUndefined();
    await reconciledAgain(web, 'UpgradeFailed');

    await web.edit({ values: good });
    await web.deployed(5);
    expect(world.operations(web.storage)).toEqual(['install', 'upgrade', 'rollback', 'upgrade', 'rollback']);
  });

  test('the status keeps the version that was rolled back to through a failure that stores nothing', async () => {
    const publish = async (version: string, files = {}) => world.publish(await testChart({ version, files }));
    const web = await createWeb(world, { chart: await publish('1.0.0'), remediation: { retries: 0, rollback: true } });
    await web.deployed(1);
    await web.edit({ chart: await publish('2.0.0'), values: { objects: [REFUSED] } });
    await web.reaches('UpgradeFailed', 'rolled back to revision 1.');

    await web.edit({ chart: await publish('3.0.0', { 'templates/broken.yaml': '{{ fail "no render" }}' }) });
    const { status } = await web.reaches('UpgradeFailed', 'no render');
    expect(status).toMatchObject({ revision: 3, chartVersion: '1.0.0' });
  });

  test("an adopted release whose values fail goes back to the person's revision, and stays the Release's", async () => {
    const namespace = await world.namespace({ tenant: true });
    const packaged = await testChart();
    await world.helm3('install', 'web', world.chartFile(packaged), '-n', namespace, '--set=by=person');
    const chart = await world.chartInConfigMap(packaged, namespace);
    const terms = { adopt: true, maxHistory: 1, remediation: { retries: 0, rollback: true } };
    const web = await TestRelease.create(
      world,
      { namespace, name: 'web' },
      { chart, ...terms, values: { objects: [REFUSED] } },
    );
    await web.reaches('UpgradeFailed', /refused.*rolled back to revision 1\./);
    expect((await web.workload()).values).toEqual({ by: 'person' });

    await web.edit({ adopt: false });
    await web.reaches('UpgradeFailed');
    await web.patch({ metadata: { annotations: { 'belay.dev/retry': 'once more' } } });
    await web.reaches('UpgradeFailed', 'rolled back to revision 3.');
    await web.protected();
    await web.delete();
    await web.gone();
    expect(await web.workload()).toBeUndefined();
  });

  test('tests run once per revision, and their failure is a failed revision', async () => {
    const spec = { test: { enable: true }, remediation: { retries: 1, rollback: true }, values: { n: 1 } };
    const web = await createWeb(world, spec, ['test']);
    await web.deployed(1);
    await reconciledAgain(web);

    failHook(web, 'test');
    await web.edit({ values: { n: 2 } });
    await web.reaches('TestFailed', /tests of revision 4.*web-test.*rolled back to revision 3\. No retries are left/);
    expect((await web.workload()).values).toEqual({ n: 1 });

    await web.edit({ values: { n: 1 } });
    await web.deployed(5);
    const round = ['upgrade', 'test', 'rollback'];
    expect(operationsAndTests(web)).toEqual(['install', 'test', ...round, ...round]);
  });

  test('drift is reported once, then corrected with no revision, but for what is ignored or taken', async () => {
    const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'key' }, stringData: { password: 'hunter2' } };
    const others = [secret, configMap('lost'), configMap('taken', { a: '1' })];
    const ignore = [{ paths: ['/data/free'], target: { kind: 'ConfigMap', name: 'set.*' } }];
    const chart = await world.publish(await world.scaffoldChart({ files: { 'templates/objects.yaml': OBJECTS } }));
    const values = { objects: [configMap('settings', { fixed: '1', free: '1' }), ...others] };
    const web = await createWeb(world, { chart, values, driftDetection: { mode: 'warn', ignore } });
    const { namespace } = web;
    const patch = (object: string, body: object) =>
      world.kubectl('patch', object, '-n', namespace, '-p', JSON.stringify(body));
    const events = () => world.events({ type: 'release.drifted', namespace });
    expect((await web.deployed(1)).status.drift).toBeUndefined();

    await patch('cm/settings', { data: { fixed: '2', free: '2', added: '2' } });
    await patch('secret/key', { stringData: { password: 'letmein' } });
    await patch('cm/taken', { metadata: { annotations: { 'meta.helm.sh/release-name': 'other' } }, data: { a: '2' } });
    await world.kubectl('delete', 'cm/lost', '-n', namespace);
    await reconciledAgain(web);
    await reconciledAgain(web);
    expect((await web.get()).status.drift.toSorted()).toEqual([
      `ConfigMap ${namespace}/lost is missing`,
      `ConfigMap ${namespace}/settings differs in data`,
      `Secret ${namespace}/key differs in data`,
    ]);
    expect((await live(web, 'settings')).data.fixed).toBe('2');

    await web.edit({ driftDetection: { mode: 'enabled' }, interval: '1s' });
    await eventually(async () =>
      expect((await events()).map(({ reason }) => reason)).toEqual(['DriftDetected', 'DriftCorrected']),
    );
    expect((await live(web, 'settings')).data).toEqual({ fixed: '1', free: '2', added: '2' });
    expect((await live(web, 'taken')).data).toEqual({ a: '2' });
    expect((await world.get({ ...secret, namespace, name: 'key' })).data).toEqual({ password: btoa('hunter2') });
    await world.kubectl('delete', 'cm/lost', '-n', namespace);
    await eventually(() => live(web, 'lost'));
    expect((await web.deployed(1)).status.drift).toBeUndefined();

    await web.edit({ values: { objects: [configMap('settings', { free: '1' })] }, interval: '1h' });
    await web.deployed(2);
    expect((await live(web, 'settings')).data, 'Helm still owns the corrected field').not.toHaveProperty('fixed');
    expect(world.operations(web.storage)).toEqual(['install', 'upgrade']);
  });

  test('the rules that Kubernetes gives an aggregated role are no drift', async () => {
    const aggregationRule = {
      clusterRoleSelectors: [{ matchLabels: { 'rbac.authorization.k8s.io/aggregate-to-view': 'true' } }],
    };
    const role = { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', metadata: { name: 'sum' } };
    const spec = {
      chart: await world.publish(await testChart()),
      values: { objects: [{ ...role, aggregationRule, rules: [] }] },
    };
    const web = await TestRelease.create(world, { namespace: 'belay-system', name: 'sum' }, spec);
    await web.deployed(1);
    await eventually(async () =>
      expect((await world.get({ ...role, ...role.metadata })).rules.length).toBeGreaterThan(0),
    );
    await web.edit({ driftDetection: { mode: 'warn' } });
    expect((await web.deployed(1)).status.drift).toBeUndefined();
  });

  test('an install over a kept history that fails is retried as an install', async () => {
    const web = await createWeb(world, {}, ['pre-install']);
    await web.deployed(1);
    await web.edit({ values: { n: 2 } });
    await web.deployed(2);
    const failing = failHook(web, 'pre-install');
    await world.helm('uninstall', 'web', '-n', web.namespace, '--keep-history');
    await web.reaches('InstallFailed');
    failing.release();
    await web.deployed();
    expect(world.operations(web.storage).slice(2)).not.toContain('upgrade');
  });
});

describe('with a deployer that may be killed', () => {
  const start = () => world.startApp('deployer', { settings: { BELAY_LEASE: '8s' } });

  test('a Release stalls when its retries are used up, and a later retry deploys it once the cause is gone', async () => {
    const deployer = await start();
    const web = await createWeb(world, { remediation: { retries: 0 } }, ['pre-upgrade']);
    await web.deployed(1);
    const late = world.workloads.hold({ namespace: web.namespace, hook: 'pre-upgrade' });
    await web.edit({ values: { n: 1 }, timeout: '2s' });
    const stalled = await web.reaches('UpgradeFailed', /did not end in time.*No retries are left/);
    expect(conditionsOf(stalled)).toEqual({ Ready: 'False', Stalled: 'True' });
    expect(stalled.status.nextAttemptAt).toBeDefined();
    late.release();
    await web.deployed(2);
    expect((await web.workload()).values).toEqual({ n: 1 });
    expect(jobWrites(world, web)).toEqual(['create web-pre-upgrade']);
    await deployer.stop();
  });

  test('a rollback and a test go on through 429s, which the status shows', async () => {
    const deployer = await world.startApp('deployer', { proxy: true });
    const spec = { test: { enable: true }, remediation: { retries: 0, rollback: true } };
    const throttle = (name) =>
      deployer.proxy.fail({ write: true, resource: 'jobs', name }, { times: Infinity, status: 429 });
    const testing = throttle('web-test');
    const web = await createWeb(world, spec, ['test', 'pre-rollback']);
    await web.reaches('Progressing', 'broke off');
    testing.release();
    await web.deployed(1);

    const rollingBack = throttle('web-pre-rollback');
    await web.edit({ values: { objects: [REFUSED] } });
    await rollingBack.arrived;
    await web.reaches('Progressing', 'broke off');
    rollingBack.release();
    await web.reaches('UpgradeFailed', 'rolled back to revision 1.');
    expect(await web.history()).toEqual(['1 superseded', '2 failed', '3 deployed']);
    expect(await world.events({ type: 'release.failed', namespace: web.namespace })).toHaveLength(1);
    await deployer.stop();
  });

  test('a rollback that is killed is resumed, one that fails is not repeated, and a deletion ends a test', async () => {
    const first = await start();
    const web = await createWeb(world, { remediation: { retries: 0, rollback: true } }, ['post-rollback', 'test']);
    await web.deployed(1);
    const hook = world.workloads.hold({ namespace: web.namespace, hook: 'post-rollback' });
    await web.edit({ values: { objects: [REFUSED] } });
    await hook.arrived;
    await first.crash();
    hook.release();
    await start();
    await web.reaches('UpgradeFailed', 'rolled back to revision 1.');
    expect(await web.history()).toEqual(['1 superseded', '2 failed', '3 deployed']);

    failHook(web, 'post-rollback');
    await web.edit({ values: { n: 2 } });
    await web.reaches('UpgradeFailed', /refused.*The rollback to revision 3 failed/);
    await eventually(async () => expect((await web.history()).slice(-2)).toEqual(['4 failed', '5 failed']));
    await reconciledAgain(web, 'UpgradeFailed');
    expect(world.operations(web.storage).filter((operation) => operation === 'rollback')).toHaveLength(2);

    const endless = world.workloads.hold({ namespace: web.namespace, hook: 'test' });
    await web.edit({ values: null, test: { enable: true } });
    await endless.arrived;
    await web.delete();
    await web.gone();
    expect(await web.history()).toEqual([]);
  });
});
