import { beforeAll, describe, expect, test } from 'vitest';
import { eventually, packageChart, testChart, TestRelease, useWorld } from '../harness';
import { conditionsOf, createWeb, reconciledAgain } from './scene';

const world = useWorld();

describe('at apply time', () => {
  const chart = { repository: 'http://127.0.0.1', name: 'app', version: '1.0.0' };
  const create = (name: string, spec: object) =>
    TestRelease.create(world, { namespace: 'default', name }, { chart, ...spec });

  test.each([
    ['a name too long for Helm', { name: 'x'.repeat(54) }, 'at most 53 characters: shorten the name'],
    ['a release name that Helm refuses', { releaseName: 'Web_1' }, 'spec.releaseName'],
    ['a release name that starts with a dash', { releaseName: '-web' }, 'spec.releaseName'],
    ['a chart name that starts with a dash', { chart: { ...chart, name: '--help' } }, 'spec.chart.name'],
    ['a namespace that starts with a dash', { targetNamespace: '-n' }, 'spec.targetNamespace'],
    ['a local path as repository', { chart: { ...chart, repository: './charts' } }, 'package it and use configMapRef'],
    ['a file URL as repository', { chart: { ...chart, repository: 'file:///charts' } }, 'must be a URL'],
    ['a chart with no version', { chart: { ...chart, version: undefined } }, 'version "*" is the newest'],
    ['two sources', { chart: { ...chart, configMapRef: { name: 'app' } } }, 'name exactly one source'],
    ['a timeout with no unit', { timeout: '300' }, 'spec.timeout'],
    ['an interval of zero', { interval: '0s' }, 'must be a duration of at least 1s'],
    ['a negative maxHistory', { maxHistory: -1 }, 'spec.maxHistory'],
    ['a misspelt field', { valeus: {} }, 'spec.valeus'],
  ])('%s is refused', async (_, { name = 'web', ...spec }, message) => {
    await expect(create(name, spec)).rejects.toThrow(message);
  });

  test.each([
    ['targetNamespace', 'a', 'b'],
    ['releaseName', 'a', 'b'],
    ['kubeConfig', { secretRef: { name: 'a' } }, { secretRef: { name: 'b' } }],
  ])('adding, changing or removing %s is refused, with the way to move a release', async (field, before, after) => {
    const [without, withIt] = [await create('without', {}), await create('with', { [field]: before })];
    const refusal = `${field} is immutable: Helm cannot move a release. Create a second Release`;
    await expect(without.edit({ [field]: after })).rejects.toThrow(refusal);
    await expect(withIt.edit({ [field]: after })).rejects.toThrow(refusal);
    await expect(withIt.edit({ [field]: null })).rejects.toThrow(refusal);
  });
});

