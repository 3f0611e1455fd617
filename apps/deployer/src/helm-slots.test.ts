import { expect, test } from 'vitest';
import { HelmSlots } from './helm-slots';

const MiB = 2 ** 20;
const never = new AbortController().signal;
const STARVED = { ok: false, message: '', cause: { type: 'RenderLimit' }, mayNeedMemory: true } as const;

test.each([
  [8, 1024, 8],
  [32, 1024, 8],
  [2, 1024, 2],
  [8, 300, 2],
])('a concurrency of %i with %i MiB makes %i slots', (concurrency, mebibytes, size) => {
  expect(new HelmSlots({ concurrency, renderMemory: mebibytes * MiB }).size).toBe(size);
});

test('runs that their share is too small for get half of the memory, once and one at a time, within the whole', async () => {
  const slots = new HelmSlots({ concurrency: 8, renderMemory: 1024 * MiB });
  const seen: number[][] = [];
  const running: number[] = [];
  const run = async (memory: number) => {
    seen.push([...running, memory / MiB]);
    running.push(memory / MiB);
    await new Promise(setImmediate);
    running.splice(running.indexOf(memory / MiB), 1);
    return STARVED;
  };
  const all = [...'abcabcabcabcdefg'].map(async (namespace) => {
    const free = await slots.acquire(namespace, never);
    return slots.run(namespace, never, free, run).finally(free);
  });

  expect(await Promise.all(all)).toEqual(all.map(() => STARVED));
  expect(seen.map((sizes) => sizes.at(-1)).sort()).toEqual([...all.map(() => 128), ...all.map(() => 512)]);
  for (const sizes of seen) {
    expect(sizes.reduce((sum, size) => sum + size)).toBeLessThanOrEqual(1024);
    expect(sizes.filter((size) => size === 512).length).toBeLessThan(2);
  }
  expect(slots.inUse).toBe(0);
});
