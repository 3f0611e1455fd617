import { readFileSync } from 'node:fs';
import { basename, delimiter, join } from 'node:path';
import { afterEach, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { asFolder, packageChart, suspendReleases, testChart, useSources, useWorld } from '../harness';
import { readChartFolder } from '../harness/charts';
import { conditionsOf } from '../releases/scene';
import { objectOf, releaseOf, versionAt } from './scene';

const world = useWorld({ settings: { BELAY_RECHECK: '200ms' } });
const sources = useSources(world, { start: false });
beforeAll(() => world.startApps());
afterEach(() => suspendReleases(world));

const tenant = () => world.namespace({ tenant: true });
const chartOf = (version: string, note = '') => testChart({ version, files: { 'note.txt': note } });

test("Flux's CRDs may be absent, come later, and go, and what is deployed stays", async () => {
  const source = sources.helmChart(await tenant(), await world.publish(await testChart()));
  const web = await releaseOf(world, source);
  const missing = await web.reaches('ChartUnavailable', `HelmChart ${web.namespace}/app does not exist`);
  expect(missing.status.cause).toEqual({ type: 'SourceNotReady', object: objectOf(source) });

  await sources.start();
  await source.create();
  expect(await versionAt(web, 1)).toBe('1.0.0');
  const workload = await web.workload();

  await sources.uninstall();
  expect(conditionsOf(await web.reaches('Deployed', 'does not exist'))).toEqual({ Ready: 'True' });
  await web.edit({ values: { size: 2 } });
  await web.reaches('ChartUnavailable', 'does not exist');
  expect([await web.history(), await web.workload()]).toEqual([['1 deployed'], workload]);
  await web.delete();
  await web.gone();
  expect(await web.workload()).toBeUndefined();
});

describe('beside source-controller', () => {
  beforeEach(() => sources.start());

  test('a HelmChart with a range goes up by itself, and down only when a person says so', async () => {
    const repository = await world.repository();
    const source = sources.helmChart(await tenant(), repository.publish(await chartOf('1.0.0')), { version: '1.x' });
    const web = await releaseOf(world, await source.create());
    expect(await versionAt(web, 1)).toBe('1.0.0');
    repository.publish(await chartOf('1.1.0'));
    await source.reconcile();
    expect(await versionAt(web, 2)).toBe('1.1.0');

    repository.withdraw({ name: 'app', version: '1.1.0' });
    await source.reconcile();
    const held = await web.reaches('Deployed', 'has gone back from chart app 1.1.0 to 1.0.0');
    expect(held.status).toMatchObject({ revision: 2, cause: { type: 'ChartChanged', object: objectOf(source) } });
    const why = await world.belay('why', 'web', '-n', web.namespace);
    expect(why.stdout).toContain(`kubectl edit helmcharts.source.toolkit.fluxcd.io app -n ${web.namespace}`);

    // The source still has the artifact of 1.0.0, but that is not what its spec asks for.
    await source.edit({ version: '2.x' });
    const stalled = await web.reaches('Deployed', /app is stalled: .*version matching '2.x'/);
    expect(stalled.status).toMatchObject({ revision: 2, cause: { type: 'SourceNotReady' } });

    await source.edit({ version: '1.0.0' });
    expect(await versionAt(web, 3)).toBe('1.0.0');
    expect(world.operations({ namespace: web.namespace })).toEqual(['install', 'upgrade', 'upgrade']);
  });

  test('a chart in Git with the strategy Revision follows each commit, also to a lower version', async () => {
    const git = await sources.git();
    const first = await git.commit(await chartOf('1.1.0'));
    const source = await sources.helmChart(await tenant(), git, { reconcileStrategy: 'Revision' }).create();
    const web = await releaseOf(world, source);
    expect(await versionAt(web, 1)).toBe(`1.1.0+${first.slice(0, 12)}`);

    for (const [index, version] of ['1.1.0', '1.0.0'].entries()) {
      const commit = await git.commit(await chartOf(version, 'edited'));
      await source.reconcile();
      expect(await versionAt(web, index + 2)).toBe(`${version}+${commit.slice(0, 12)}`);
    }
  });

  test('a chart in Git that is built again with other content under its version waits for belay retry', async () => {
    const git = await sources.git();
    await git.commit(await chartOf('1.0.0'));
    const source = await sources.helmChart(await tenant(), git).create();
    const web = await releaseOf(world, source);
    await web.deployed(1);
    const buildAgain = async (): Promise<void> => {
      await world.kubectl('delete', 'helmcharts,gitrepositories', 'app', '-n', web.namespace);
      await web.reaches('Deployed', 'does not exist');
      await source.create();
    };

    await buildAgain();
    await web.reaches('Deployed', /at revision 1\.$/);

    await git.commit(await chartOf('1.0.0', 'unreleased'));
    await buildAgain();
    const held = await web.reaches('Deployed', 'has other content for chart app 1.0.0');
    expect(held.status).toMatchObject({ revision: 1, cause: { type: 'ChartChanged' } });
    expect((await world.belay('retry', 'web', '-n', web.namespace)).exitCode).toBe(0);
    await web.deployed(2);
  });

  test.each([
    ['copied', { operation: 'copy' }],
    ['repacked', undefined],
  ])("an OCIRepository's %s chart has the digest in its version, and follows its tag", async (_, layerSelector) => {
    await world.push(await chartOf('1.0.0'));
    const pushed = await world.push(await chartOf('1.1.0'));
    const source = sources.ociRepository(await tenant(), pushed, { ref: { tag: '1.1.0' }, layerSelector });
    const web = await releaseOf(world, await source.create());
    const first = await source.built('1.1.0@');
    expect(first).toMatch(/^[0-9a-f]{12}$/);
    expect(await versionAt(web, 1)).toBe(`1.1.0+${first}`);

    await world.push(await chartOf('1.1.0', 'pushed again'));
    await source.reconcile();
    const second = await versionAt(web, 2);
    expect(second).toBe(`1.1.0+${await source.built()}`);
    expect(second).not.toBe(`1.1.0+${first}`);

    await source.edit({ ref: { tag: '1.0.0' } });
    expect(await versionAt(web, 3)).toBe(`1.0.0+${await source.built('1.0.0@')}`);
  });

  test('a source that is not Ready still serves its artifact, unless that is for an older spec', async () => {
    const pushed = await world.push(await chartOf('1.0.0'));
    const source = await sources.ociRepository(await tenant(), pushed, { ref: { semver: '1.x' } }).create();
    await source.built();
    await (await world.registry()).stop();
    await source.reconcile();
    await source.until('failing', ({ status }) =>
      status.conditions.some(({ type, status }) => type === 'Ready' && status === 'False'),
    );
    const web = await releaseOf(world, source);
    await web.reaches('Deployed', /at revision 1\.$/);
    const why = await world.belay('why', 'web', '-n', web.namespace);
    expect(why.stdout.replace(/\s+/g, ' ')).toMatch(/OCIRepository \S+, at revision "1.0.0@\S+", which is not ready/);

    await source.edit({ ref: { semver: '2.x' } });
    await web.edit({ values: { only: 'for version 2' } });
    await web.reaches('ChartUnavailable', 'app is not ready');
    expect(await web.history()).toEqual(['1 deployed']);
  });

  test('an ExternalArtifact is whatever its owner advertises, if it has its digest', async () => {
    const source = await sources.externalArtifact(await tenant()).create();
    const store = (file: string, content: Buffer, revision: string) =>
      sources.artifacts.store(`externalartifact/${source.key.namespace}/app/${file}`, content, revision);
    const web = await releaseOf(world, source);
    expect((await web.reaches('Progressing', 'has no artifact')).status.cause.type).toBe('SourcePending');

    const packaged = store('app.tgz', (await chartOf('2.0.0')).archive, '2.0.0');
    await source.advertise({ ...packaged, digest: `sha256:${'0'.repeat(64)}` });
    await web.reaches('ChartUnavailable', 'does not match status.artifact.digest');
    expect(await web.history()).toEqual([]);
    await source.advertise(packaged);
    expect(await versionAt(web, 1)).toBe('2.0.0');

    const folder = await asFolder((await chartOf('1.0.0')).archive, '');
    await source.advertise(store('folder.tar.gz', folder, `latest@sha256:${'0123456789abcdef'.repeat(4)}`));
    expect(await versionAt(web, 2)).toBe('1.0.0+0123456789ab');
  });

  // BELAY_TEST_CHARTS adds unpacked charts to the one that `helm create` makes.
  const folders = process.env.BELAY_TEST_CHARTS?.split(delimiter) ?? [];
  const fromFolder = (folder: string) => () => {
    const chartYaml = readFileSync(join(folder, 'Chart.yaml'), 'utf8');
    return packageChart({ ...parse(chartYaml), files: { ...readChartFolder(folder), 'Chart.yaml': chartYaml } });
  };

  test.each([
    ["helm's own", () => world.scaffoldChart()],
    ...folders.map((folder) => [basename(folder), fromFolder(folder)]),
  ])('a whole chart deploys from Git, and then from a registry: %s', async (_, make) => {
    const chart = await make();
    const version = chart.version.replace(/^v/, '');
    const git = await sources.git();
    await git.commit(chart);
    const namespace = await world.namespace();
    await world.bindClusterAdmin(namespace);
    const web = await releaseOf(world, await sources.helmChart(namespace, git).create());
    expect((await web.deployed(1)).status).toMatchObject({ chartName: chart.name, chartVersion: chart.version });

    const oci = await sources
      .ociRepository(namespace, await world.push(chart), { ref: { tag: chart.version } })
      .create();
    const digits = await oci.built();
    await web.edit({ chart: { sourceRef: oci.ref } });
    expect((await web.deployed(2)).status.chartVersion).toBe(`${version}+${digits}`);
    expect(await world.helm('get', 'manifest', 'web', '-n', namespace)).toContain(`${chart.name}-${version}_${digits}`);
  });
});
