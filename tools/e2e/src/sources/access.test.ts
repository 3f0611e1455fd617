import { join } from 'node:path';
import { ensurePrograms } from '@belay/programs';
import { privateHome } from '@belay/sandbox';
import { afterEach, beforeAll, describe, expect, test } from 'vitest';
import { fileOf, releaseManifest } from '../cli/diffing';
import {
  eventually,
  runCli,
  suspendReleases,
  testChart,
  TestRelease,
  useSources,
  useWorld,
  type Replica,
} from '../harness';
import { objectOf, releaseOf, versionAt } from './scene';

const world = useWorld({ settings: { BELAY_RECHECK: '200ms' } });
const sources = useSources(world);
let deployer: Replica;
beforeAll(async () => void ({ deployer } = await world.startApps({ proxy: true })));
afterEach(() => suspendReleases(world));

const tenant = () => world.namespace({ tenant: true });
const helmChart = async (spec = {}) =>
  sources.helmChart(await tenant(), await world.publish(await testChart()), spec).create();

test('the API server refuses a sourceRef beside another source or a digest, and in a CatalogEntry', async () => {
  const sourceRef = { kind: 'HelmChart', name: 'app' };
  const create = (chart) => TestRelease.create(world, { namespace: 'default', name: 'web' }, { chart });
  await expect(create({ sourceRef, configMapRef: { name: 'app' } })).rejects.toThrow('name exactly one source');
  await expect(create({ sourceRef, digest: `sha256:${'0'.repeat(64)}` })).rejects.toThrow('pin the chart in the Flux');
  await expect(create({ sourceRef, version: '1.0.0' })).rejects.toThrow('belong with repository');
  await expect(create({ sourceRef: { ...sourceRef, kind: 'GitRepository' } })).rejects.toThrow('sourceRef.kind');
  const spec = { group: 'apps.example.com', kind: 'App', chart: { sourceRef } };
  const entry = { apiVersion: 'belay.dev/v1alpha1', kind: 'CatalogEntry', metadata: { name: 'app' }, spec };
  await expect(world.kubectl('create', '-f', fileOf(world, entry))).rejects.toThrow('spec.chart.sourceRef');
  await expect(world.kubectl('create', '--validate=false', '-f', fileOf(world, entry))).rejects.toThrow(
    'repository or configMapRef',
  );
});

test('a source in another namespace needs a trusted namespace, or the permission to get it', async () => {
  const source = await helmChart({ version: '*' });
  await source.built();
  const web = await releaseOf(world, source, {}, await tenant());
  const user = `system:serviceaccount:${web.namespace}:default`;
  const { status, message } = await web.reaches('AccessDenied', `may not get HelmChart ${source.key.namespace}/app`);
  expect(status.cause).toMatchObject({ type: 'SourceForbidden', object: objectOf(source), user });
  expect([status.chartName, sources.artifacts.count(`/${source.key.namespace}/`)]).toEqual([undefined, 0]);

  const trusted = await releaseOf(world, source, {}, 'belay-system');
  await trusted.deployed(1);

  const commands = message.split('run: ')[1].split(' && ');
  const why = await world.belay('why', 'web', '-n', web.namespace);
  for (const command of commands) {
    expect(why.stdout).toContain(command);
    await world.kubectl(...command.split(' ').slice(1));
  }
  await web.deployed(1);

  await world.kubectl('delete', 'rolebindings', '-n', source.key.namespace, commands[1].split(' ')[5]);
  const access = { verb: 'get', group: 'source.toolkit.fluxcd.io', resource: 'helmcharts', ...source.key };
  await eventually(async () => !(await world.client.allows(user, access)));
  await world.publish(await testChart({ version: '1.1.0' }));
  await source.reconcile();
  expect(await versionAt(trusted, 2)).toBe('1.1.0');
  expect((await web.reaches('Deployed', 'may not get')).status).toMatchObject({ revision: 1, chartVersion: '1.0.0' });
});

test("neither a status that a tenant writes nor its repository's URL gets it another's artifact", async () => {
  const victim = await helmChart();
  await (await releaseOf(world, victim)).deployed(1);
  const { artifact } = (await victim.get()).status;
  const asked = () => sources.artifacts.count(`/${victim.key.namespace}/`);
  const before = asked();

  const own = await sources.externalArtifact(await tenant()).create();
  await own.advertise({ ...artifact, path: 'app.tgz', lastUpdateTime: new Date().toISOString() });
  const web = await releaseOf(world, own);
  await web.reaches('ChartUnavailable', 'leads to an artifact of another namespace');

  const repository = `http://${sources.artifacts.host}/helmrepository/${victim.key.namespace}/app`;
  await web.edit({ chart: { sourceRef: null, repository, name: 'app', version: '*' } });
  await web.reaches('ChartUnavailable', 'leads to the artifact of a Flux source');
  expect([asked(), await web.history()]).toEqual([before, []]);
});

