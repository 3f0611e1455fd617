import { APP_NAMES } from '@belay/api';
import { pickOwner } from '@belay/controller';
import { ensurePrograms } from '@belay/programs';
import { privateHome } from '@belay/sandbox';
import { execa } from 'execa';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { GROUP, TestEntry } from '../catalog/fixtures';
import { HELM_RELEASE, Subject } from '../guard/subject';
import { eventually, testChart, useWorld } from '../harness';
import { installFluxCrds } from '../harness/flux/crds';
import { Person } from '../repair/stuck';
import { leaseOf, sampleOf } from './deployments';
import { misspellingsIn } from './misspellings';
import { startPrometheus } from './prometheus';
import { useDeployments } from './scene';
import { alertsOf, ALL_ON, queriesOf, read, renderMonitoring } from './shipped';

// Two replicas of every app last for the whole file.
const world = useWorld({ settings: { BELAY_STUCK_AFTER: '1s', BELAY_RECHECK: '2s', BELAY_FLUX: 'observe' } });
const { apps, tenant, replaceValues, logLines, eventsOf } = useDeployments(world);
const BESIDE_FLUX = ['ownership', 'finalizer', 'plunger', 'metadata-guard'] as const;

const DOCS = ['docs/monitoring.md', 'docs/reference/metrics.md', 'docs/runbook.md', 'docs/scaling.md'];

/** A series that names a release is there only while that has a problem. */
const seriesIn = (scrape) => scrape.match(/^belay_(?!release_problems\S*namespace=)\S+/gm).sort();
const seriesAtStart = new Map();

async function start(names) {
  // One slot, so that an upgrade can be made to wait for it.
  const options = { ownership: { proxy: true }, deployer: { settings: { BELAY_CONCURRENCY: '1' } } };
  await apps.start(names, (name) => options[name] ?? {});
  for (const replica of names.flatMap((name) => apps.of(name)))
    seriesAtStart.set(replica, seriesIn(await replica.metrics()));
}

beforeAll(async () => {
  await installFluxCrds(world.client, { ...privateHome(`${world.dir}/flux`), KUBECONFIG: world.plane.kubeconfig });
  await start(BESIDE_FLUX);
});

const logged = (fields) =>
  eventually(
    () => logLines().findLast((line) => Object.entries(fields).every(([key, value]) => line[key] === value)) ?? false,
  );
const samples = (app, series) => Promise.all(apps.of(app).map((replica) => sampleOf(replica, series)));
const bothReport = (series, value) =>
  eventually(async () => expect(await samples('ownership', series), series).toEqual([value, value]));

/** Two HelmReleases on a Helm release that was upgraded in a row and left pending, and a third that cannot go. */
async function breakThingsBesideFlux() {
  const { namespace } = await tenant();
  const helmRelease = (name, fields) => new Subject(world, HELM_RELEASE, { namespace, name }).create(fields);
  for (const name of ['web', 'rival']) await helmRelease(name, { spec: { releaseName: 'web' } });
  await helmRelease('held', { metadata: { finalizers: ['example.com/hold'] } });
  await world.kubectl('delete', 'helmrelease', 'held', '-n', namespace, '--wait=false');
  const person = await Person.create(world, 4, namespace);
  for (const n of [1, 2, 3]) await person.deploy({ n });
  await person.interrupt('pre-upgrade', 'upgrade', 'web', 'CHART', '--disable-openapi-validation');
  return namespace;
}

let fluxFailures;
const brokenBesideFlux = () => (fluxFailures ??= breakThingsBesideFlux());

test('beside Flux, with no deployer, each replica reports the failures, and a scrape needs no request', async () => {
  const namespace = await brokenBesideFlux();

  await bothReport('belay_conflicts{kind="HelmRelease"}', 2);
  await bothReport('belay_stuck_releases{kind="HelmRelease"}', 1);
  await bothReport('belay_churning_releases{kind="HelmRelease"}', 1);
  await bothReport('belay_releases{kind="HelmRelease",state="pending"}', 2);
  await bothReport('belay_releases{kind="HelmRelease",state="deleting"}', 1);
  const [ownership] = apps.of('ownership');
  await eventually(
    async () => (await sampleOf(ownership, 'belay_deletion_oldest_age_seconds{kind="HelmRelease"}')) > 0,
  );
  await logged({
    app: 'ownership',
    reason: 'OwnershipConflict',
    release: `${namespace}/rival`,
    storage: `${namespace}/web`,
  });

  // A Lease's renewal or a read of hooks may fall into one try. A request that the scrape needs would fall into all.
  await eventually(async () => {
    const before = ownership.proxy.requests().length;
    await ownership.metrics();
    expect(ownership.proxy.requests()).toHaveLength(before);
  });
});

