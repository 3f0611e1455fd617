import { setImmediate } from 'node:timers/promises';
import { ManualClock } from '@belay/k8s';
import { expect, test } from 'vitest';
import type { Download } from './budget';
import { FairCache } from './fair-cache';
import { SharedFetches } from './shared-fetches';

const MiB = 1024 * 1024;

function setUp() {
  const clock = new ManualClock();
  const fetches = new SharedFetches(clock);
  const holding = new Map<string, Download>();
  /** Takes room for `bytes`, and stalls until it is ended. */
  const stall = (namespace: string, key: string, bytes = 0, host = key) => {
    const leaving = new AbortController();
    const fetch = async (download: Download) => {
      await download.reserve(bytes);
      holding.set(key, download);
      await download.sleep(Infinity).finally(() => holding.delete(key));
    };
    const result = fetches.run({ key, what: key, host }, { namespace, signal: leaving.signal }, fetch, () => {});
    return { leave: () => leaving.abort(), error: result.catch((error) => error) };
  };
  const stallMany = (count: number, namespace: string, bytes?: number, host?: string) =>
    Array.from({ length: count }, (_, index) => stall(namespace, `${namespace}-${index}`, bytes, host));
  const held = async () => setImmediate().then(() => [...holding.keys()]);
  return { clock, stall, stallMany, held };
}

test("a namespace's stalled downloads leave room of every size for another's", async () => {
  const { stall, stallMany, held } = setUp();
  stallMany(75, 'hog', 31 * MiB);
  expect(await held()).toEqual(['hog-0']);
  for (const size of [0, 5, 31]) stall('shop', `${size}`, size * MiB);
  expect((await held()).sort()).toEqual(['0', '31', '5', 'hog-0']);
});

test("a dead host leaves room for its namespace's other sources", async () => {
  const { stall, stallMany, held } = setUp();
  stallMany(75, 'shop', 0, 'dead');
  expect(await held()).toHaveLength(8);
  stall('shop', 'alive');
  expect(await held()).toContain('alive');
});

test("a fetch that is queued behind one namespace's backlog starts when another needs it too", async () => {
  const { stall, stallMany, held } = setUp();
  stallMany(20, 'hog');
  stall('hog', 'public');
  expect(await held()).not.toContain('public');
  stall('shop', 'public');
  expect(await held()).toContain('public');
});

test('a fetch ends with its last caller, frees its place, and leaves no failure behind', async () => {
  const { stall, held } = setUp();
  const [first, second] = [stall('a', 'shared', 31 * MiB), stall('b', 'shared', 31 * MiB)];
  await held();
  stall('a', 'next', 31 * MiB);
  first.leave();
  expect(await held()).toEqual(['shared']);
  second.leave();
  expect(await held()).toEqual(['next']);
  stall('b', 'shared');
  expect(await held()).toEqual(['next', 'shared']);
});

test('a download that gets no room fails, and names the budget', async () => {
  const { clock, stallMany } = setUp();
  const [, second] = stallMany(2, 'hog', 31 * MiB);
  await clock.advance(60_000);
  expect(await second.error).toMatchObject({
    permanent: false,
    message: expect.stringContaining("this namespace's share of Belay's downloads of up to 34 MiB is in use"),
  });
});

test('the event loop turns between any two parses', async () => {
  const { budget } = new SharedFetches(new ManualClock());
  const order: string[] = [];
  const parse = () => {
    order.push('parse');
    void setImmediate().then(() => order.push('other work'));
  };
  await Promise.all(['a', 'b', 'b'].map((namespace) => budget.inTurn(namespace, new AbortController().signal, parse)));
  expect(order).toEqual(['parse', 'other work', 'parse', 'other work', 'parse']);
});

test('a cache makes room from the namespace that has most, oldest first', () => {
  const cache = new FairCache<number>(100);
  cache.set('small', 0, 10, 'shop');
  for (const key of ['a', 'b', 'c']) cache.set(key, 0, 30, 'hog');
  cache.get('a');
  cache.set('d', 0, 30, 'hog');
  expect(['small', 'a', 'b', 'c', 'd'].filter((key) => cache.get(key) === 0)).toEqual(['small', 'a', 'c', 'd']);
});
