import {
  addFinalizer,
  ConfigMaps,
  EventRecorder,
  Events,
  isAlreadyExists,
  Leases,
  metadataOnly,
  microTime,
  removeFinalizer,
  Secrets,
  silentLog,
  Unreachable,
  withMetadata,
} from '@belay/k8s';
import { beforeAll, beforeEach, describe, expect, test, vi } from 'vitest';
import { eventually, useWorld } from '../harness';
import { proxiedClient, serveWidgets, widgetsOf } from './widgets';

const world = useWorld();
const Widgets = widgetsOf('example.com');
const HOLD = 'example.com/hold';
let client, proxy, namespace, key;

beforeAll(() => serveWidgets(world, 'example.com'));
beforeEach(async () => {
  ({ client, proxy } = await proxiedClient(world));
  namespace = await world.namespace();
  key = { namespace, name: 'web' };
});

const create = (metadata = {}, spec = {}) =>
  world.client.create(Widgets, { metadata: { ...key, ...metadata }, spec: { size: 1, ...spec } });
const stored = () => world.get({ apiVersion: Widgets.apiVersion, kind: 'Widget', ...key });
const edit = async (change) => world.client.patch(Widgets, await world.client.get(Widgets, key), change);
const remake = async () => (await world.client.delete(Widgets, key), create());
const grow = (live) => ({ ...live, spec: { ...live.spec, size: live.spec.size + 1 } });
const ready = (live) => ({ ...live, status: { phase: 'Ready' } });
const traffic = () => proxy.requests().map(({ verb, status }) => `${verb} ${status}`);

