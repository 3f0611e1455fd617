import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { coalesced } from './coalesced';

function reader() {
  const reads = [];
  return { reads, read: coalesced(() => new Promise((resolve, reject) => reads.push({ resolve, reject }))) };
}

test('callers that come during a read do not get its answer, and share the next', async () => {
  const { reads, read } = reader();
  const early = read();
  await nextTurn();
  const late = [read(), read()];
  await nextTurn();
  expect(reads).toHaveLength(1);

  reads[0].resolve('old');
  await nextTurn();
  reads[1].resolve('new');
  expect(await Promise.all([early, ...late])).toEqual(['old', 'new', 'new']);
  expect(reads).toHaveLength(2);
});

test('a read that fails fails only its own callers', async () => {
  const { reads, read } = reader();
  const early = read();
  await nextTurn();
  const late = read();
  reads[0].reject(new Error('down'));
  await expect(early).rejects.toThrow('down');
  await nextTurn();
  reads[1].resolve('up');
  expect(await late).toBe('up');
});
