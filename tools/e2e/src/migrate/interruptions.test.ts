import { MIGRATING_ANNOTATION, Releases } from '@belay/api';
import { HelmReleases, isObserved } from '@belay/flux';
import { readHistory } from '@belay/helm';
import { beforeAll, expect, test } from 'vitest';
import { eventually, testChart, TestRelease, useFlux, useWorld, type ApiProxy, type TestHelmRelease } from '../harness';
import { HelmCharts } from '../harness/flux/crds';
import { REAL_FLUX } from '../harness/flux/real';
import { deployment, isMoved, migrate, workloadOf, writesOfCli } from './scene';

const world = useWorld({ settings: { BELAY_RECHECK: '1s', BELAY_TRUSTED_NAMESPACES: '*' } });
const flux = useFlux(world);

beforeAll(() => world.startApps({ also: ['metadata-guard'] }), 240_000);

const HOOKS = ['pre-install', 'pre-upgrade', 'pre-delete'];
const describeWrite = ({ verb, resource }) => `${verb} ${resource}`;

/** Kills each run as soon as one write has taken effect, until a run ends by itself. Returns those writes. */
async function interruptAtEveryWrite(proxy: ApiProxy, args: string[], between: () => Promise<unknown>) {
  const writes: string[] = [];
  for (;;) {
    const run = migrate(world, [...args, '--apply', '--yes'], { proxy });
    // A write that has lost a race changes nothing, and the next run makes it again.
    const crash = proxy.crashAfter({ write: true }, () => run.kill('SIGKILL'));
    const { exitCode, signal, stderr } = await run;
    crash.release();
    if (!signal) {
      expect(exitCode, String(stderr)).toBe(0);
      // The API server's own log shows that no write slipped through between two kills.
      await eventually(() => expect(writesOfCli(world)).toHaveLength(writes.length));
      return writes;
    }
    if (crash.caught[0].status !== 409) writes.push(describeWrite(crash.caught[0]));
    await between();
  }
}

/** Flux gets to act on each state that the CLI leaves. */
const isSeenByFlux = (helmRelease: TestHelmRelease) =>
  eventually(async () => {
    const live = await helmRelease.find();
    return !live || isObserved(live);
  });

const hooksRun = (namespace: string) =>
  world.writes({ resource: 'jobs', subresource: '', namespace, dryRun: false, status: 201 }).map(({ name }) => name);
const deletionsIn = (namespace: string) =>
  world.writes({ verb: 'delete', resource: ['deployments', 'configmaps', 'secrets'], namespace }).map(describeWrite);

test('a move that is killed after each of its writes, and run again, uninstalls nothing and leaves nothing', async () => {
  const [home, namespace] = await Promise.all([world.namespace(), world.namespace()]);
  const chart = await testChart({ hooks: HOOKS, files: deployment() });
  const spec = { releaseName: 'web', targetNamespace: namespace };
  const web = await flux.create({ namespace: home, name: 'web' }, { chart, spec, template: true });
  await web.deployed(1);
  await web.edit({ values: { colour: 'blue' } });
  await web.deployed(2);
  await eventually(web.record.bind(web));
  const before = await workloadOf(world, web.target);

  const writes = await interruptAtEveryWrite(await world.startProxy(), ['web', '-n', home], async () => {
    await isSeenByFlux(web);
    expect(await workloadOf(world, web.target)).toEqual(before);
  });

  expect(writes).toEqual([
    'patch releases',
    'patch helmreleases',
    'delete helmreleases',
    'patch releases',
    'delete secrets',
    'delete secrets',
    'delete helmcharts',
    'patch releases',
  ]);
  const release = await TestRelease.existing(world, { namespace: home, name: 'web' }).deployed(3);
  expect(release.metadata.annotations?.[MIGRATING_ANNOTATION]).toBeUndefined();
  expect(release.spec.deletion.policy).toBe('Uninstall');
  expect(await workloadOf(world, web.target)).toEqual(before);
  expect(deletionsIn(namespace)).toEqual([]);
  expect(hooksRun(namespace)).toEqual(['web-pre-install', 'web-pre-upgrade', 'web-pre-upgrade']);
  expect([await web.history(), await web.record()]).toEqual([[], undefined]);
  expect((await readHistory(world.client, web.target)).map(({ number }) => number)).toEqual([1, 2, 3]);
  await eventually(async () => (await world.client.list(HelmCharts, { namespace: home })).length === 0);
  expect(await world.events({ type: ['ownership.conflicted', 'release.orphaned'] })).toEqual([]);
  await expect(world.helm('uninstall', 'web', '-n', home)).rejects.toThrow('not found');
});

