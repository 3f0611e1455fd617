import { expect, test, vi } from 'vitest';
import { Slots } from './slots';

const never = new AbortController().signal;

function occupy(slots: Slots) {
  let free!: () => void;
  const done = slots.use(never, () => new Promise<void>((resolve) => (free = resolve)));
  return { free, done };
}

test('work beyond the limit waits, and runs in order of arrival', async () => {
  const slots = new Slots(1);
  const order: string[] = [];
  const { free, done } = occupy(slots);
  const queued = ['a', 'b'].map((name) => slots.use(never, async () => order.push(name)));
  expect([slots.running, slots.waiting, order]).toEqual([1, 2, []]);

  free();
  await done;
  await Promise.all([...queued, slots.use(never, async () => order.push('late'))]);
  expect([slots.running, slots.waiting, order]).toEqual([0, 0, ['a', 'b', 'late']]);
});

test('an abort leaves the queue at once, and its work never runs', async () => {
  const slots = new Slots(1);
  const { free, done } = occupy(slots);
  const [abort, work] = [new AbortController(), vi.fn()];
  const queued = slots.use(abort.signal, work);
  abort.abort(new Error('stop'));
  await expect(queued).rejects.toThrow('stop');
  expect(slots.waiting).toBe(0);

  free();
  await done;
  await expect(slots.use(abort.signal, work)).rejects.toThrow('stop');
  expect([slots.running, work.mock.calls]).toEqual([0, []]);
});

test('work that throws gives its slot back', async () => {
  const slots = new Slots(1);
  await expect(slots.use(never, () => Promise.reject(new Error('no')))).rejects.toThrow('no');
  expect(slots.running).toBe(0);
});