test('a 404 has the source read again, though its watch has told of nothing new', async () => {
  const source = await helmChart({ version: '*' });
  // A new HelmChart fails until its repository has an index, which this world's short debounce would not hide.
  await source.built();
  const web = await releaseOf(world, source);
  await web.deployed(1);
  const offer = async (version: string): Promise<void> => {
    await world.publish(await testChart({ version }));
    await source.reconcile();
    await source.built(version);
  };

  const second = sources.artifacts.holdNext(`/${web.namespace}/app/app-1.1.0`);
  await offer('1.1.0');
  await second.arrived;
  const watch = deployer.proxy.holdEvents({ resource: 'helmcharts' });
  await offer('1.2.0');
  second.expire();
  expect(await versionAt(web, 2)).toBe('1.2.0');
  watch.release();
  expect(await world.events({ type: 'release.failed', namespace: web.namespace })).toEqual([]);
});

describe('the CLI', () => {
  const belay = async (env: object, ...args: string[]) => {
    const usual = { BELAY_HELM: (await ensurePrograms(['helm4'])).helm4, KUBECONFIG: world.plane.kubeconfig };
    return runCli(args, { env: { ...privateHome(join(world.dir, 'cli')), ...usual, ...env } });
  };
  const manifestOf = ({ key, ref }) => releaseManifest(key.namespace, { chart: { sourceRef: ref } });

  test('diff shows what an edit of the source in a file would deploy, and template renders that', async () => {
    const namespace = await tenant();
    const pushed = await world.push(await testChart());
    await world.push(await testChart({ version: '1.1.0' }));
    const source = await sources.ociRepository(namespace, pushed, { ref: { tag: '1.0.0' } }).create();
    const web = await releaseOf(world, source);
    await web.deployed(1);
    const diff = (...objects) => belay({}, 'diff', '-o', 'json', '-f', fileOf(world, manifestOf(source), ...objects));
    expect(await diff(source.manifest)).toMatchObject({ exitCode: 0, stderr: '' });

    const edited = sources.ociRepository(namespace, pushed, { ref: { tag: '1.1.0' } });
    const planned = await diff(edited.manifest);
    const rendered = await belay(
      { KUBECONFIG: '/dev/null' },
      ...['template', '-f', fileOf(world, manifestOf(source), edited.manifest)],
    );
    await edited.create();
    const version = await versionAt(web, 2);
    expect(JSON.parse(planned.stdout).releases).toMatchObject([{ outcome: 'Changes', chart: { version } }]);
    expect(rendered.stdout).toContain(`chartVersion: "${version}"`);
  });

  test('template takes a HelmChart from its repository, and says what only Flux can build', async () => {
    const template = (source) =>
      belay(
        { KUBECONFIG: '/dev/null' },
        ...['template', '-f', fileOf(world, manifestOf(source), source.manifest, source.upstream)],
      );
    const inRepository = await template(sources.helmChart('shop', await world.publish(await testChart())));
    expect(inRepository).toMatchObject({ exitCode: 0, stdout: expect.stringContaining('chartVersion: "1.0.0"') });
    const inGit = await template(sources.helmChart('shop', await sources.git()));
    expect(inGit).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('only Flux can make its artifact') });
  });

  test("diff asks the API server for an artifact behind a Service's name, or the address that it is given", async () => {
    // No Release in the cluster names this source, so that no deployer looks the Service's name up.
    const source = await sources.externalArtifact(await tenant()).create();
    const path = `externalartifact/${source.key.namespace}/app/app.tgz`;
    const artifact = sources.artifacts.store(path, (await testChart()).archive, '1.0.0');
    await source.advertise({ ...artifact, url: `http://source-controller.flux-system.svc.cluster.local./${path}` });
    const sourceRef = { ...source.ref, namespace: source.key.namespace };
    const file = fileOf(world, releaseManifest(await tenant(), { chart: { sourceRef } }));

    const proxy = await world.startProxy();
    const { exitCode, stderr } = await belay({ KUBECONFIG: proxy.kubeconfig }, 'diff', '-f', file);
    expect(proxy.requests({ resource: 'services' })).toMatchObject([
      { path: `/api/v1/namespaces/flux-system/services/source-controller:80/proxy/${path}` },
    ]);
    expect(exitCode).toBe(1);
    expect(stderr.replace(/\s+/g, ' ')).toContain('kubectl -n flux-system port-forward service/source-controller');

    const forwarded = await belay({ BELAY_SOURCE_ADDRESS: sources.artifacts.host }, 'diff', '-o', 'json', '-f', file);
    expect(JSON.parse(forwarded.stdout).releases).toMatchObject([
      { operation: 'install', warnings: [expect.stringContaining('may not get ExternalArtifact')] },
    ]);
  });
});