test('so does the move of a HelmRelease together with its dependent', async () => {
  const namespace = await world.namespace();
  const create = async (name: string, spec: object) => {
    const helmRelease = await flux.create({ namespace, name }, { spec, template: true });
    await helmRelease.deployed(1);
    return helmRelease;
  };
  const db = await create('db', {});
  const web = await create('web', { dependsOn: [{ name: 'db' }] });
  // With labels the Release needs a HelmChart of its own, which only the real source-controller serves.
  if (REAL_FLUX) await web.edit({ chart: { metadata: { labels: { team: 'shop' } } } });
  await web.deployed(1);
  const workloads = () => Promise.all([db.workload(), web.workload()]);
  const before = await workloads();

  const writes = await interruptAtEveryWrite(await world.startProxy(), ['--all', '-n', namespace], async () => {
    await Promise.all([db, web].map(isSeenByFlux));
    expect(await workloads()).toEqual(before);
  });
  expect(writes[0]).toBe(REAL_FLUX ? 'patch helmcharts' : 'patch releases');
  expect([await isMoved(world, db.key), await isMoved(world, web.key)]).toEqual([true, true]);
  expect((await world.client.get(Releases, web.key)).spec.dependsOn).toEqual([{ name: 'db' }]);
  expect(deletionsIn(namespace)).toEqual([]);
});

test('so does the move of a plain Helm release', async () => {
  const key = { namespace: await world.namespace(), name: 'web' };
  const chart = world.chartFile(await testChart({ hooks: HOOKS, files: deployment() }));
  await world.helm('install', 'web', chart, '-n', key.namespace, '--set=colour=blue');
  const before = await workloadOf(world, key);

  const writes = await interruptAtEveryWrite(await world.startProxy(), ['web', '-n', key.namespace], async () =>
    expect(await workloadOf(world, key)).toEqual(before),
  );
  expect(writes).toEqual(['patch configmaps', 'patch secrets', 'patch releases', 'patch releases']);
  expect(await isMoved(world, key)).toBe(true);
  expect(deletionsIn(key.namespace)).toEqual([]);
  expect(hooksRun(key.namespace)).toEqual(['web-pre-install', 'web-pre-upgrade']);
});

async function deployed() {
  const key = { namespace: await world.namespace(), name: 'web' };
  const chart = await testChart({ hooks: ['pre-upgrade'] });
  const web = await flux.create(key, { chart, template: true });
  await web.deployed(1);
  return { web, key, args: ['web', '-n', key.namespace, '--apply', '--yes'], workload: await web.workload() };
}

test('a resume just before the deletion calls the move off, and Flux uninstalls nothing', async () => {
  const { web, key, args, workload } = await deployed();
  const proxy = await world.startProxy();
  const deletion = proxy.hold({ verb: 'delete', resource: HelmReleases.plural });
  const run = migrate(world, args, { proxy });
  await deletion.arrived;
  await web.resume();
  deletion.release();

  expect(await run).toMatchObject({ exitCode: 1, stderr: expect.stringMatching(/has changed since.*called off/) });
  await web.deployed(1);
  await eventually(async () => !(await world.client.get(Releases, key)));
  expect(await web.workload()).toBe(workload);
});

test('an upgrade that Flux begins after the plan is waited for, and calls the move off', async () => {
  const { web, key, args } = await deployed();
  const proxy = await world.startProxy();
  const suspension = proxy.hold({ write: true, resource: HelmReleases.plural });
  const run = migrate(world, args, { proxy });
  await suspension.arrived;

  // Flux upgrades over a revision that it did not make, and that changes nothing in the HelmRelease's spec.
  await world.helm('rollback', 'web', '1', '-n', key.namespace);
  const upgrade = flux.proxy.hold({ verb: 'create', resource: 'secrets', namespace: key.namespace });
  await web.annotate({ 'reconcile.fluxcd.io/requestedAt': 'now' });
  await upgrade.arrived;
  suspension.release();
  await web.until('suspended', ({ spec }) => spec.suspend === true);
  proxy.forget();
  await eventually(() => proxy.count({ verb: 'get', resource: HelmReleases.plural }) >= 3);
  upgrade.release();

  expect(await run).toMatchObject({ exitCode: 1, stderr: expect.stringMatching(/at revision 3 now.*called off/) });
  expect((await web.deployed(3)).spec.suspend).toBeUndefined();
  expect(proxy.count({ verb: 'delete', resource: HelmReleases.plural })).toBe(0);
});

test('a suspension that Flux does not see is lifted again', async () => {
  const { web, args } = await deployed();
  const proxy = await world.startProxy();
  // The first run is killed, so that the short timeout of the second does not have to cover Belay's report.
  const first = migrate(world, args, { proxy });
  const killed = proxy.crashBefore({ write: true, resource: HelmReleases.plural }, () => first.kill('SIGKILL'));
  await Promise.all([killed.arrived, first, flux.stop()]);

  const { exitCode, stderr } = await migrate(world, [...args, '--timeout=1s']);
  expect(stderr).toMatch(/Flux has not seen the suspension.*Check that helm-controller runs.*called off/);
  expect([exitCode, (await web.get()).spec.suspend]).toEqual([1, undefined]);
});
