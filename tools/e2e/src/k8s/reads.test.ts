import {
  Cache,
  Client,
  ConfigMaps,
  CustomResourceDefinitions,
  ManualClock,
  metadataOnly,
  Namespaces,
  Secrets,
  silentLog,
  withMetadata,
} from '@belay/k8s';
import { beforeAll, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import * as z from 'zod';
import { eventually, useWorld } from '../harness';
import { proxiedClient, serveWidgets, widgetsOf } from './widgets';

const world = useWorld();
const Widgets = widgetsOf('example.com');
const LONGEST_BACKOFF = 30_000;
let client, proxy, namespace;

beforeAll(() => serveWidgets(world, 'example.com'));
beforeEach(async () => {
  ({ client, proxy } = await proxiedClient(world));
  namespace = await world.namespace();
});

const create = (name, labels?) => world.client.create(ConfigMaps, { metadata: { namespace, name, labels } });
const remove = (name) => world.client.delete(ConfigMaps, { namespace, name });
const label = (object, labels) => world.client.patch(ConfigMaps, object, (live) => withMetadata(live, { labels }));
const watching = (count = 1) => eventually(() => proxy.count({ verb: 'watch', status: 200 }) >= count);
const fullLists = () => proxy.count({ verb: 'list', path: /limit=500/, status: 200 });

async function start(kind = ConfigMaps, options = {}) {
  const clock = new ManualClock();
  const cache = new Cache(client, kind, { namespace, clock, ...options });
  const changes: string[] = [];
  cache.onChange(({ type, object }) => changes.push(`${type} ${object.metadata.name}`));
  const stop = new AbortController();
  const running = cache.run(stop.signal);
  onTestFinished(() => (stop.abort(), running));
  await cache.synced;
  /** Skips back-offs, but never reaches the deadline of a watch, until the check passes. */
  const retryingUntil = (check) =>
    eventually(async () => {
      const [wait = Infinity] = clock.pending;
      if (wait <= LONGEST_BACKOFF) await clock.advance(wait);
      return check();
    });
  return { cache, changes, clock, retryingUntil };
}

test('a cache follows additions, edits and deletions, and its indexes are current when listeners run', async () => {
  const first = await create('first', { team: 'a' });
  const { cache, changes } = await start();
  const byTeam = cache.index(({ metadata }) => Object.values(metadata.labels ?? {}));
  const teams: number[][] = [];
  cache.onChange(() => teams.push([byTeam('a').length, byTeam('b').length]));
  expect(cache.cached(first.metadata)).toEqual(first);

  await create('second', { team: 'a' });
  await label(first, { team: 'b' });
  await remove('second');
  await eventually(() => expect(changes).toEqual(['added first', 'added second', 'updated first', 'deleted second']));
  expect(teams).toEqual([
    [2, 0],
    [1, 1],
    [0, 1],
  ]);
});

test('an object that stops matching the labels leaves the cache', async () => {
  const chosen = await create('chosen', { team: 'a' });
  await create('other', { team: 'b' });
  const { changes } = await start(ConfigMaps, { labels: { team: 'a' } });
  await label(chosen, {});
  await eventually(() => expect(changes).toEqual(['added chosen', 'deleted chosen']));
});

test('a list and a cache read every page', async () => {
  await Promise.all(Array.from({ length: 501 }, (_, n) => create(`number-${n}`)));
  expect(await client.list(ConfigMaps, { namespace })).toHaveLength(501);
  expect((await start()).cache.all()).toHaveLength(501);
  expect(proxy.count({ path: /continue=/ })).toBe(2);
});

test('the server sends no content for a metadata-only kind, in a get, a list or a watch', async () => {
  const secret = (name) =>
    world.client.create(Secrets, { metadata: { namespace, name }, data: { a: btoa('hunter2') } });
  const asSent = { ...metadataOnly(Secrets), schema: z.any() };
  await secret('listed');
  const { cache } = await start(asSent);
  await secret('watched');
  await eventually(() => cache.all().length === 2);
  const seen = [...cache.all(), await client.get(asSent, { namespace, name: 'listed' })];
  expect(seen.map(({ data }) => data)).toEqual([undefined, undefined, undefined]);
});

test('managedFields are held only for a kind whose schema asks for them', async () => {
  await create('web', { team: 'a' });
  const [typed, whole] = [await start(), await start(await client.discover('v1', 'ConfigMap'))];
  expect(typed.cache.all()[0].metadata).not.toHaveProperty('managedFields');
  expect(whole.cache.all()[0].metadata).toHaveProperty('managedFields');
});

test('a broken watch resumes where it was, with no second list', async () => {
  const { changes, retryingUntil } = await start();
  await watching();
  expect(proxy.cutWatches()).toBe(1);
  await create('passing');
  await remove('passing');
  await retryingUntil(() => expect(changes).toEqual(['added passing', 'deleted passing']));
  expect(fullLists()).toBe(1);
});

test('a connection that died silently is replaced at the deadline', async () => {
  const { changes, clock, retryingUntil } = await start();
  await watching();
  const [dead] = proxy.requests({ verb: 'watch' });
  const held = proxy.holdEvents((request) => request === dead);
  await create('missed');
  await held.arrived;
  expect(changes).toEqual([]);
  await clock.advance(clock.pending[0]);
  await retryingUntil(() => expect(changes).toEqual(['added missed']));
});

test('a version that the restarted server no longer has leads to a new list, where a new UID is a deletion and an addition', async () => {
  await Promise.all([create('kept'), create('remade')]);
  const held = proxy.hold({ verb: 'watch' });
  const { changes, retryingUntil } = await start();
  await held.arrived;
  await remove('remade');
  await create('remade');
  await world.plane.stopApiServer();
  await world.plane.startApiServer();
  await eventually(() => world.client.request({ method: 'GET', path: '/api/v1/configmaps?resourceVersion=0' }));
  held.release();
  await retryingUntil(() => expect(changes.slice(2)).toEqual(['deleted remade', 'added remade']));
  expect(held.caught[0].status).toBe(200);
});

test('a cache keeps its objects through an outage, and lists again after it', async () => {
  await create('before');
  const { cache, changes, retryingUntil } = await start();
  await watching();
  const outage = proxy.fail({}, { status: 503, times: Infinity });
  proxy.cutWatches();
  await retryingUntil(() => outage.caught.length >= 3);
  expect(cache.all()).toHaveLength(1);
  await create('during');
  outage.release();
  await retryingUntil(() => expect(changes).toEqual(['added before', 'added during']));
  expect(fullLists()).toBe(2);
});

test('an optional kind is synced and empty without its CRD, and follows it as it comes and goes', async () => {
  const kind = widgetsOf('optional.example.com');
  const { cache, changes, retryingUntil } = await start(kind, { optional: true });
  expect([cache.isSynced, cache.isServed, cache.all()]).toEqual([true, false, []]);
  for (const name of ['first', 'second']) {
    await serveWidgets(world, 'optional.example.com');
    await world.client.create(kind, { metadata: { namespace, name }, spec: {} });
    await retryingUntil(() => cache.isServed && cache.all().length === 1);
    await world.client.delete(CustomResourceDefinitions, { name: 'widgets.optional.example.com' });
    await retryingUntil(() => !cache.isServed);
  }
  expect(changes).toEqual(['added first', 'deleted first', 'added second', 'deleted second']);
});

test('an object that its schema refuses is logged and left out of a list, and is an error to get', async () => {
  await world.client.create(Widgets, { metadata: { namespace, name: 'good' }, spec: {} });
  await world.apply({
    apiVersion: Widgets.apiVersion,
    kind: 'Widget',
    metadata: { namespace, name: 'bad' },
    spec: { size: 'x' },
  });
  const log = { ...silentLog, warn: vi.fn() };
  const listed = await new Client(client.connection, { fieldManager: 'test', log }).list(Widgets, { namespace });
  expect(listed).toMatchObject([{ metadata: { name: 'good' } }]);
  expect(log.warn).toHaveBeenCalledOnce();
  await expect(client.get(Widgets, { namespace, name: 'bad' })).rejects.toThrow(
    `Widget ${namespace}/bad cannot be read: spec.size`,
  );
});

test('a cluster-scoped object is found whatever namespace its key has', async () => {
  const key = { namespace: 'ignored', name: namespace };
  expect((await start(Namespaces)).cache.cached(key)).toEqual(await client.get(Namespaces, key));
  expect(await client.get(Namespaces, key)).toMatchObject({ metadata: { name: namespace } });
});

test('discovery caches a hit, asks again after a miss, and follows a kind to another version', async () => {
  const group = 'moving.example.com';
  expect(await client.discover(`${group}/v1`, 'Widget')).toBeUndefined();
  expect(await client.discoverAnyVersion(group, 'Widget')).toBeUndefined();
  await serveWidgets(world, group);
  await eventually(async () =>
    expect(await client.discover(`${group}/v1`, 'Widget')).toMatchObject({ plural: 'widgets', namespaced: true }),
  );
  proxy.forget();
  await client.as('somebody').discover(`${group}/v1`, 'Widget');
  expect(proxy.count()).toBe(0);

  await serveWidgets(world, group, 'v2');
  await eventually(async () =>
    expect((await client.discoverAnyVersion(group, 'Widget')).apiVersion).toBe(`${group}/v2`),
  );
  expect(await client.discoverAnyVersion('', 'Namespace')).toMatchObject({ apiVersion: 'v1', namespaced: false });
});