describe('patch', () => {
  test('sends the difference and the version with no read, and leaves alone what the schema drops', async () => {
    const widget = await create({}, { colour: 'red' });
    expect(await client.patch(Widgets, widget, grow)).toMatchObject({
      outcome: 'written',
      object: { spec: { size: 2 } },
    });
    const { resourceVersion } = widget.metadata;
    expect(proxy.requests().map(({ body }) => body)).toEqual([{ metadata: { resourceVersion }, spec: { size: 2 } }]);
    expect((await stored()).spec).toEqual({ size: 2, colour: 'red' });
    expect((await stored()).metadata.managedFields.map(({ manager }) => manager)).toContain('belay-test');
  });

  test('makes no request for nothing, or for equal content', async () => {
    const object = await create();
    for (const change of [
      () => undefined,
      (live) => withMetadata(live, { labels: {}, finalizers: [] }),
      (live) => live,
    ]) {
      expect(await client.patch(Widgets, object, change)).toEqual({ outcome: 'unchanged', object });
      expect(await client.patchStatus(Widgets, object, change)).toEqual({ outcome: 'unchanged', object });
    }
    expect(traffic()).toEqual([]);
  });

  test("after a conflict asks again, so that the other writer's finalizer stays", async () => {
    const stale = await create();
    await edit((live) => addFinalizer(live, HOLD));
    await client.patch(Widgets, stale, (live) => addFinalizer(live, 'example.com/ours'));
    expect((await stored()).metadata.finalizers).toEqual([HOLD, 'example.com/ours']);
    expect(traffic()).toEqual(['patch 409', 'get 200', 'patch 200']);
  });

  test('is not tried again once the fence of its client has closed', async () => {
    const stale = await create();
    await edit(grow);
    const fenced = client.fencedBy(() => {
      if (proxy.count() > 0) throw new Error('the lock was lost');
    });
    await expect(fenced.patch(Widgets, stale, grow)).rejects.toThrow('the lock was lost');
    expect(traffic()).toEqual(['patch 409', 'get 200']);
  });

  test('loses no update among concurrent writers', async () => {
    const widget = await create();
    await Promise.all(Array.from({ length: 12 }, () => client.patch(Widgets, widget, grow)));
    expect((await stored()).spec.size).toBe(13);
  });

  test('takes a change that edits in place, and does not spoil the object given', async () => {
    const widget = await create();
    await client.patch(Widgets, widget, (live) => ((live.spec.size = 5), live));
    expect([widget.spec.size, (await stored()).spec.size]).toEqual([1, 5]);
  });

  test.each([
    ['patch', grow],
    ['patchStatus', ready],
  ])('%s never lands on a new object of the same name, nor on none', async (method, change) => {
    const old = await create();
    const { metadata } = await remake();
    expect(await client[method](Widgets, old, change)).toEqual({ outcome: 'gone' });
    expect((await stored()).metadata.resourceVersion).toBe(metadata.resourceVersion);
    await world.client.delete(Widgets, key);
    expect(await client[method](Widgets, old, change)).toEqual({ outcome: 'gone' });
  });

  test('patchStatus writes the status alone', async () => {
    await client.patchStatus(Widgets, await create(), (live) => addFinalizer(ready(grow(live)), HOLD));
    expect(await stored()).toMatchObject({ spec: { size: 1 }, status: { phase: 'Ready' } });
    expect(proxy.requests()[0].body).toEqual({
      metadata: { resourceVersion: expect.any(String) },
      status: { phase: 'Ready' },
    });
  });

  test('a kind with no status is an error, not an object that is gone', async () => {
    const object = await world.client.create(ConfigMaps, { metadata: key });
    await expect(client.patchStatus(ConfigMaps, object, ready)).rejects.toMatchObject({ status: 404 });
  });

  test.each(['', '0'])(
    'is never sent with the version %j, which would make it unconditional',
    async (resourceVersion) => {
      const widget = withMetadata(await create(), { resourceVersion });
      await expect(client.patch(Widgets, widget, grow)).rejects.toThrow('without its resourceVersion');
      expect(traffic()).toEqual([]);
    },
  );

  test('whose reply is lost is reported as unknown, and not applied twice', async () => {
    await create();
    const widget = await client.get(Widgets, key);
    proxy.loseReply({ verb: 'patch' });
    await expect(client.patch(Widgets, widget, grow)).rejects.toThrow(Unreachable);
    expect((await stored()).spec.size).toBe(2);
  });

  test('that met a closed socket is sent again', async () => {
    await create();
    const widget = await client.get(Widgets, key);
    const dropped = proxy.drop({ verb: 'patch' });
    expect(await client.patch(Widgets, widget, grow)).toMatchObject({ object: { spec: { size: 2 } } });
    expect(dropped.caught).toHaveLength(1);
  });

  test('that takes the last finalizer off ends the deletion', async () => {
    await create({ finalizers: [HOLD] });
    await world.client.delete(Widgets, key);
    expect(await edit((live) => removeFinalizer(live, HOLD))).toMatchObject({ outcome: 'written' });
    expect(await stored()).toBeUndefined();
  });

  test("labels a Secret through its metadata, with no sight of its data or of kubectl's copy of it", async () => {
    const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': 'hunter2' };
    await world.client.create(Secrets, { metadata: { ...key, annotations }, data: { a: btoa('hunter2') } });
    const bare = await client.get(metadataOnly(Secrets), key);
    const result = await client.patch(metadataOnly(Secrets), bare, (live) =>
      withMetadata(live, { labels: { a: 'b' }, annotations: undefined }),
    );
    expect(JSON.stringify([bare, result])).not.toContain('hunter2');
    expect(await world.client.get(Secrets, key)).toMatchObject({
      metadata: { labels: { a: 'b' }, annotations },
      data: { a: btoa('hunter2') },
    });
  });

  test('renews a Lease', async () => {
    const lease = await client.create(Leases, { metadata: key, spec: {} });
    const result = await client.patch(Leases, lease, (live) => ({ ...live, spec: { renewTime: microTime(1500) } }));
    expect(result.object.spec.renewTime).toBe('1970-01-01T00:00:01.500000Z');
  });
});

