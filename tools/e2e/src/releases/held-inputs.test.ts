import { CHART_DIGEST_LABEL, OPTIONAL_VALUES_LABEL, Ownerships } from '@belay/api';
import { describe, expect, test } from 'vitest';
import { eventually, testChart, TestRelease, useWorld } from '../harness';
import { claim, createWeb, reconciledAgain, uidOf } from './scene';

const world = useWorld();

const data = claim('data');
const OPTIONAL = { kind: 'Secret', name: 'extra', optional: true };

const store = ({ namespace }, values, key = 'values.yaml') =>
  world.apply({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { namespace, name: 'extra' },
    data: { [key]: btoa(JSON.stringify(values)) },
  });
const remove = ({ namespace }) => world.kubectl('delete', 'secret', 'extra', '-n', namespace);
const retry = async ({ namespace }) => (await world.belay('retry', 'web', '-n', namespace)).stdout;

async function deployWithSecret(values) {
  const namespace = await world.namespace({ tenant: true });
  await store({ namespace }, values);
  const chart = await world.chartInConfigMap(await testChart(), namespace);
  const web = await TestRelease.create(world, { namespace, name: 'web' }, { chart, valuesFrom: [OPTIONAL] });
  await web.deployed(1);
  return web;
}

/** Each test has a repository of its own, so a chart's name need not differ. */
async function deployInRange(version, defaults = {}, range = '1.x') {
  const source = await world.publish(await testChart({ version, defaults }));
  const web = await createWeb(world, { chart: { ...source, version: range }, interval: '1s' });
  await web.deployed(1);
  return web;
}

/** Leaves its storage as Belay wrote it before revisions said what they were made from. */
const removeLabels = ({ namespace }) =>
  world.kubectl(
    'label',
    'secrets',
    '-l',
    'owner=helm',
    '-n',
    namespace,
    `${CHART_DIGEST_LABEL}-`,
    `${OPTIONAL_VALUES_LABEL}0-`,
  );
const warnedOf = ({ namespace, name }, ...texts) =>
  eventually(async () => {
    for (const type of ['release.failed', 'release.held'] as const) {
      const events = await world.events({ type, namespace, name, reason: 'ChartUnavailable' });
      expect(events.map(({ message }) => message)).toEqual(texts.map((text) => expect.stringContaining(text)));
    }
  });
const loseRecord = async (web) => world.client.delete(Ownerships, (await web.record()).metadata);

describe('an optional source of values that is in use', () => {
  test('deploys nothing while it is missing, even with no record and no status, and nothing once it is back', async () => {
    const apps = await world.startApps();
    const web = await deployWithSecret({ objects: [data] });
    const { namespace } = web;
    await retry(web);
    await remove(web);
    await web.reaches('InvalidValues', `Secret ${namespace}/extra, key values.yaml, is missing`);

    await apps.deployer.stop();
    await loseRecord(web);
    await world.kubectl(
      'patch',
      'release',
      'web',
      '-n',
      namespace,
      '--subresource=status',
      '--type=merge',
      '-p',
      '{"status":null}',
    );
    await store(web, {}, 'another-key');
    await world.startApp('deployer');
    await web.reaches('InvalidValues', `belay retry web -n ${namespace}`);

    await store(web, { objects: [data] });
    expect((await web.deployed(1)).status.heldInputs).toBeUndefined();
    expect(await web.history()).toEqual(['1 deployed']);
    expect(await uidOf(world, data, namespace)).toBeDefined();
  });

  test('may go once belay retry accepts that or its entry is removed, and an acceptance counts once', async () => {
    await world.startApps();
    const web = await deployWithSecret({ n: 1 });
    await web.edit({ suspend: true });
    await remove(web);
    await eventually(async () => expect((await web.get()).status.heldInputs).toHaveLength(1));
    expect(await retry(web)).toContain(`accepts that Secret ${web.namespace}/extra, key values.yaml, is missing`);
    await store(web, { n: 1 });
    await web.deployed(1);
    await web.edit({ suspend: null });
    await remove(web);
    await web.reaches('InvalidValues');

    expect((await world.belay('why', 'web', '-n', web.namespace)).stdout).toContain('Accept that Secret');
    await retry(web);
    await web.deployed(2);
    expect((await web.workload()).values).toEqual({});
    await web.edit({ values: { other: 1 } });
    await web.deployed(3);

    await store(web, { n: 2 });
    await web.deployed(4);
    await remove(web);
    await web.reaches('InvalidValues');
    await web.edit({ valuesFrom: null });
    await web.deployed(5);
  });

  test('counts as in use though its values moved there with no upgrade', async () => {
    await world.startApps();
    const web = await createWeb(world, { values: { n: 1 } });
    await web.deployed(1);
    await store(web, { n: 1 });
    await web.edit({ values: null, valuesFrom: [OPTIONAL] });
    const labelled = [
      'get',
      'secrets',
      '-n',
      web.namespace,
      '-o=name',
      `-l=owner=helm,${OPTIONAL_VALUES_LABEL}0!=none`,
    ];
    await eventually(async () => (await world.kubectl(...labelled)) !== '');
    await remove(web);
    await web.reaches('InvalidValues');
    expect(await web.history()).toEqual(['1 deployed']);
  });

  test('is distinguished from one that never was, by the stored values, for a revision that does not say what it used', async () => {
    const { deployer } = await world.startApps();
    const used = await deployWithSecret({ objects: [data] });
    const unused = await createWeb(world, { values: { n: 1 }, valuesFrom: [OPTIONAL] });
    await unused.deployed(1);
    await deployer.stop();
    for (const web of [used, unused]) {
      await removeLabels(web);
      await web.edit({ values: { n: 2 } });
    }
    await remove(used);

    await world.startApp('deployer');
    await used.reaches('InvalidValues', 'is missing');
    await unused.deployed(2);
    expect(await used.history()).toEqual(['1 deployed']);
  });
});

