import { expect, onTestFinished, test, vi } from 'vitest';
import { ConfigMaps, type ConfigMap } from '../kinds';
import { silentLog } from '../log';
import { scriptedServer, stored } from '../scripted-server.fixture';
import { Cache, type CacheOptions } from './cache';
import { RECONNECT } from './watcher';

const line = (type: string, object: object) => `${JSON.stringify({ type, object })}\n`;
const page = (resourceVersion: string, ...items: object[]) => ({ metadata: { resourceVersion }, items });
const eventually = (check: () => void) => vi.waitFor(check, { timeout: 30_000, interval: 2 });

async function start(options: CacheOptions<ConfigMap> = {}) {
  const script = await scriptedServer();
  const log = { ...silentLog, warn: vi.fn(), error: vi.fn() };
  const cache = new Cache(script.client, ConfigMaps, { clock: script.clock, log, ...options });
  const changes: string[] = [];
  cache.onChange(({ type, object }) => changes.push(`${type} ${object.metadata.uid}`));
  const stop = new AbortController();
  const running = cache.run(stop.signal);
  onTestFinished(() => (stop.abort(), running));
  /** Answers the list, and returns the watch that follows. */
  const list = async (version: string, ...items: object[]) => {
    const exchange = await script.next();
    expect(exchange.query).toEqual({ limit: '500' });
    exchange.reply(200, page(version, ...items));
    const watch = await script.next();
    expect(watch.query).toMatchObject({ watch: 'true', resourceVersion: version });
    return watch.response;
  };
  return { ...script, cache, changes, log, list, skipBackoff: () => script.skipWait(RECONNECT.max) };
}

test('a watch that ends resumes from its last bookmark, with no second list', async () => {
  const { list, next, clock, changes } = await start();
  const watch = await list('5', stored('a', '1'));
  await clock.advance(60_000);
  watch.end(line('BOOKMARK', { metadata: { resourceVersion: '9' } }));
  (await next()).reply(200, page('12'));
  expect((await next()).query).toMatchObject({ watch: 'true', resourceVersion: '9' });
  expect(changes).toEqual(['added a']);
});

test('a cache has caught up once its watch has delivered the write, before or after the reply', async () => {
  const { list, changes, cache } = await start();
  const watch = await list('5', stored('a', '1'));
  const late = cache.catchUp(async () => (cache.advance(ConfigMaps, '1', stored('a', '7')), stored('a', '7')), 1000);
  watch.write(line('ADDED', stored('b', '6')) + line('MODIFIED', stored('a', '7')));
  expect([await late, cache.all().length]).toEqual([true, 2]);

  const early = cache.catchUp(async () => {
    watch.write(line('ADDED', stored('c', '8')));
    await eventually(() => expect(changes).toContain('added c'));
    return stored('c', '8');
  }, 1000);
  expect(await early).toBe(true);
});

test('a cache has not caught up if nothing was written, or if its watch has delivered only earlier writes', async () => {
  const { list, changes, cache, clock } = await start();
  const watch = await list('5', stored('a', '1'));
  expect(await cache.catchUp(async () => undefined, 1000)).toBe(false);

  const behind = cache.catchUp(async () => (cache.advance(ConfigMaps, '1', stored('a', '8')), stored('a', '8')), 1000);
  watch.write(line('MODIFIED', stored('a', '6')) + line('ADDED', stored('b', '7')));
  await eventually(() => expect(changes).toContain('added b'));
  await clock.advance(1000);
  expect(await behind).toBe(false);
});

test("a write of one's own is taken ahead of the watch, which then has nothing to add", async () => {
  const { list, changes, cache } = await start();
  const watch = await list('5', stored('a', '1'));
  cache.advance(ConfigMaps, '1', stored('a', '6'));
  expect(cache.all()).toMatchObject([{ metadata: { resourceVersion: '6' } }]);
  watch.write(line('MODIFIED', stored('a', '6')) + line('ADDED', stored('b', '7')));
  await eventually(() => expect(changes).toEqual(['added a', 'updated a', 'added b']));
});

test.each([
  ['over a version that the cache has yet to see', ConfigMaps, '6', stored('a', '7')],
  ['of an object that it does not hold', ConfigMaps, '1', stored('b', '7')],
  ['of another kind', { ...ConfigMaps }, '1', stored('a', '7')],
  ['that ended a deletion, and so has no new version', ConfigMaps, '1', { ...stored('a', '1'), data: { a: 'b' } }],
])('a write %s is left to the watch', async (_, kind, replaced, object) => {
  const { list, changes, cache } = await start();
  await list('5', stored('a', '1'));
  cache.advance(kind, replaced, object);
  expect(changes).toEqual(['added a']);
});