describe('replace', () => {
  const policy = { ownedPrefixes: ['mine/'], liveLabels: ['shard'] };
  const desired = (metadata = {}) => ({
    metadata: { ...key, labels: { 'mine/new': '1' }, ...metadata },
    spec: { size: 2 },
  });

  async function replaceAround(otherWrite) {
    const held = proxy.hold({ verb: 'update' });
    const replacing = client.replace(Widgets, desired(), policy);
    await held.arrived;
    await otherWrite();
    held.release();
    return replacing;
  }

  test('keeps what another writer adds between its read and its write, and does not bring back what it removes', async () => {
    await create({ finalizers: ['example.com/leaving'], labels: { leaving: '1', 'mine/old': '1' } }, { colour: 'red' });
    const result = await replaceAround(() =>
      edit((live) => ({
        ...withMetadata(live, { finalizers: [HOLD], labels: { added: '1', shard: '2', 'mine/old': '1' } }),
        spec: { ...live.spec, suspend: true },
      })),
    );
    const { metadata, spec } = await stored();
    expect(result.outcome).toBe('written');
    expect(metadata.finalizers).toEqual([HOLD]);
    expect(metadata.labels).toEqual({ added: '1', shard: '2', 'mine/new': '1' });
    expect(spec).toEqual({ size: 2, suspend: true });
    expect(traffic()).toEqual(['get 200', 'update 409', 'get 200', 'update 200']);
  });

  test('does not bring back a suspension that was lifted between its read and its write', async () => {
    await create({}, { suspend: true });
    await replaceAround(() => edit((live) => ({ ...live, spec: { size: 1 } })));
    expect((await stored()).spec).toEqual({ size: 2 });
  });

  test('writes nothing for equal content, whatever others have added', async () => {
    const widget = await create({ finalizers: [HOLD], labels: { 'mine/new': '1', other: '1' } }, { size: 2 });
    await world.client.patchStatus(Widgets, widget, ready);
    expect(await client.replace(Widgets, desired(), policy)).toMatchObject({ outcome: 'unchanged' });
    expect(traffic()).toEqual(['get 200']);
  });

  test('stops at a new object of the same name, and creates none', async () => {
    const { uid } = (await create()).metadata;
    expect(await replaceAround(remake)).toEqual({ outcome: 'gone' });
    expect(await client.replace(Widgets, desired({ uid }), policy)).toEqual({ outcome: 'gone' });
    expect((await stored()).spec).toEqual({ size: 1 });
    expect(await replaceAround(() => world.client.delete(Widgets, key))).toEqual({ outcome: 'gone' });
    expect(await stored()).toBeUndefined();
  });

  test('creates no object even of a kind that a PUT may create', async () => {
    await world.client.create(Leases, { metadata: key, spec: {} });
    const held = proxy.hold({ verb: 'update' });
    const replacing = client.replace(Leases, { metadata: key, spec: { holderIdentity: 'a' } });
    await held.arrived;
    await world.client.delete(Leases, key);
    held.release();
    expect(await replacing).toEqual({ outcome: 'gone' });
  });

  test('keeps a terminating object held, and sends the generation that it read', async () => {
    await create({ finalizers: [HOLD] });
    await world.client.delete(Widgets, key);
    const { generation } = (await stored()).metadata;
    await client.replace(Widgets, desired(), policy);
    expect(await stored()).toMatchObject({ metadata: { finalizers: [HOLD] }, spec: { size: 2 } });
    expect(proxy.requests({ verb: 'update' })).toMatchObject([{ body: { metadata: { generation } } }]);
  });
});

test('a second create is AlreadyExists', async () => {
  await create();
  await expect(create()).rejects.toSatisfy(isAlreadyExists);
});