describe('with two replicas of every app', () => {
  beforeAll(async () => {
    // The notifications app has no queue, and so no series of one, until there is a Notification.
    const metadata = { namespace: await world.namespace(), name: 'slack' };
    const spec = { format: 'Slack', secretRef: { name: 'absent' } };
    await world.apply({ apiVersion: 'belay.dev/v1alpha1', kind: 'Notification', metadata, spec });
    await start(APP_NAMES.filter((name) => !BESIDE_FLUX.includes(name)));
  });

  test('each replica does its share of installs, upgrades, repairs and deletions, and no more', async () => {
    const { namespace, packaged, create } = await tenant(['pre-upgrade']);
    const pair = await Promise.all(apps.namesApart(namespace).map((name) => create(name)));
    for (const release of pair) await release.deployed(1);
    for (const release of pair) await replaceValues(release, { n: 1 });
    for (const release of pair) await release.deployed(2);

    for (const { name } of pair) {
      const hook = world.workloads.hold({
        namespace,
        name: `${name}-pre-upgrade`,
        where: ({ object }) => !object.status?.succeeded,
      });
      const person = world.run('helm4', [
        'upgrade',
        name,
        world.chartFile(packaged),
        '-n',
        namespace,
        '--disable-openapi-validation',
      ]);
      await Promise.race([hook.arrived, person]);
      person.kill('SIGKILL');
      await person.catch(() => undefined);
      hook.release();
    }
    for (const release of pair) await release.deployed(4);
    for (const release of pair) await release.delete();
    for (const release of pair) await release.gone();

    const work = {
      ownership: 'ownership.granted',
      deployer: 'release.deployed',
      'metadata-guard': 'metadata.restored',
      plunger: 'release.repaired',
      finalizer: 'release.uninstalled',
    };
    for (const [app, type] of Object.entries(work)) {
      const doers = async (release) => [
        ...new Set((await eventsOf(release)).filter((event) => event.type === type).map(({ source }) => source)),
      ];
      const replicas = apps.of(app).map((replica) => [`/belay/${app}/${leaseOf(replica)}`]);
      await eventually(async () => expect((await Promise.all(pair.map(doers))).sort()).toEqual(replicas.sort()));
      for (const count of await samples(app, `belay_events_total{type="${type}"}`)) expect(count).toBeGreaterThan(0);
      await logged({ app, release: `${namespace}/web` });
    }
    expect(await samples('plunger', 'belay_repairs_total{kind="Release",repair="MarkedFailed"}')).toEqual([1, 1]);
    expect(await samples('deployer', 'belay_helm_duration_seconds_count{command="install",result="success"}')).toEqual([
      1, 1,
    ]);
  });

  test('each replica of the catalog makes the Releases of its own instances', async () => {
    world.expectRefusal({ user: 'belay-catalog', group: GROUP, verb: 'list' });
    const { namespace, packaged } = await tenant();
    const chart = await world.chartInConfigMap(packaged, 'belay-system');
    const entry = await new TestEntry(world, 'site', { kind: 'Site', chart }).served();
    const leases = apps.of('catalog').map(leaseOf);
    const candidates = Array.from({ length: 64 }, (_, n) => `site-${n}`);
    const names = leases.map((lease) =>
      candidates.find((name) => pickOwner(leases, `Site.${GROUP}/${namespace}/${name}`) === lease),
    );
    const instances = await Promise.all(names.map((name) => entry.create(namespace, name)));
    for (const instance of instances) await instance.deployed();

    const madeBy = (replica) => replica.logs().filter(({ msg }) => msg === 'created the Release');
    expect(apps.of('catalog').map(madeBy)).toMatchObject(names.map((name) => [{ release: `${namespace}/${name}` }]));
  });

  test('what outlives a reconcile, and what a library warns of, is logged under that reconcile', async () => {
    const { namespace, create } = await tenant();
    for (const { proxy } of apps.of('ownership')) {
      const rule = proxy.fail({ resource: 'events', namespace }, { status: 403, times: Infinity });
      onTestFinished(() => rule.release());
    }
    const web = await create('web', { releaseName: 'shop' });
    await create('lost', { chart: { configMapRef: { name: 'missing' } } });
    await web.deployed(1);
    const about = { release: `${namespace}/web`, storage: `${namespace}/shop` };

    const install = await logged({ ...about, msg: 'starting the install' });
    await logged({ ...about, msg: 'helm ended', reconcileId: install.reconcileId });
    const refused = await logged({ ...about, msg: 'Cannot record a Kubernetes Event', reason: 'Granted' });
    await logged({ ...about, msg: 'ownership changed', reconcileId: refused.reconcileId });
    await logged({ release: `${namespace}/lost`, msg: 'cannot get the chart' });
    await replaceValues(web, {});
    const review = await logged({ release: about.release, msg: 'reviewed', outcome: 'kept' });
    await logged({ release: about.release, level: 'info', reconcileId: review.reconcileId });
  });

  test('an install that finds every slot taken is counted as waiting, and one that waits for a hook is not', async () => {
    const { namespace, create } = await tenant(['pre-install']);
    const hook = world.workloads.hold({ namespace, hook: 'pre-install' });
    const loop = '{{ range until 100000 }}{{ range until 100000 }}{{ end }}{{ end }}';
    const endless = await testChart({ name: 'endless', files: { 'templates/loop.yaml': loop } });
    const chart = await world.chartInConfigMap(endless, namespace);
    const [first, second] = apps.namesApart(namespace);
    const leases = apps.of('deployer').map(leaseOf);
    const shardOf = (name) => pickOwner(leases, `${namespace}/${name}`);
    const name = Array.from({ length: 64 }, (_, n) => `loop-${n}`).find((each) => shardOf(each) === shardOf(first));
    const looping = await create(name, { chart });
    const sorted = async (series) => (await samples('deployer', series)).sort();
    await eventually(async () => expect(await sorted('belay_helm_slots_in_use')).toEqual([0, 1]));
    const releases = await Promise.all([first, second].map((name) => create(name)));

    await hook.arrived;
    await eventually(async () => expect(await sorted('belay_helm_slots_waiting')).toEqual([0, 1]));
    expect(await samples('deployer', 'belay_helm_slots')).toEqual([1, 1]);
    await looping.delete();
    await eventually(async () => expect(await releases[0].history()).toEqual(['1 pending-install']));
    expect(await samples('deployer', 'belay_helm_slots_in_use')).toEqual([0, 0]);
    // These are older than BELAY_STUCK_AFTER by then, and not stuck: a live replica has their locks.
    const [ownership] = apps.of('ownership');
    await eventually(async () => (await sampleOf(ownership, 'belay_operation_oldest_age_seconds')) > 4);
    expect(await samples('ownership', 'belay_stuck_releases{kind="Release"}')).toEqual([0, 0]);

    hook.release();
    for (const release of releases) await release.deployed(1);
  });

  test('every query of the dashboard, the alerts and the docs fits what a real Prometheus scrapes', async () => {
    const { PodMonitor, PrometheusRule, ConfigMap } = await renderMonitoring(...ALL_ON);
    const setUp = { replicas: apps.current, podMonitor: PodMonitor, rules: PrometheusRule.spec };
    const prometheus = await startPrometheus(world.dir, setUp);
    onTestFinished(() => prometheus.stop());
    const flux = await brokenBesideFlux();
    const { namespace, create } = await tenant();
    const [owner, orphan] = await Promise.all([create('web'), create('old', { deletion: { policy: 'Orphan' } })]);
    await Promise.all([owner.deployed(1), orphan.deployed(1)]);
    await Promise.all([orphan.delete(), create('rival', { releaseName: 'web' }), create('idle', { suspend: true })]);
    await world.kubectl('delete', 'configmap', 'web', '-n', namespace);
    await eventually(async () =>
      expect(await prometheus.query('count_over_time(belay_ready[1m]) > 1')).toHaveLength(apps.current.length),
    );

    // Two replicas report each of these, and they count once.
    const queries = queriesOf(ConfigMap.data['belay.json']);
    for (const [title, value] of Object.entries({
      Stuck: 1,
      Orphaned: 1,
      'Fought over': 3,
      'Upgraded again and again': 1,
    })) {
      const { expr } = queries.find((query) => query.title === title);
      await eventually(async () => expect(await prometheus.query(expr), title).toEqual([{ labels: {}, value }]));
    }
    await eventually(async () => {
      const raised = await prometheus.query(`ALERTS{namespace=~"${flux}|${namespace}", name!="held"}`);
      expect(
        raised
          .map(({ labels: { alertname, kind, namespace, name } }) => `${alertname} ${kind} ${namespace}/${name}`)
          .sort(),
      ).toEqual([
        expect.stringMatching(`BelayReleaseChurning HelmRelease ${flux}/(web|rival)`),
        `BelayReleaseContested HelmRelease ${flux}/rival`,
        `BelayReleaseContested HelmRelease ${flux}/web`,
        `BelayReleaseContested Release ${namespace}/rival`,
        `BelayReleaseOrphaned Release ${namespace}/old`,
        expect.stringMatching(`BelayReleaseStuck HelmRelease ${flux}/(web|rival)`),
        `BelayReleaseSuspended Release ${namespace}/idle`,
        `BelayReleaseUnhealthy Release ${namespace}/web`,
      ]);
    });

    for (const { title, expr, legend } of queries) {
      const [first] = await prometheus.query(expr);
      expect(first, `${title}: ${expr}`).toBeDefined();
      for (const label of legend.match(/(?<={{)\w+/g) ?? []) expect(first.labels, title).toHaveProperty(label);
    }
    const inRuleTests = parse(read('deploy/monitoring/alerts.test.yaml')).tests.flatMap((each) => each.input_series);
    const exprs = [
      ...[...queries, ...alertsOf(PrometheusRule.spec)].map(({ expr }) => expr),
      ...inRuleTests.map(({ series }) =>
        series.replace(/, instance="\w"/, '').replace(/(?<=problem="\w+").*(?=})/, ''),
      ),
      ...DOCS.flatMap((page) => read(page).match(/(?<=`)(belay_|(sum|max|min|histogram_quantile)\b)[^`]+(?=`)/g) ?? []),
    ];
    // The API server's metrics are checked where the guard is taken down, in flux/guard.test.ts.
    for (const expr of new Set(exprs.filter((each) => !each.includes('apiserver_')))) {
      // A histogram's own name is that of no series.
      expect(await misspellingsIn(prometheus, expr.replace(/^\w+_duration_seconds$/, '$&_count')), expr).toEqual([]);
    }

    for (const [wrong, found] of [
      ['belay_orphan > 0', 'belay_orphan'],
      ['belay_orphans{kinds!="Release"}', 'belay_orphans{kinds=~"Release"}'],
      ['belay_releases{state!~"ready|paussed"}', 'belay_releases{state=~"paussed"}'],
      ['max by (kinds) (belay_orphans)', 'belay_orphans{kinds!=""}'],
      ['belay_ready unless on (jobs) up', 'up{jobs!=""}'],
    ]) {
      expect(await misspellingsIn(prometheus, wrong)).toContain(found);
    }
  });

  test('promtool finds no fault with any scrape, and no work has added a series', async () => {
    const { promtool } = await ensurePrograms(['promtool']);
    for (const name of APP_NAMES) {
      const [replica] = apps.of(name);
      const input = await replica.metrics();
      const { all } = await execa(promtool, ['check', 'metrics'], { input, all: true });
      expect(all).toBe('');
      expect(seriesIn(input)).toEqual(seriesAtStart.get(replica));
      for (const family of input.match(/(?<=^# TYPE )belay_\w+/gm)) {
        expect(input).toMatch(new RegExp(`^${family}`, 'm'));
        if ([...BESIDE_FLUX, 'deployer'].includes(name))
          expect(read('docs/reference/metrics.md')).toContain(`\`${family}\``);
      }
    }
  });
});
