import { afterEach, beforeAll, describe, expect, test } from 'vitest';
import { eventually, suspendReleases, testChart, TestRelease, useWorld } from '../harness';
import { conditionsOf, createWeb, reconciledAgain } from './scene';

const world = useWorld({ settings: { BELAY_RECHECK: '500ms', BELAY_RETRY_MAX: '1s' } });
beforeAll(() => world.startApps());
afterEach(() => suspendReleases(world));

const CLAIM = {
  apiVersion: 'v1',
  kind: 'PersistentVolumeClaim',
  metadata: { name: 'data' },
  spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
};

describe('changes', () => {
  test("a person's helm upgrade and helm rollback are each undone once", async () => {
    const web = await createWeb(world, { values: { by: 'belay' }, maxHistory: 0 });
    await web.deployed(1);

    await world.helm('upgrade', 'web', world.chartFile(await testChart()), '-n', web.namespace, '--set=by=person');
    await web.deployed(3);
    expect((await web.workload()).values).toEqual({ by: 'belay' });

    // Belay made revision 1, so the rollback copies the digest of today's inputs.
    await world.helm('rollback', 'web', '1', '-n', web.namespace);
    await web.deployed(5);
    await reconciledAgain(web);
    expect(world.operations(web.storage)).toEqual(['install', 'upgrade', 'upgrade']);
  });

  test('several edits during one hook end on the newest, and the hook is never deleted under them', async () => {
    const hook = world.workloads.hold({ hook: 'pre-install' });
    const web = await createWeb(world, { values: { n: 0 } }, ['pre-install']);
    await hook.arrived;
    for (const n of [1, 2]) {
      await web.edit({ values: { n } });
      await web.reaches('Progressing', RegExp(`revision ${n + 1} .*earlier attempt has not ended`));
    }
    expect(world.writes({ verb: 'delete', resource: 'jobs', namespace: web.namespace })).toEqual([]);
    hook.release();
    await web.deployed(3);
    expect((await web.workload()).values).toEqual({ n: 2 });
    expect(world.objectWrites({ namespace: web.namespace })).toHaveLength(1);
  });

  test("removing the last value brings the chart's defaults back", async () => {
    const chart = await world.publish(await testChart({ defaults: { colour: 'red' } }));
    const web = await createWeb(world, { chart, values: { colour: 'blue' } });
    await web.deployed(1);
    expect((await web.workload()).values).toEqual({ colour: 'blue' });
    await web.edit({ values: null });
    await web.deployed(2);
    expect((await web.workload()).values).toEqual({ colour: 'red' });
  });

  test('suspend holds a change back and keeps the release; kubectl get shows each state', async () => {
    const web = await createWeb(world);
    const table = async () =>
      (await world.kubectl('get', 'releases', '-n', web.namespace, '-o', 'wide'))
        .split('\n')
        .map((row) => row.split(/ {2,}/));
    expect(conditionsOf(await web.deployed(1))).toEqual({ Ready: 'True' });

    await web.edit({ suspend: true });
    await web.deployed(1);
    await web.edit({ values: { n: 1 } });
    expect(conditionsOf(await web.reaches('Suspended'))).toEqual({ Ready: 'False' });
    expect(await table()).toEqual([
      ['NAME', 'READY', 'REASON', 'REVISION', 'CHART', 'VERSION', 'HEALTHY', 'AGE', 'SUSPENDED', 'MESSAGE'],
      [
        'web',
        'False',
        'Suspended',
        '1',
        'app',
        '1.0.0',
        'Unknown',
        expect.any(String),
        'true',
        expect.stringContaining('Unset'),
      ],
    ]);
    expect((await web.record()).spec).toMatchObject({ phase: 'Owned', owner: { name: 'web' } });
    expect(world.operations(web.storage)).toEqual(['install']);

    await web.edit({ suspend: null });
    await web.deployed(2);
    expect((await table())[1].slice(0, 4)).toEqual(['web', 'True', 'Deployed', '2']);
  });
});

describe('charts', () => {
  test.each(['publish', 'push'])('a range follows what is added by %s, at its interval', async (serve) => {
    const chart = { ...(await world[serve](await testChart())), version: '1.x' };
    const [frequent, hourly] = await Promise.all(['1s', '1h'].map((interval) => createWeb(world, { chart, interval })));
    await Promise.all([frequent.deployed(1), hourly.deployed(1)]);

    for (const version of ['2.0.0', '1.2.0']) await world[serve](await testChart({ version }));
    expect((await frequent.deployed(2)).status.chartVersion).toBe('1.2.0');
    expect((await frequent.workload()).chartVersion).toBe('1.2.0');
    expect(world.operations(hourly.storage)).toEqual(['install']);
  });

  test('a chart and its index are fetched once, however many Releases use them', async () => {
    const chart = await world.publish(await testChart());
    const together = await Promise.all([1, 2, 3].map(() => createWeb(world, { chart })));
    await Promise.all(together.map((web) => web.deployed(1)));
    const later = await createWeb(world, { chart });
    await later.deployed(1);
    await later.edit({ values: { n: 1 } });
    await later.deployed(2);

    const repository = await world.repository();
    expect([repository.count('index.yaml'), repository.count('app-1.0.0.tgz')]).toEqual([1, 1]);
  });
});

