import { expect, test, vi } from 'vitest';
import { Operations } from './operations';

test("a new owner whose operation is refused behind its predecessor's is told when that ends", async () => {
  const app = { stopping: new AbortController().signal, onDrain: () => {}, replicas: { self: 'me' } };
  const operations = new Operations(app, { onChange: () => {}, cached: () => undefined });
  const recordOf = (uid) => ({ metadata: { name: 'web' }, spec: { owner: { uid } } });
  const [first, secondGate] = [vi.fn(), vi.fn()];
  let endFirst;
  operations.start({ record: recordOf('first'), gate: () => new Promise((end) => (endFirst = end)), onEnd: first });
  const second = new Promise((onEnd) => operations.start({ record: recordOf('second'), gate: secondGate, onEnd }));
  expect(operations.isRunningFor('web', 'second')).toBe(false);

  endFirst();
  await second;
  expect([first.mock.calls.length, secondGate.mock.calls.length]).toEqual([1, 0]);
});
