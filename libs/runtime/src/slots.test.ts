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
  expect([slots.running, slots.waiting, entered]).toEqual([1, waiters.length, []]);
  free();
  await Promise.all(all);
  expect([slots.running, slots.waiting]).toEqual([0, 0]);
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
  expect(slots.running).toBe(0);
  await expect(slots.acquire('b', abort.signal)).rejects.toThrow('stop');
});

test('freeing a slot twice frees one', async () => {
  const slots = new Slots(2);
  const free = await slots.acquire('a', never);
  await slots.acquire('a', never);
  free();
  free();
  expect(slots.running).toBe(1);
});
