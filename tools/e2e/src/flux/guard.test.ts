import { MetadataPolicies, SKIP_GUARD_ANNOTATION } from '@belay/api';
import { FLUX_FINALIZER, HelmReleases, MODE_ANNOTATION } from '@belay/flux';
import { Namespaces } from '@belay/k8s';
import { describe, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { CONFIG_MAP, createSubject, HELM_RELEASE, RELEASE, Subject } from '../guard/subject';
import { eventually, useFlux, useWorld, type TestHelmRelease } from '../harness';
import { misspellingsIn } from '../monitoring/misspellings';
import { startPrometheus } from '../monitoring/prometheus';
import { ALL_ON, read, renderMonitoring } from '../monitoring/shipped';

// Every setting that these tests are about has its default.
const world = useWorld({ settings: { BELAY_RECHECK: '1s' } });
const flux = useFlux(world);

const UNREACHABLE = 'failed calling webhook';
const subjectOf = ({ namespace, name }: TestHelmRelease) => new Subject(world, HELM_RELEASE, { namespace, name });

/** Starts the guard, and waits until the API server calls both its webhooks. */
async function startGuard(settings = {}, options = {}) {
  const guard = await world.startApp('metadata-guard', { settings, ...options });
  const probe = await createSubject(world, HELM_RELEASE, { spec: { suspend: true } }, await world.namespace());
  await probe.untilGuarded();
  await eventually(async () =>
    expect(await probe.kubectl('delete', {}, '--dry-run=server')).toContain('the workload will stay'),
  );
  await probe.delete();
  return guard;
}

async function deployed(namespace: string, name = 'web', spec = {}) {
  const release = await flux.create({ namespace, name }, { spec });
  await release.deployed();
  return release;
}

const workloadOf = (release: TestHelmRelease) => eventually(async () => (await release.workload()) ?? false);

/** Two HelmReleases on one Helm release, as a cluster can have from before the guard. */
async function twins() {
  const namespace = await world.namespace();
  const web = await deployed(namespace);
  const twin = await deployed(namespace, 'twin', { releaseName: 'web' });
  return { namespace, web, twin, uid: await workloadOf(web) };
}

describe('a second HelmRelease for one Helm release', () => {
  test('is denied, made anew or by an edit, and the rename that the denial describes keeps the workload', async () => {
    const guard = await startGuard({}, { proxy: true });
    const namespace = await world.namespace();
    // The guard's cache does not have the first HelmRelease, as when one apply has both.
    const stale = guard.proxy.holdEvents({ resource: 'helmreleases' });
    const web = await deployed(namespace);
    const uid = await workloadOf(web);
    const denial = /also driven by HelmRelease \S+\/web\..* To rename a HelmRelease, suspend the old one/;
    await expect(deployed(namespace, 'shop', { releaseName: 'web' })).rejects.toThrow(denial);
    stale.release();

    const other = await flux.create({ namespace, name: 'other' }, { spec: { suspend: true } });
    await expect(other.edit({ releaseName: 'web' })).rejects.toThrow(denial);
    await other.edit({ releaseName: 'third' });

    await flux.cli('suspend', 'helmrelease', 'web', '-n', namespace);
    await web.delete();
    await web.gone();
    const renamed = await deployed(namespace, 'shop', { releaseName: 'web' });
    expect(await renamed.workload()).toBe(uid);
  });

  test('that exists stays editable, and is deleted or moved only in ways that uninstall nothing', async () => {
    const { namespace, web, twin, uid } = await twins();
    await startGuard();
    for (const release of [web, twin]) {
      await expect(release.delete()).rejects.toThrow(
        `To finish a rename, or to be rid of this one, suspend it and then delete it: flux suspend helmrelease ${release.name} -n ${namespace}`,
      );
    }
    const collection = `/apis/${HelmReleases.apiVersion}/namespaces/${namespace}/helmreleases`;
    await expect(world.kubectl('delete', '--raw', collection)).rejects.toThrow('would uninstall it for both');
    await expect(twin.edit({ releaseName: 'twin' })).rejects.toThrow('Moving this one would uninstall it');

    await twin.patch({ metadata: { finalizers: [FLUX_FINALIZER, 'example.com/hold'] }, spec: { interval: '2h' } });
    await twin.patch({ metadata: { finalizers: [FLUX_FINALIZER] } });
    await flux.cli('suspend', 'helmrelease', 'twin', '-n', namespace);
    await twin.delete();
    await twin.gone();
    expect(await web.workload()).toBe(uid);

    await web.delete();
    await web.gone();
    expect(await web.workload()).toBeUndefined();
  });

  test("holds up neither its namespace's deletion, nor flux uninstall, which deletes Flux's CRDs", async () => {
    const [leaving, staying] = await Promise.all([twins(), twins()]);
    await startGuard();
    await world.client.delete(Namespaces, { name: leaving.namespace });
    await Promise.all([leaving.web.gone(), leaving.twin.gone()]);

    await expect(staying.twin.delete()).rejects.toThrow('would uninstall it for both');
    // The command deletes the controllers' Deployments first, and here they are processes.
    await flux.stop();
    await flux.cli('uninstall', '--silent', '--keep-namespace');
    await eventually(async () => expect(await world.kubectl('get', 'crds', '-o', 'name')).not.toContain('fluxcd.io'));
    expect(await staying.web.workload()).toBe(staying.uid);
  });
});

describe('while the guard is down', () => {
  test('rebuilt PUTs of Releases and HelmReleases are refused, nothing else is, and an alert fires', async () => {
    const resources = [{ group: '', resource: 'configmaps' }];
    await world.client.create(MetadataPolicies, { metadata: { name: 'maps' }, spec: { resources } });
    const guard = await startGuard();
    const [namespace, unwatched] = await Promise.all([world.namespace(), world.namespace()]);
    await world.kubectl('annotate', 'namespace', unwatched, `${MODE_ANNOTATION}=off`);
    const web = await deployed(namespace);
    const ignored = await createSubject(world, HELM_RELEASE, { spec: { suspend: true } }, unwatched);
    const release = await createSubject(world, RELEASE, { spec: { suspend: true } });
    const map = await createSubject(world, CONFIG_MAP);
    const { PodMonitor, PrometheusRule } = await renderMonitoring(...ALL_ON);
    const setUp = { replicas: [], podMonitor: PodMonitor, rules: PrometheusRule.spec, apiServer: world.plane };
    const prometheus = await startPrometheus(world.dir, setUp);
    onTestFinished(() => prometheus.stop());
    await expect(deployed(namespace, 'twin', { releaseName: 'web' })).rejects.toThrow('denied');
    await guard.kill();
    // Flux's writes would make those below conflict.
    await flux.stop();

    for (const subject of [subjectOf(web), ignored, release]) {
      await expect(subject.rebuild()).rejects.toThrow(UNREACHABLE);
    }
    expect((await release.get()).spec).toMatchObject({ suspend: true });
    expect((await web.get()).metadata.finalizers).toEqual([FLUX_FINALIZER]);

    expect(await map.isGuarded()).toBe(false);
    const bypass = { metadata: { annotations: { [SKIP_GUARD_ANNOTATION]: 'true' } } };
    for (const shape of [RELEASE, HELM_RELEASE]) {
      const subject = await createSubject(world, shape, { ...bypass, spec: { suspend: true } }, namespace);
      await subject.patch({ metadata: { annotations: null } });
      await subject.patch(bypass);
      await subject.apply('gitops', { metadata: { labels: { tier: 'b' } } });
      const live = await subject.get();
      await subject.put({ ...live, spec: { ...live.spec, interval: '2h' } });
      await subject.delete();
    }
    await web.delete();
    await flux.start();
    await web.gone();
    expect(await web.workload()).toBeUndefined();

    await eventually(async () => {
      const firing = await prometheus.query('ALERTS{alertname="BelayGuardUnreachable", alertstate="firing"}');
      expect(firing.map(({ labels }) => labels.name.split('.')[0]).sort()).toEqual([
        'bypass',
        'helmreleases',
        'policies',
        'releases',
      ]);
    });
    const inRuleTests = parse(read('deploy/monitoring/alerts.test.yaml'))
      .tests.flatMap((each) => each.input_series.map(({ series }) => series))
      .filter((series) => /^apiserver_.*belay/.test(series));
    expect(inRuleTests).not.toEqual([]);
    for (const series of inRuleTests) expect(await misspellingsIn(prometheus, series)).toEqual([]);
  });

  test('with BELAY_FLUX=observe, no write of a HelmRelease is refused, then or before', async () => {
    await flux.stop();
    const guard = await startGuard({ BELAY_FLUX: 'observe' });
    const [namespace, enforced] = await Promise.all([world.namespace(), world.namespace()]);
    await world.kubectl('annotate', 'namespace', enforced, `${MODE_ANNOTATION}=enforce`);
    const spec = { releaseName: 'web' };
    const [, twin] = [
      await createSubject(world, HELM_RELEASE, { spec }, namespace),
      await createSubject(world, HELM_RELEASE, { spec }, namespace),
    ];
    expect(await twin.kubectl('delete', {}, '--dry-run=server')).toContain('Flux will uninstall the shared release');
    const helmRelease = await createSubject(world, HELM_RELEASE, { spec: { suspend: true } }, enforced);
    const release = await createSubject(world, RELEASE);
    await guard.kill();

    expect(await helmRelease.isGuarded()).toBe(false);
    await expect(release.rebuild()).rejects.toThrow(UNREACHABLE);
  });

  test("nothing is refused once Belay's namespace has been deleted", async () => {
    const guard = await startGuard();
    const release = await createSubject(world, RELEASE);
    const policies = () => world.kubectl('get', 'mutatingwebhookconfigurations', '-o', 'jsonpath={..failurePolicy}');
    expect(await policies()).toContain('Fail');
    const account = ['serviceaccount', 'belay-metadata-guard', '-n', 'belay-system'];
    const setFinalizers = (finalizers: string[] | null) =>
      world.kubectl('patch', ...account, '--type=merge', '-p', JSON.stringify({ metadata: { finalizers } }));
    // The guard has five seconds until its ServiceAccount goes, which a loaded machine may not give it.
    await setFinalizers(['example.com/hold']);
    await world.client.delete(Namespaces, { name: 'belay-system' });
    await eventually(async () => expect(await policies()).toBe('Ignore'));
    await guard.kill();
    await setFinalizers(null);
    await release.untilGuarded(false);
  });
});
