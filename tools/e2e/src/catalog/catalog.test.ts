import { CATALOG_FINALIZER, INSTANCE_ANNOTATION, INSTANCE_LABEL, Releases, UNINSTALL_FINALIZER } from '@belay/api';
import { CustomResourceDefinitions, Events } from '@belay/k8s';
import { beforeAll, describe, expect, test } from 'vitest';
import { eventually, testChart, TestRelease, untilRefused, useWorld } from '../harness';
import { testCatalogAlone } from './alone';
import { chartWith, GROUP, TestEntry } from './fixtures';

const world = useWorld({ settings: { BELAY_RECHECK: '500ms' } });

let repository, catalog, proxy, plain, namespace, cache;

// The permissions on a new kind may reach the authorizer just after the catalog's first list of it.
const excuseFirstList = () => world.expectRefusal({ user: 'belay-catalog', group: GROUP, verb: 'list' });

function offer(kind, spec = {}, name = kind.toLowerCase()) {
  excuseFirstList();
  return new TestEntry(world, name, { kind, chart: plain, releasePrefix: `${kind.toLowerCase()}-`, ...spec });
}

const flagged = (instance) =>
  eventually(async () => (await instance.release())?.metadata.labels[INSTANCE_LABEL.missing] === 'true');

const uidOfNamespace = async () =>
  (await world.get({ apiVersion: 'v1', kind: 'Namespace', name: namespace })).metadata.uid;

describe('alone', () => testCatalogAlone(world));

describe('with every app', () => {
  // These last for the rest of the file.
  beforeAll(async () => {
    repository = await world.startRepository();
    proxy = await world.startProxy('catalog');
    [catalog] = await Promise.all([
      world.startApp('catalog', { proxy }),
      world.startApps({ also: ['metadata-guard'] }),
    ]);
    plain = repository.publish(await testChart());
    namespace = await world.namespace({ tenant: true });
  });

  test('a new kind goes through create, an update under a forced 409, label removal and delete', async () => {
    const schema = { properties: { size: { type: 'integer', minimum: 1, description: 'Gigabytes of storage.' } } };
    const chart = await chartWith(schema, { name: 'db', defaults: { size: 1, debug: true } });
    const entry = await offer('Database', {
      chart: await world.chartInConfigMap(chart, 'belay-system'),
      labels: { tier: 'data', 'sharding.fluxcd.io/key': 'a' },
      overrideValues: { tls: { enabled: true }, debug: null },
    }).served();
    await eventually(async () => expect(await world.kubectl('explain', 'databases.spec.size')).toContain('Gigabytes'));
    await expect(entry.admit({ size: 0 })).rejects.toThrow(/spec.size.* greater than or equal to 1/);
    await expect(entry.admit({}, 'n'.repeat(45))).rejects.toThrow('at most 44 characters');
    const tenant = world.client.as(`system:serviceaccount:${namespace}:default`);
    await eventually(() => tenant.can({ verb: 'create', group: GROUP, resource: 'databases', namespace }));
    expect(
      await tenant.can({ verb: 'patch', group: GROUP, resource: 'databases', subresource: 'status', namespace }),
    ).toBe(false);

    const install = proxy.hold({ verb: 'patch', resource: 'releases' });
    const metadata = { labels: { team: 'a', stage: 'dev' }, annotations: { 'belay.dev/skip-guard': 'true' } };
    const orders = await entry.create(namespace, 'orders', { size: 2, tls: false, debug: true }, metadata);
    await install.arrived;
    expect(await orders.isProtected()).toBe(false);
    install.release();
    await orders.deployed();
    expect(await orders.workload()).toEqual({ size: 2, tls: { enabled: true } });
    expect((await orders.find()).status).toMatchObject({
      release: 'database-orders',
      revision: 1,
      chartVersion: '1.0.0',
    });
    const created = await orders.release();
    expect(created.spec.chart).toEqual({
      catalogRef: { name: 'database', revision: (await entry.find()).status.rollout.revision },
    });
    expect(created.metadata.ownerReferences).toBeUndefined();
    expect(created.metadata.annotations).not.toHaveProperty(['belay.dev/skip-guard']);

    const put = proxy.hold({ verb: 'update', resource: 'releases' });
    await orders.patch({ metadata: { labels: { stage: null } }, spec: { size: 3 } });
    const held = await put.arrived;
    const ownerReferences = [{ apiVersion: 'v1', kind: 'Namespace', name: namespace, uid: await uidOfNamespace() }];
    const finalizers = [UNINSTALL_FINALIZER, 'example.com/backup'];
    await orders.onRelease.patch({
      metadata: {
        finalizers,
        ownerReferences,
        labels: { cost: '7', 'sharding.fluxcd.io/key': 'b' },
        annotations: { note: 'x' },
      },
      spec: { suspend: true },
    });
    put.release();
    await orders.reaches('Suspended');
    expect(held.status).toBe(409);
    const updated = await orders.release();
    expect(updated).toMatchObject({
      metadata: { finalizers, ownerReferences, annotations: { note: 'x' } },
      spec: { suspend: true, values: { size: 3 } },
    });
    const link = { [INSTANCE_LABEL.group]: GROUP, [INSTANCE_LABEL.kind]: 'Database', [INSTANCE_LABEL.name]: 'orders' };
    const kept = { ...link, 'catalog.belay.dev/team': 'a', cost: '7', 'sharding.fluxcd.io/key': 'b' };
    expect(updated.metadata.labels).toEqual({ ...kept, tier: 'data' });

    await orders.onRelease.patch({ metadata: { finalizers: [UNINSTALL_FINALIZER] }, spec: { suspend: null } });
    await entry.patch({ spec: { labels: null } });
    await orders.deployed(2);
    await eventually(async () => expect((await orders.release()).metadata.labels).toEqual(kept));
    await orders.patch({ metadata: { finalizers: null } });
    await eventually(() => orders.isProtected());
    expect(await world.belay('why', 'database-orders', '-n', namespace)).toMatchObject({
      stdout: expect.stringContaining(`made for Database.${GROUP} orders`),
    });

    await world.kubectl('delete', 'configmap', 'db-chart', '-n', 'belay-system');
    await entry.reaches('ChartUnavailable', 'ConfigMap belay-system/db-chart does not exist');
    await orders.delete();
    await orders.gone();
    expect([await orders.release(), await orders.workload()]).toEqual([undefined, undefined]);
    expect(world.operations()).toEqual(['install', 'upgrade', 'uninstall']);
  });
});

