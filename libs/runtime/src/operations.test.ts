import { silentLog } from '@belay/k8s';
import { expect, test, vi } from 'vitest';
import { Operations } from './operations';

test("a new owner whose operation is refused behind its predecessor's is told when that ends", async () => {
  const stopping = new AbortController();
  const app = { stopping: stopping.signal, onDrain: () => {}, replicas: { self: 'me' } };
  const operations = new Operations(app, { onChange: () => {}, cached: () => undefined });
  const acquire = vi.fn(() => new Promise((_, reject) => stopping.signal.addEventListener('abort', reject)));
  const start = (uid, onEnd) => {
    const record = { metadata: { name: 'web' }, spec: { owner: { uid } } };
    operations.start({ record, slots: { acquire }, log: silentLog, onEnd });
  };
  const first = vi.fn();
  start('first', first);
  const second = new Promise((onEnd) => start('second', onEnd));
  expect(operations.isRunningFor('web', 'second')).toBe(false);

  stopping.abort();
  await second;
  expect([first.mock.calls.length, acquire.mock.calls.length]).toEqual([1, 1]);
});