describe('in a running release', () => {
  beforeAll(() => world.startApps());

  const published = async (archive: Buffer) => world.publish({ name: 'app', version: '2.0.0', archive });
  const huge = () => packageChart({ version: '2.0.0', files: { 'big.bin': Buffer.alloc(6 * 2 ** 20) } });
  const NO_REPOSITORY = { repository: null, name: null, version: null };
  const inConfigMap = async (archive: Buffer, namespace: string) => ({
    ...NO_REPOSITORY,
    ...(await world.chartInConfigMap({ name: 'app', version: '2.0.0', archive }, namespace)),
  });

  test('an unavailable chart gives one condition, stores no revision, and leaves the workload alone', async () => {
    const chart = await world.publish(await testChart());
    const web = await createWeb(world, { chart });
    await web.deployed(1);
    const workload = await web.workload();
    const cases: [() => unknown, RegExp][] = [
      [() => ({ name: 'absent' }), /"absent"/],
      [() => ({ version: '9.x' }), /"9.x".*1\.0\.0/],
      [() => ({ version: 'latest' }), /"latest" is neither a version nor a range/],
      [() => ({ repository: `${chart.repository}/nowhere` }), /answered 404/],
      [() => ({ secretRef: { name: 'absent' } }), /Secret .*absent does not exist. Create it/],
      [() => published(Buffer.from('no archive')), /gzip/],
      [async () => published((await huge()).archive), /5 MiB/],
      [() => ({ ...NO_REPOSITORY, configMapRef: { name: 'absent' } }), /does not exist. Create it with: kubectl/],
      [
        async () => inConfigMap((await testChart()).archive.subarray(0, 200), web.namespace),
        /app-chart, key chart.tgz/,
      ],
    ];
    for (const [change, message] of cases) {
      await web.edit({ chart: await change() });
      const release = await web.reaches('ChartUnavailable', message);
      expect(conditionsOf(release)).toEqual({ Ready: 'False', Stalled: 'True' });
      expect(release.status).toMatchObject({ revision: 1, chartVersion: '1.0.0', nextAttemptAt: expect.any(String) });

      await web.edit({ chart: { ...chart, secretRef: null, configMapRef: null } });
      await web.deployed(1);
    }
    expect(await web.workload()).toEqual(workload);
    expect(world.operations(web.storage)).toEqual(['install']);
  });

  test('a missing chart is requested with a growing back-off, and deployed once it is there', async () => {
    const repository = await world.repository();
    const web = await createWeb(world, { chart: { repository: repository.url, name: 'app', version: '1.0.0' } });
    const first = await web.reaches('ChartUnavailable');
    expect(conditionsOf(first)).toEqual({ Ready: 'False', Stalled: 'True' });
    await eventually(async () => (await web.get()).status.nextAttemptAt !== first.status.nextAttemptAt);
    // The first two waits are 2s and 4s. A slow machine may get to see a third attempt.
    expect(repository.count('index.yaml')).toBeLessThanOrEqual(3);
    expect(world.writes({ subresource: 'status', namespace: web.namespace }).length).toBeLessThanOrEqual(4);

    repository.publish(await testChart());
    await web.deployed(1);
  });

  test('a failure names its cause and backs off; belay.dev/retry starts afresh, and does nothing in sync', async () => {
    const files = { 'templates/check.yaml': '{{ if .Values.broken }}{{ fail "the size is missing" }}{{ end }}' };
    const web = await createWeb(world, { chart: await world.publish(await testChart({ files })) });
    const retry = (value: string) => web.patch({ metadata: { annotations: { 'belay.dev/retry': value } } });
    const attempts = async () => (await web.record()).spec.attempts;
    await web.deployed(1);
    await retry('in sync');
    await reconciledAgain(web);
    expect(world.operations(web.storage)).toEqual(['install']);

    await web.edit({ values: { broken: true } });
    const failed = await web.reaches('UpgradeFailed', /the size is missing.* Belay tries again/);
    expect(conditionsOf(failed)).toEqual({ Ready: 'False', Reconciling: 'True' });
    const first = await attempts();
    const second = await eventually(async () => {
      const now = await attempts();
      return now.failures === first.failures + 1 && now;
    });
    // The deployer waited until the first attempt was due, and then chose a wait twice as long.
    expect(Date.parse(second.nextAt) - Date.parse(first.nextAt)).toBeGreaterThanOrEqual(10_000);
    // A failed rendering stores nothing, so the attempts are counted by the locks that they took.
    const isUpgradeLock = ({ body }) => body?.spec?.lock?.operation === 'upgrade';
    const record = { resource: 'ownerships', name: (await web.record()).metadata.name };
    expect(world.writes({ ...record, status: 200, where: isUpgradeLock })).toHaveLength(second.failures);

    await retry('again');
    await eventually(async () => expect((await attempts()).failures).toBe(1));
    expect(await web.history()).toEqual(['1 deployed']);

    await web.edit({ values: null });
    await web.deployed(1);
    await eventually(async () => expect(await attempts()).toBeUndefined());
  });
});
