import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { threadId } from 'node:worker_threads';
import { build } from 'esbuild';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { ManualClock } from './clock';
import { WorkerLimit, Workers } from './workers';

const tasks = {
  echo: (value: unknown) => value,
  thread: () => process.getBuiltinModule('node:worker_threads').threadId,
  refuse: () => Promise.reject(new Error('refused')),
  loop: () => {
    for (;;);
  },
  eat: () => {
    for (const all = []; ;) all.push({ index: all.length });
  },
};
const dir = mkdtempSync(join(tmpdir(), 'belay-test-workers-'));
const outfile = join(dir, 'worker.mjs');
const never = new AbortController().signal;

beforeAll(async () => {
  const table = Object.entries(tasks).map(([name, task]) => `${name}: ${task.toString()}`);
  const contents = `import { serveTasks } from './workers'; serveTasks({ ${table.join()} });`;
  const stdin = { contents, resolveDir: import.meta.dirname };
  await build({ stdin, outfile, bundle: true, platform: 'node', format: 'esm' });
});
afterAll(() => rmSync(dir, { recursive: true }));

function start() {
  const clock = new ManualClock();
  onTestFinished(() => clock.advance(3_600_000));
  return { clock, workers: new Workers({ url: pathToFileURL(outfile), tasks, clock, heapMiB: 32, timeout: 5000 }) };
}

test('a task runs in another thread, which outlives an error and ends when it is idle', async () => {
  const { clock, workers } = start();
  const offload = workers.for('a', never);
  const first = await offload(tasks.thread);
  expect(first).not.toBe(threadId);
  expect(Buffer.isBuffer(await offload(tasks.echo, Buffer.from('a')))).toBe(true);
  await expect(offload(tasks.refuse)).rejects.toThrow('refused');
  expect(await offload(tasks.thread)).toBe(first);
  await clock.advance(20_000);
  expect(await offload(tasks.thread)).not.toBe(first);
});

test("one namespace's endless tasks hold no other up, and end at the timeout or on abort", async () => {
  const { clock, workers } = start();
  const abort = new AbortController();
  const [first, second] = [never, abort.signal].map((signal) =>
    workers
      .for(
        'a',
        signal,
      )(tasks.loop)
      .catch((error) => error),
  );
  expect(await workers.for('b', never)(tasks.echo, 1)).toBe(1);

  await clock.advance(5000);
  expect(await first).toEqual(new WorkerLimit('takes more than 5s'));
  await workers.for('b', never)(tasks.echo, 1);
  abort.abort(new Error('stopped'));
  expect(await second).toEqual(new Error('stopped'));
});

test('a task that eats memory fails alone', async () => {
  const offload = start().workers.for('a', never);
  await expect(offload(tasks.eat)).rejects.toThrow(new WorkerLimit('needs more than 32 MiB of memory'));
  expect(await offload(tasks.echo, 1)).toBe(1);
});
