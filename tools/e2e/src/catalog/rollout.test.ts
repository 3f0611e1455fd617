import { readFileSync } from 'node:fs';
import { CHART_VERSION_ANNOTATION } from '@belay/api';
import { CustomResourceDefinitions, Events, hasCondition } from '@belay/k8s';
import { makeTenant } from '@belay/sandbox';
import { beforeAll, beforeEach, expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { eventually, testChart, TestRelease, untilRefused, useWorld } from '../harness';
import { reconciledAgain } from '../releases/scene';
import { chartWith, GROUP, TestEntry, TestInstance } from './fixtures';

const world = useWorld({ settings: { BELAY_RECHECK: '500ms' } });

const BROKEN = { 'templates/broken.yaml': '{{ fail "this chart is broken" }}' };
const FRAGILE = { 'templates/fragile.yaml': '{{ if .Values.bad }}{{ fail "bad values" }}{{ end }}' };

let repository, catalog, namespace;

// The permissions on a new kind may reach the authorizer just after the catalog's first list of it.
beforeEach(() => world.expectRefusal({ user: 'belay-catalog', group: GROUP, verb: 'list' }));
beforeAll(async () => {
  [repository, namespace] = await Promise.all([world.startRepository(), world.namespace({ tenant: true })]);
  await world.startApps();
});

function offer(kind, spec) {
  return new TestEntry(world, kind.toLowerCase(), { kind, releasePrefix: `${kind.toLowerCase()}-`, ...spec }).served();
}

const publish = async (name, version, files) => repository.publish(await testChart({ name, version, files }));
const versionsOf = (...instances) => Promise.all(instances.map((instance) => instance.version()));
const pin = (instance, version) =>
  instance.patch({ metadata: { annotations: { [CHART_VERSION_ANNOTATION]: version } } });
const counts = (entry, expected) => eventually(async () => expect((await entry.get()).status).toMatchObject(expected));

/** Waits until each is healthy and the entry has seen that, so that they take a change in the order of their names. */
async function rolledOut(entry, ...instances) {
  for (const instance of instances) {
    await instance.reaches('Deployed');
    await instance.onRelease.until('healthy', (release) => hasCondition(release, 'Healthy'));
  }
  await counts(entry, { ready: instances.length });
  return instances;
}

/** A stopped replica gives up its share of the keys at once, and a killed one does not. */
async function withCatalog(run) {
  catalog = await world.startApp('catalog');
  try {
    await run();
  } finally {
    await catalog.stop();
  }
}

test('what the released version stored is upgraded by nothing, and a bad chart in its ConfigMap stops at one instance', async () => {
  const schema = { properties: { size: { type: 'integer' } } };
  const store = async (options) =>
    world.chartInConfigMap(await chartWith(schema, { name: 'db', ...options }), 'belay-system');
  await Promise.all([store(), makeTenant(world.client, 'default', 'default')]);
  const text = readFileSync(new URL('../released/catalog.yaml', import.meta.url), 'utf8');
  for (const { status, ...object } of parseAllDocuments(text).map((document) => document.toJS())) {
    const kind = await eventually(async () => (await world.client.discover(object.apiVersion, object.kind)) ?? false);
    const created = await world.client.create(kind, object);
    if (status) await world.client.patchStatus(kind, created, (live) => ({ ...live, status }));
    if (object.kind === CustomResourceDefinitions.kind)
      await eventually(async () => hasCondition(await world.client.get(kind, object.metadata), 'Established'));
  }
  const entry = new TestEntry(world, 'ledger', { kind: 'Ledger', releasePrefix: 'ledger-' });
  const [a, b] = ['a', 'b'].map(
    (name) => new TestInstance(world, entry.instances, { namespace: 'default', name }, 'ledger-'),
  );
  await Promise.all([a, b].map(({ onRelease }) => onRelease.reaches('Deployed', 'at revision 1.')));

  await withCatalog(async () => {
    for (const { onRelease } of [a, b])
      await onRelease.until('placed', ({ spec }) => 'revision' in spec.chart.catalogRef);
    await Promise.all([a, b].map(({ onRelease }) => onRelease.reaches('Deployed', 'at revision 1.')));
    await rolledOut(entry, a, b);
    await entry.reaches('Served');
    expect([await a.workload(), world.operations()]).toEqual([{ size: 1, tls: true }, ['install', 'install']]);

    await store({ version: '1.1.0', files: BROKEN });
    await entry.reaches('Halted', 'default/a');
    // The chart may be replaced before the record has the source that the Release got with its revision.
    const ofB = TestRelease.existing(world, { namespace: 'default', name: 'ledger-b' }, 'ledger-b');
    const { name } = (await ofB.record()).metadata;
    await world.kubectl('patch', 'ownership', name, '--type=merge', '-p', '{"spec":{"chart":{"source":"earlier"}}}');
    await reconciledAgain(ofB, 'Deployed');
    await b.reaches('Deployed', 'at revision 1.');
    await b.patch({ spec: { size: 3 } });
    await b.reaches('ChartUnavailable', 'has been replaced');

    await store({ version: '1.2.0' });
    await Promise.all([a.deployed(2), b.deployed(2)]);
    expect([await versionsOf(a, b), await b.workload()]).toEqual([['1.2.0', '1.2.0'], { size: 3, tls: true }]);

    // The pinned chart is gone from the ConfigMap, which neither halts the rollout nor ends the instance's Ready.
    await pin(a, '1.2.0');
    await a.onRelease.until('pinned', ({ spec }) => 'version' in spec.chart.catalogRef);
    await rolledOut(entry, a, b);
    await store({ version: '1.3.0' });
    await b.deployed(3);
    await entry.reaches('Served', 'Pinned to another version: default/a.');
    await a.deployed(2);
    await pin(a, null);
    await a.deployed(3);
  });
});

test('a version in range that fails stops at the first instance, tenants go on, and a fix reaches all', () =>
  withCatalog(async () => {
    const closed = (key, more) => ({
      properties: { [key]: { type: 'integer' } },
      additionalProperties: false,
      ...more,
    });
    const release = async (version, schema, files) =>
      repository.publish(await chartWith(schema, { name: 'pg', version, files }));
    const chart = { ...(await release('1.0.0', closed('size'))), version: '^1' };
    const entry = await offer('Database', { chart, template: { spec: { interval: '1s' } } });
    const created = await Promise.all(['a', 'b', 'c'].map((name) => entry.create(namespace, name, { size: 1 })));
    const [a, b, c] = await rolledOut(entry, ...created);

    await release('1.1.0', closed('disk', { required: ['disk'] }), BROKEN);
    const { status } = await entry.reaches('Halted', `by instance ${namespace}/a`);
    expect(status.conditions).toMatchObject([{ status: 'False' }, { type: 'Stalled' }]);
    await counts(entry, { instances: 3, updated: 1, ready: 2, chartVersion: '1.1.0' });
    await eventually(async () =>
      expect(await world.events({ type: 'rollout.halted', name: 'database' })).toHaveLength(1),
    );
    const isWarning = ({ reason, type, involvedObject }) =>
      [reason, type, involvedObject.name].join() === 'Halted,Warning,database';
    await eventually(async () => (await world.client.list(Events, { namespace: 'default' })).some(isWarning));

    // The schema takes the values of both versions, and still refuses those of neither.
    await eventually(() => entry.admit({ disk: 1 }));
    await expect(entry.admit({ size: 'large' })).rejects.toThrow('spec.size');
    await catalog.stop();
    const second = await world.startApp('catalog');
    catalog = await world.startApp('catalog');
    await b.patch({ spec: { size: 2 } });
    const d = await entry.create(namespace, 'd', { size: 4 });
    await Promise.all([b.deployed(2), d.deployed(1)]);
    expect([await b.workload(), await versionsOf(b, c, d)]).toEqual([{ size: 2 }, ['1.0.0', '1.0.0', '1.0.0']]);
    await counts(entry, { instances: 4, updated: 1, ready: 3, rollout: { id: status.rollout.id, phase: 'Halted' } });

    await release('1.1.1', closed('size', { required: ['size'] }));
    await counts(entry, { chartVersion: '1.1.1', updated: 4, ready: 4, rollout: { phase: 'Finished' } });
    expect(await versionsOf(a, b, c, d)).toEqual(Array(4).fill('1.1.1'));
    expect(world.operations({ operation: 'upgrade' })).toHaveLength(5);
    await untilRefused(() => entry.admit({ size: 1, disk: 1 }), /spec\.disk/);
    await second.stop();
  }));

test('an instance that its tenant has broken, suspended or deleted holds up no other', () =>
  withCatalog(async () => {
    const entry = await offer('Cache', { chart: await publish('cache', '1.0.0', FRAGILE) });
    const created = await Promise.all(['a', 'b', 'c', 'd'].map((name) => entry.create(namespace, name)));
    const [broken, suspended, deleted, sound] = await rolledOut(entry, ...created);
    await broken.patch({ spec: { bad: true } });
    await suspended.onRelease.edit({ suspend: true });
    await deleted.patch({ metadata: { finalizers: ['belay.dev/catalog', 'example.com/hold'] } });
    await deleted.delete();
    await broken.reaches('UpgradeFailed');
    await counts(entry, { instances: 3, ready: 2 });

    await entry.edit({ chart: await publish('cache', '1.1.0', FRAGILE) });
    await entry.reaches('Served');
    expect(await versionsOf(broken, suspended, sound)).toEqual(['1.0.0', '1.0.0', '1.1.0']);

    await broken.patch({ spec: { bad: null } });
    await suspended.onRelease.edit({ suspend: null });
    await eventually(async () => expect(await versionsOf(broken, suspended)).toEqual(['1.1.0', '1.1.0']));
  }));

test('a pin holds the version within what the entry offers, and no pin or Secret gets round its overrides', () =>
  withCatalog(async () => {
    const schema = { required: ['password'] };
    const [, , chart] = await Promise.all(
      ['0.9.0', '1.0.0', '1.1.0', '2.0.0'].map(async (version) =>
        repository.publish(await chartWith(schema, { name: 'mq', version })),
      ),
    );
    const valuesFrom = [{ kind: 'Secret', name: '${instance.name}-values' }];
    const template = { spec: { valuesFrom, values: { host: '${instance.name}.example.com', size: 1 }, timeout: '2m' } };
    const entry = await offer('Broker', {
      chart: { ...chart, version: '^1' },
      template,
      overrideValues: { tls: 'old' },
    });
    const stringData = { 'values.yaml': 'password: secret\ntls: none' };
    await world.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name: 'a-values' }, stringData });

    const a = await entry.create(
      namespace,
      'a',
      { size: 2, own: '${instance.name}' },
      { annotations: { [CHART_VERSION_ANNOTATION]: '2.0.0' } },
    );
    await a.reaches('InvalidPin', 'does not offer chart version 2.0.0, only ^1. Nothing is deployed.');
    expect(await a.release()).toBeUndefined();
    await pin(a, '1.0.0');
    await a.deployed(1);
    const values = { password: 'secret', host: 'a.example.com', size: 2, own: '${instance.name}' };
    expect([await a.version(), await a.workload()]).toEqual(['1.0.0', { ...values, tls: 'old' }]);
    expect((await a.release()).spec.timeout).toBe('2m');
    await pin(a, '0.9.0');
    await a.reaches('InvalidPin', 'The chart version stays as it is.');
    await pin(a, '1.0.0');
    await rolledOut(entry, a);

    // The pin outlasts the range, and holds nothing but the chart.
    await entry.edit({ chart: { version: '2.0.0' }, overrideValues: { tls: 'new' } });
    await a.deployed(2);
    expect([await a.version(), await a.workload()]).toEqual(['1.0.0', { ...values, tls: 'new' }]);
    await entry.reaches('Served', `Pinned to another version: ${namespace}/a.`);
    await counts(entry, { instances: 1, updated: 0, ready: 1 });
    const catalogRef = { name: 'broker', version: '1.1.0' };
    const byHand = await TestRelease.create(world, { namespace, name: 'by-hand' }, { chart: { catalogRef } });
    await byHand.reaches('ChartUnavailable', 'does not offer chart version 1.1.0, only 2.0.0');

    await pin(a, null);
    await a.deployed(3);
    expect(await a.version()).toBe('2.0.0');

    await entry.edit({ template: { spec: { values: { host: '${instance.host}' } } } });
    await entry.reaches('InvalidTemplate', 'values.host has the unknown variable ${instance.host}');
    for (const [spec, message] of [
      [{ serviceAccountName: '${instance.name}' }, 'takes no variable'],
      [{ valuesFrom: [{ kind: 'Secret', name: '${instance.namespace}' }] }, 'valuesFrom[0].name'],
    ])
      await expect(entry.edit({ template: { spec } })).rejects.toThrow(message);
    await entry.edit({ template: { spec: { targetNamespace: 'kube-system', chart: { version: '0.9.0' } } } });
    expect((await entry.get()).spec.template.spec).not.toHaveProperty('targetNamespace');
    expect(world.operations()).toEqual(['install', 'upgrade', 'upgrade']);
  }));