test('delete tells deleted, gone and a failed precondition apart', async () => {
  const old = (await create()).metadata;
  const { uid, resourceVersion } = (await remake()).metadata;
  expect(await client.delete(Widgets, key, { uid: old.uid })).toBe('changed');
  expect(await client.delete(Widgets, key, { resourceVersion: old.resourceVersion })).toBe('changed');
  expect(await client.delete(metadataOnly(Widgets), key, { uid, resourceVersion })).toBe('deleted');
  expect(await client.delete(Widgets, key)).toBe('gone');
});

test("apply stores nothing in a dry run, and takes another manager's field only by force", async () => {
  await create();
  const object = { metadata: key, spec: { size: 2 } };
  await expect(client.apply(Widgets, object)).rejects.toMatchObject({ status: 409 });
  expect((await client.apply(Widgets, object, { force: true, dryRun: true })).spec.size).toBe(2);
  expect((await stored()).spec.size).toBe(1);
  await client.apply(Widgets, object, { force: true });
  expect((await stored()).spec.size).toBe(2);
});

test('a refused write names the field and not the value', async () => {
  const widget = await create();
  const configMap = await client.create(ConfigMaps, { metadata: key, data: { password: 'hunter2' } });
  const refusals = await Promise.allSettled([
    client.patch(Widgets, widget, (live) => withMetadata(live, { labels: { password: 'hunter2!' } })),
    // For this one the server quotes the whole patched object, with values that were never sent.
    client.patch(ConfigMaps, configMap, (live) => ({ ...live, immutable: 'yes' })),
    client.apply(ConfigMaps, { metadata: key, data: { password: ['hunter2'] } }),
  ]);
  const messages = refusals.map(({ reason }) => reason.message);
  expect(messages).toEqual(
    ['metadata.labels', 'immutable', '.data.password'].map((field) => expect.stringContaining(field)),
  );
  expect(messages.join()).not.toContain('hunter2');
});

describe('Events', () => {
  const start = (log = silentLog) => new EventRecorder(client, { component: 'test', instance: 'test-1', log });
  const about = (object, annotations?) => ({
    object,
    type: 'Warning',
    reason: 'Shaken',
    message: 'It shook',
    annotations,
  });

  test('show in kubectl describe, with repeats folded into one', async () => {
    const object = { apiVersion: Widgets.apiVersion, kind: 'Widget', ...(await create()).metadata };
    const recorder = start();
    for (let n = 1; n <= 50; n++) recorder.record(about(object, { n: String(n) }));
    await recorder.flush();
    expect(traffic()).toEqual(['create 201', 'patch 200']);
    expect(await client.list(Events, { namespace })).toMatchObject([
      { count: 50, metadata: { annotations: { n: '50' } } },
    ]);
    expect(await world.kubectl('describe', 'widget', 'web', '-n', namespace)).toMatch(
      /Warning +Shaken .*x50.* test +It shook/,
    );
  });

  test('are made anew when the earlier one has expired, for a cluster-scoped object too', async () => {
    const recorder = start();
    const record = async () => {
      recorder.record(about({ apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', name: 'a:B' }));
      await recorder.flush();
      return client.list(Events, { fieldSelector: 'involvedObject.name=a:B' });
    };
    await client.delete(Events, (await record())[0].metadata);
    expect(await record()).toMatchObject([{ count: 1 }]);
  });

  test('are dropped quietly in a namespace that is being deleted', async () => {
    await create({ finalizers: [HOLD] });
    await world.kubectl('delete', 'namespace', namespace, '--wait=false');
    const log = { ...silentLog, warn: vi.fn() };
    const recorder = start(log);
    await eventually(async () => {
      recorder.record({ ...about({ apiVersion: 'v1', kind: 'Pod', ...key }), message: String(proxy.count()) });
      await recorder.flush();
      return proxy.count({ status: 403 }) > 0;
    });
    expect(log.warn).not.toHaveBeenCalled();
    await edit((live) => removeFinalizer(live, HOLD));
  });
});