describe('an entry', () => {
  let one, two, byHand;

  test('upgrades every instance once when its chart and its overrides change together', async () => {
    cache = await offer('Cache', { overrideValues: { old: 1 } }).served();
    [one, two] = [await cache.create(namespace, 'one', { own: 1 }), await cache.create(namespace, 'two')];
    const spec = { chart: { catalogRef: { name: 'cache' } }, valuesYaml: 'old: 9\nnew: 9' };
    byHand = await TestRelease.create(world, { namespace, name: 'by-hand' }, spec);
    await Promise.all([one.deployed(), two.deployed(), byHand.deployed(1)]);
    expect((await byHand.workload()).values).toEqual({ old: 1, new: 9 });

    // The deployer hears of it first.
    const news = proxy.holdEvents({ resource: 'catalogentries' });
    const looks = proxy.hold({ verb: 'get', resource: 'catalogentries' }, { times: Infinity });
    const chart = repository.publish(await testChart({ version: '1.1.0' }));
    await cache.patch({ spec: { chart, overrideValues: { old: null, new: 2 } } });
    await byHand.deployed(2);
    expect(world.operations({ operation: 'upgrade' })).toHaveLength(1);
    news.release();
    looks.release();

    await Promise.all([one.deployed(2), two.deployed(2)]);
    expect([await one.workload(), await two.workload()]).toEqual([{ own: 1, new: 2 }, { new: 2 }]);
    expect((await one.find()).status).toMatchObject({ chartVersion: '1.1.0' });
    expect(world.operations({ operation: 'upgrade' })).toHaveLength(3);
  });

  test('can be deleted, and its instances are served on, across a restart and with two replicas', async () => {
    await cache.delete();
    await one.reaches('Deployed', 'CatalogEntry cache does not exist');
    await two.reaches('Deployed', 'CatalogEntry cache does not exist');
    await byHand.reaches('Deployed', 'CatalogEntry cache does not exist');

    await catalog.stop();
    proxy.forget();
    const replicas = await Promise.all([1, 2].map(() => world.startApp('catalog', { proxy })));
    const passes = async (replica) => /queue="instances"[^\n]*result="done"[^\n]* [1-9]/.test(await replica.metrics());
    await eventually(() => proxy.count({ verb: 'watch', resource: 'caches' }) === 2);
    await eventually(async () => (await Promise.all(replicas.map(passes))).includes(true));
    expect(proxy.requests({ namespace })).toEqual([]);
    expect(proxy.requests({ write: true, where: ({ resource }) => resource !== 'leases' })).toEqual([]);

    await one.patch({ spec: { own: 2 } });
    await one.reaches('EntryMissing');
    await Promise.all([two.delete(), byHand.delete()]);
    await Promise.all([two.gone(), byHand.gone()]);
    expect([await one.workload(), await two.workload()]).toEqual([{ own: 1, new: 2 }, undefined]);

    // Made again for another kind, it must not turn the old kind's instances into something else.
    const other = await offer('Queue', {}, 'cache').served();
    await eventually(async () => !JSON.stringify((await one.release()).status).includes('does not exist'));
    await other.delete();
    await offer('Cache', { releasePrefix: 'c-' }).apply();
    await cache.reaches('KindConflict', 'the releasePrefix "cache-"');
    expect(world.operations({ operation: 'upgrade' })).toEqual([]);
    await cache.delete();
    await cache.served();
    await one.deployed(3);
    expect(await one.workload()).toEqual({ own: 2, old: 1 });
    await Promise.all(replicas.map((replica) => replica.stop()));
  });
});