describe('a repository', () => {
  test('that loses the deployed version changes nothing, across a restart, until the range is narrowed', async () => {
    const { deployer } = await world.startApps();
    await world.publish(await testChart());
    const web = await deployInRange('1.1.0', { objects: [data] });
    const says = 'no longer has chart app 1.1.0, and its newest version in range is 1.0.0';
    (await world.repository()).withdraw({ name: 'app', version: '1.1.0' });
    await web.reaches('Deployed', says);
    await warnedOf(web, says);

    await deployer.stop();
    await loseRecord(web);
    await removeLabels(web);
    await world.startApp('deployer');
    expect(await retry(web)).not.toContain('accepts');
    await web.edit({ values: { n: 1 }, chart: { version: '^1.0.0' } });
    await web.reaches('ChartUnavailable', says);
    expect(await web.history()).toEqual(['1 deployed']);

    await web.edit({ chart: { version: '1.0.x' } });
    expect((await web.deployed(2)).status.chartVersion).toBe('1.0.0');
  });

  test('with other content under the deployed version changes nothing until belay retry accepts that very content', async () => {
    await world.startApps();
    const web = await deployInRange('1.1.0', { replicas: 1 });
    const republish = async (replicas) => world.publish(await testChart({ version: '1.1.0', defaults: { replicas } }));
    const held = async () => (await web.get()).status.heldInputs?.[0];
    await republish(7);
    await web.reaches('Deployed', 'other content for chart app 1.1.0');
    const first = await held();

    // From here on the source is asked only on a retry, which finds other content than it has accepted.
    await reconciledAgain(web);
    await republish(8);
    expect(await retry(web)).toContain(`This accepts that ${first.change}.`);
    await eventually(async () =>
      expect(await held()).toEqual({ change: expect.not.stringContaining(first.change), id: expect.any(String) }),
    );
    expect(await web.history()).toEqual(['1 deployed']);

    await retry(web);
    expect((await web.deployed(2)).status.heldInputs).toBeUndefined();
    expect((await web.workload()).values).toEqual({ replicas: 8 });
    // Once for each content, and not again for the edit in between.
    await warnedOf(web, 'other content', 'other content');
  });

  test('has its other content detected by the labels, else by the record, else by the stored values', async () => {
    const { deployer } = await world.startApps();
    const releases = await Promise.all([1, 2, 3].map(() => deployInRange('1.1.0', {}, '1.1.0')));
    const [labelled, recorded, bare] = releases;
    await deployer.stop();
    for (const web of [labelled, bare]) await loseRecord(web);
    for (const web of [recorded, bare]) await removeLabels(web);
    await world.publish(await testChart({ version: '1.1.0', defaults: { replicas: 7 } }));
    for (const web of releases) await web.edit({ values: { n: 1 } });

    await world.startApp('deployer');
    for (const web of releases) {
      await web.reaches('ChartUnavailable', 'other content');
      expect(await web.history()).toEqual(['1 deployed']);
    }
  });

  test("is followed for a prerelease, and a person's newer version is still undone", async () => {
    await world.startApps();
    const web = await deployInRange('1.1.0-dev', {}, '>=1.0.0-0');
    await world.publish(await testChart({ version: '1.1.0-dev', defaults: { replicas: 7 } }));
    await web.deployed(2);

    await world.helm('upgrade', 'web', world.chartFile(await testChart({ version: '1.5.0' })), '-n', web.namespace);
    expect((await web.deployed(4)).status.chartVersion).toBe('1.1.0-dev');
  });
});