test('a server that is behind the cache, as after a restore, is listed again', async () => {
  const { list, next, clock, changes, cache } = await start();
  const watch = await list('100', stored('a', '100'), { ...stored('b', '20'), data: { from: 'before' } });
  await clock.advance(60_000);
  watch.end();
  (await next()).reply(200, page('99'));
  await list('99', { ...stored('b', '20'), data: { from: 'after' } });
  expect(changes.slice(2)).toEqual(['deleted a', 'updated b']);
  expect(cache.all()).toMatchObject([{ data: { from: 'after' } }]);
});

test('after a 410 the new list arrives as its differences, once all of it is in the cache and its indexes', async () => {
  const { list, changes, cache, skipBackoff } = await start();
  const watch = await list('5', ...['same', 'edited', 'removed', 'remade'].map((name) => stored(name, '1')));
  const byVersion = cache.index(({ metadata }) => [metadata.resourceVersion]);
  const seen = new Set<string>();
  cache.onChange(() => seen.add(`${byVersion('1').length} old, ${byVersion('7').length} new`));
  watch.end(line('ERROR', { kind: 'Status', code: 410, reason: 'Expired', message: 'too old' }));
  await skipBackoff();
  await list('9', stored('same', '1'), stored('edited', '7'), stored('remade', '7', 'remade2'), stored('new', '7'));
  expect(changes.slice(4)).toEqual([
    'updated edited',
    'deleted removed',
    'deleted remade',
    'added remade2',
    'added new',
  ]);
  expect([...seen]).toEqual(['1 old, 3 new']);
});

test('failures back off up to a limit, and a watch that lasted starts the count afresh', async () => {
  const { list, next, skipBackoff, clock, cache } = await start();
  for (const longest of [800, 1600, 3200, 6400, 12_800, 25_600, 30_000, 30_000]) {
    (await next()).reply(500);
    expect(await skipBackoff()).toSatisfy((wait: number) => wait >= longest / 2 && wait <= longest);
  }
  expect(cache.isSynced).toBe(false);
  const watch = await list('5');
  await clock.advance(60_000);
  watch.destroy();
  expect(await skipBackoff()).toBeLessThanOrEqual(800);
});

test('a server that ends every watch at once is not called in a loop', async () => {
  const { list, next, skipBackoff } = await start();
  let watch = await list('5');
  for (const shortest of [400, 800, 1600]) {
    watch.end();
    expect(await skipBackoff()).toBeGreaterThanOrEqual(shortest);
    (await next()).reply(200, page('5'));
    watch = (await next()).response;
  }
});

test('a kind that is not optional is not synced by a 404', async () => {
  const { next, skipBackoff, cache } = await start();
  (await next()).reply(404);
  await skipBackoff();
  expect(cache.isSynced).toBe(false);
});

test('an event that is split inside a character is read whole', async () => {
  const { list, cache } = await start();
  const watch = await list('5');
  const bytes = Buffer.from(line('ADDED', stored('a', '6')) + line('ADDED', { ...stored('b', '7'), data: { a: '€' } }));
  const middle = bytes.indexOf('€') + 1;
  watch.write(bytes.subarray(0, middle));
  await eventually(() => expect(cache.all()).toHaveLength(1));
  watch.write(bytes.subarray(middle));
  await eventually(() => expect(cache.cached({ namespace: 'shop', name: 'b' })?.data).toEqual({ a: '€' }));
});

test('a listener or index that throws stops neither the other listeners nor the cache', async () => {
  const { list, cache, log } = await start();
  const fail = () => {
    throw new Error('broken');
  };
  const [listener, unsubscribed] = [vi.fn(), vi.fn()];
  cache.index(fail);
  cache.onChange(fail);
  cache.onChange(listener);
  cache.onChange(unsubscribed)();
  (await list('5', stored('a', '1'))).write(line('ADDED', stored('b', '6')));
  await eventually(() => expect(listener).toHaveBeenCalledTimes(2));
  expect(unsubscribed).not.toHaveBeenCalled();
  expect(log.error).toHaveBeenCalledWith({ kind: 'ConfigMap', key: 'shop/a', error: 'broken' }, 'A listener failed');
});

test('an unreadable object is skipped, and one that turns unreadable seems deleted only once it is', async () => {
  const { list, changes, log } = await start();
  const unreadable = (name: string, version: string) => ({ ...stored(name, version), data: 'hunter2' });
  const watch = await list('5', unreadable('bad', '1'), stored('a', '1'));
  watch.write(
    line('MODIFIED', unreadable('a', '6')) + line('ADDED', stored('b', '7')) + line('DELETED', unreadable('a', '8')),
  );
  await eventually(() => expect(changes).toEqual(['added a', 'added b', 'deleted a']));
  expect(JSON.stringify(log.warn.mock.calls)).toMatch(/ConfigMap shop\/bad cannot be read: data/);
  expect(JSON.stringify(log.warn.mock.calls)).not.toContain('hunter2');
});

test('what trim drops is not held', async () => {
  const { list, cache } = await start({ trim: ({ metadata }) => ({ metadata }) });
  await list('5', { ...stored('a', '1'), data: { a: 'big' } });
  expect(cache.all()).toEqual([stored('a', '1')]);
});
