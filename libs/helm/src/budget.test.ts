import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { MemoryBudget } from './budget';

test('huge work runs alone and holds up no other, and small work never waits', async () => {
  const budget = new MemoryBudget(40);
  const started = [];
  const start = (name, mebibytes) =>
    void budget.use(name, undefined, mebibytes * 2 ** 20, () => new Promise(() => started.push(name)));
  for (const [name, mebibytes] of Object.entries({ huge: 200, next: 33, large: 30, medium: 10, late: 2, small: 1 }))
    start(name, mebibytes);
  await setImmediate();
  expect(started.sort()).toEqual(['huge', 'large', 'medium', 'small']);
});