/** Stop what a test starts: one that is killed with its test keeps its share of the keys until its Lease expires. */
async function restartCatalog() {
  await catalog.stop();
  proxy.forget();
  catalog = await world.startApp('catalog', { proxy });
}

describe('after a restart', () => {
  beforeAll(restartCatalog);

  test('it takes over no CRD and no Release that it did not make', async () => {
    const second = await offer('Cache', {}, 'second').apply();
    await second.reaches('KindConflict', 'was made for CatalogEntry cache');
    const names = { kind: 'Widget', plural: 'widgets' };
    const versions = [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }];
    const foreign = {
      metadata: { name: `widgets.${GROUP}` },
      spec: { group: GROUP, scope: 'Namespaced', names, versions },
    };
    await world.client.create(CustomResourceDefinitions, foreign);
    const widget = await offer('Widget').apply();
    await widget.reaches('KindConflict', 'the catalog did not make it');
    await Promise.all([second.delete(), widget.delete()]);

    const twin = await offer('Twin', { releasePrefix: 'cache-' }).served();
    const clash = await twin.create(namespace, 'one');
    await clash.reaches('ReleaseConflict', `belongs to Cache.${GROUP} one`);
    const labels = { [INSTANCE_LABEL.group]: GROUP, [INSTANCE_LABEL.kind]: 'Cache', [INSTANCE_LABEL.name]: 'mine' };
    const mine = await TestRelease.create(
      world,
      { namespace, name: 'cache-mine', labels },
      { chart: plain, suspend: true },
    );
    const late = await cache.create(namespace, 'mine');
    await late.reaches('ReleaseConflict', 'was not made by the catalog');
    await clash.delete();
    expect(await clash.find()).toBeUndefined();
    expect(world.writes({ user: 'belay-catalog', resource: 'releases' })).toEqual([]);
    expect(world.writes({ user: 'belay-catalog', resource: 'customresourcedefinitions' })).toHaveLength(1);

    // It has started afresh, with the entry there, and has not asked about the instance that was at rest.
    expect(proxy.count({ resource: 'caches', name: 'one' })).toBe(0);

    await mine.delete();
    await late.deployed();
  });

  test('a schema that tightens drops no stored value, and leaves the instance deletable', async () => {
    const entry = await offer('Bucket').served();
    const old = await (await entry.create(namespace, 'old', { retired: 'kept' })).deployed();
    const schema = { required: ['region'], properties: { region: { type: 'string' } }, additionalProperties: false };
    await entry.patch({ spec: { chart: repository.publish(await chartWith(schema, { version: '2.0.0' })) } });
    await untilRefused(() => entry.admit({}), /spec\.region: Required value/);
    await expect(entry.admit(undefined)).rejects.toThrow('spec is required, with region');
    await old.reaches('UpgradeFailed');
    expect(await old.find()).toMatchObject({ spec: { retired: 'kept' } });
    await expect(old.patch({ metadata: { finalizers: null } })).rejects.toThrow('Required value');

    await entry.patch({
      spec: { chart: repository.publish(await chartWith('{"type": "objekt"}', { version: '2.0.1' })) },
    });
    await entry.reaches('InvalidSchema', 'Chart app 2.0.1: values.schema.json, at #, has a bad type');
    await old.delete();
    await old.gone();
    expect(await old.workload()).toBeUndefined();
  });

  test('deleting the generated CRD uninstalls nothing, though the cache has not heard of it', async () => {
    const entry = await offer('Topic').served();
    const topic = await (await entry.create(namespace, 'news')).deployed();
    // A 404 is also what an API server says of a kind that it does not serve just now.
    const unserved = proxy.fail({ verb: 'get', resource: 'topics' }, { status: 404 });
    await topic.patch({ metadata: { labels: { seen: 'yes' } } });
    await unserved.arrived;
    await eventually(async () => 'catalog.belay.dev/seen' in (await topic.release()).metadata.labels);
    const unprotected = await entry.create(await world.namespace(), 'unprotected');
    await unprotected.reaches('AccessDenied');
    await entry.delete();

    const deaf = proxy.holdEvents({ resource: 'customresourcedefinitions' });
    await world.kubectl('delete', 'crd', entry.crd);
    await Promise.all([flagged(topic), flagged(unprotected)]);
    world.expectRefusal({ user: 'belay-catalog', resource: 'topics' });
    deaf.release();
    const tenant = world.client.as(`system:serviceaccount:${namespace}:default`);
    await eventually(async () => !(await tenant.can({ verb: 'create', group: GROUP, resource: 'topics', namespace })));
    expect(world.writes({ user: 'belay-catalog', verb: 'delete', resource: 'releases' })).toEqual([]);
    expect(await topic.workload()).toEqual({});
    await unprotected.onRelease.delete();
  });

  test('an instance that stored nothing goes at once with the catalog down, and its Release follows', async () => {
    const closed = await world.namespace();
    const [deleted, restored] = [await cache.create(closed, 'deleted'), await cache.create(closed, 'restored')];
    await Promise.all([deleted.reaches('AccessDenied'), restored.reaches('AccessDenied')]);
    await catalog.stop();
    await Promise.all([deleted.delete(), restored.delete()]);
    expect(await deleted.find()).toBeUndefined();
    // A restore brings a Release back under a new UID, perhaps before its instance.
    const { metadata, spec } = await restored.release();
    await restored.onRelease.delete();
    const { name, labels, annotations } = metadata;
    const { uid } = (
      await world.client.create(Releases, { metadata: { namespace: closed, name, labels, annotations }, spec })
    ).metadata;

    await restartCatalog();
    await deleted.onRelease.gone();
    await flagged(restored);
    await eventually(async () =>
      (await world.client.list(Events, { namespace: closed })).some(({ reason }) => reason === 'InstanceMissing'),
    );
    await (await cache.create(closed, 'restored')).reaches('AccessDenied');
    const rebound = (await restored.release()).metadata;
    expect([rebound.uid, rebound.labels[INSTANCE_LABEL.missing]]).toEqual([uid, undefined]);
    await catalog.stop();
  });
});

test('without the CatalogEntry CRD releases stay Ready, and other Releases are deployed', async () => {
  await restartCatalog();
  const stays = await (await cache.create(namespace, 'stays')).deployed();
  await world.kubectl('delete', 'crd', 'catalogentries.belay.dev');
  await stays.reaches('Deployed', 'CatalogEntry cache does not exist');
  await (await TestRelease.create(world, { namespace, name: 'plain' }, { chart: plain })).deployed(1);
  expect(world.operations({ operation: 'uninstall' })).toEqual([]);
  expect((await stays.release()).metadata.annotations).toHaveProperty([INSTANCE_ANNOTATION.bond]);
  expect((await stays.find()).metadata.finalizers).toEqual([CATALOG_FINALIZER]);
});
