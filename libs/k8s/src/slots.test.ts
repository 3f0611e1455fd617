import { expect, test } from 'vitest';
import { Slots } from './slots';

const never = new AbortController().signal;

async function order(waiters: string[]) {
  const slots = new Slots(1);
  const free = await slots.acquire('first', never);
  const entered: string[] = [];
  const all = waiters.map(async (name) => {
    const leave = await slots.acquire(name.slice(0, 1), never);
    entered.push(name);
    leave();
  });
  expect([slots.inUse, slots.waiting, entered]).toEqual([1, waiters.length, []]);
  free();
  await Promise.all(all);
  expect([slots.inUse, slots.waiting]).toEqual([0, 0]);
  return entered;
}

test('the waiters of one namespace enter in order of arrival', async () => {
  expect(await order(['a1', 'a2', 'a3'])).toEqual(['a1', 'a2', 'a3']);
});

test('namespaces take turns, however long the backlog of one is', async () => {
  expect(await order(['a1', 'a2', 'a3', 'a4', 'b1', 'c1', 'b2'])).toEqual(['a1', 'b1', 'c1', 'a2', 'b2', 'a3', 'a4']);
});

test('an abort leaves the queue at once', async () => {
  const slots = new Slots(1);
  const free = await slots.acquire('a', never);
  const abort = new AbortController();
  const queued = slots.acquire('b', abort.signal);
  abort.abort(new Error('stop'));
  await expect(queued).rejects.toThrow('stop');
  expect(slots.waiting).toBe(0);
  free();
  expect(slots.inUse).toBe(0);
  await expect(slots.acquire('b', abort.signal)).rejects.toThrow('stop');
});

test('freeing a slot twice frees one', async () => {
  const slots = new Slots(2);
  const free = await slots.acquire('a', never);
  await slots.acquire('b', never);
  free();
  free();
  expect(slots.inUse).toBe(1);
});

function crowd(slots: Slots) {
  const entered: string[] = [];
  const frees = new Map<string, () => void>();
  const settled = () => new Promise(setImmediate);
  return {
    entered,
    async ask(name: string, count = 1, signal = never) {
      slots.acquire(name.slice(0, 1), signal, count).then(
        (free) => entered.push(name) && frees.set(name, free),
        () => undefined,
      );
      await settled();
    },
    async free(name: string) {
      frees.get(name)?.();
      await settled();
    },
  };
}

test('namespaces that never give their slots back leave room for a newcomer', async () => {
  const { ask, entered } = crowd(new Slots(8));
  for (const namespace of 'abc') for (let index = 1; index <= 9; index++) await ask(`${namespace}${index}`);
  await ask('d1');
  expect(entered).toEqual(['a1', 'a2', 'a3', 'a4', 'b1', 'b2', 'c1', 'd1']);
});

test('a large request is not kept out by small ones, and holds none up once it is aborted', async () => {
  const { ask, free, entered } = crowd(new Slots(4));
  const abort = new AbortController();
  await ask('a', 2);
  await ask('b', 3);
  await ask('c', 1);
  expect(entered).toEqual(['a']);
  await free('a');
  expect(entered).toEqual(['a', 'b', 'c']);

  await free('c');
  await ask('d', 2, abort.signal);
  await ask('e', 1);
  expect(entered).not.toContain('e');
  abort.abort();
  await free('nobody');
  expect(entered.at(-1)).toBe('e');
});

test('work that fails frees its slots, and more than there are is refused', async () => {
  const slots = new Slots(4);
  await expect(slots.use('a', never, 4, () => Promise.reject(new Error('failed')))).rejects.toThrow('failed');
  expect(slots.inUse).toBe(0);
  await expect(slots.acquire('a', never, 5)).rejects.toThrow('there are only 4');
});

test("work that has begun goes before its namespace's backlog, and before no other's", async () => {
  const slots = new Slots(1);
  const free = await slots.acquire('first', never);
  const entered: string[] = [];
  const all = ['b1', 'a1', 'a2'].map(async (name) => {
    const leave = await slots.acquire(name.slice(0, 1), never, 1, { hasBegun: name === 'a2' });
    entered.push(name);
    leave();
  });
  free();
  await Promise.all(all);
  expect(entered).toEqual(['b1', 'a2', 'a1']);
});