describe('runs', () => {
  test('wait holds Ready back until the workload is ready, and without it nothing does', async () => {
    const volume = world.workloads.hold({ kind: 'PersistentVolumeClaim' });
    const waiting = await createWeb(world, { values: { objects: [CLAIM] } });
    await volume.arrived;
    const unwaited = await createWeb(world, { values: { objects: [CLAIM] }, wait: false });
    await unwaited.deployed(1);
    await waiting.reaches('Progressing', 'Running the install for revision 1');
    expect(await waiting.history()).toEqual(['1 pending-install']);
    volume.release();
    await waiting.deployed(1);
  });

  test('timeout fails a run, names what it waited for, and a longer one fixes it', async () => {
    const web = await createWeb(world);
    await web.deployed(1);
    const volume = world.workloads.hold({ kind: 'PersistentVolumeClaim', namespace: web.namespace });
    await web.edit({ timeout: '1s', values: { objects: [CLAIM] } });
    await eventually(async () => {
      const [failure] = await world.events({ type: 'release.failed', namespace: web.namespace });
      expect(failure).toMatchObject({
        reason: 'UpgradeFailed',
        message: expect.stringMatching(/Timed out waiting for PersistentVolumeClaim .*data/),
      });
    });
    volume.release();
    await web.edit({ timeout: '5m' });
    expect((await web.reaches('Deployed')).status.nextAttemptAt).toBeUndefined();
  });

  test('maxHistory bounds the revisions that upgrades leave', async () => {
    const web = await createWeb(world, { maxHistory: 2 });
    for (const n of [1, 2]) {
      await web.deployed(n);
      await web.edit({ values: { n } });
    }
    await web.deployed(3);
    expect(await web.history()).toEqual(['2 superseded', '3 deployed']);
  });

  test('a failed first install is retried as the same revision, with its failed hook made again', async () => {
    const failing = world.workloads.fail({ hook: 'pre-install' });
    const web = await createWeb(world, {}, ['pre-install']);
    await eventually(async () => expect((await web.record()).spec.attempts.failures).toBeGreaterThanOrEqual(3));
    failing.release();
    await web.deployed(1);
    const attempts = world.operations(web.storage);
    expect(new Set(attempts)).toEqual(new Set(['install']));
    const jobs = { resource: 'jobs', namespace: web.namespace, status: 201, dryRun: false };
    expect(world.writes(jobs)).toHaveLength(attempts.length);
  });
});

describe('one owner', () => {
  test('a second claimant waits, names the owner, and stores nothing', async () => {
    const web = await createWeb(world);
    const { spec } = await web.deployed(1);
    const metadata = { namespace: web.namespace, name: 'second' };
    const second = await TestRelease.create(world, metadata, {
      chart: spec.chart,
      releaseName: 'web',
      values: { n: 2 },
    });
    const waiting = await second.reaches(
      'OwnershipConflict',
      `Release ${web.namespace}/web. This Release is next in line`,
    );
    expect(conditionsOf(waiting)).toEqual({ Ready: 'False', Stalled: 'True' });
    expect(waiting.status.revision).toBeUndefined();

    await second.delete();
    await second.gone();
    await reconciledAgain(web);
    expect(world.operations(web.storage)).toEqual(['install']);
  });

  test('a release that Belay did not make is left alone, also when the Release is deleted', async () => {
    const namespace = await world.namespace({ tenant: true });
    const chart = await testChart();
    await world.helm('install', 'web', world.chartFile(chart), '-n', namespace);
    const web = await TestRelease.create(world, { namespace, name: 'web' }, { chart: await world.publish(chart) });
    await web.reaches('NotAdopted', 'Set spec.adopt to true');
    await reconciledAgain(web, 'NotAdopted');
    await web.delete();
    expect(await web.find()).toBeUndefined();

    expect(await web.history()).toEqual(['1 deployed']);
    expect(world.writes({ user: /^belay-/, resource: ['secrets', 'configmaps'], namespace })).toEqual([]);
  });
});
