import { expect, test } from 'vitest';
import { tryUntilFired } from './tries';

test('a fault is tried again in slow motion, and is returned if it never fires', async () => {
  const rounds: unknown[] = [];
  const open = await tryUntilFired(['quick', 'slow', 'failing', 'never'] as any, async (faults: any, isSlow) => {
    rounds.push([isSlow, ...faults]);
    return faults.map((fault) => ({
      fault,
      hasFired: fault === 'quick' || (fault === 'slow' && isSlow),
      failure: fault === 'failing' ? {} : undefined,
    }));
  });

  expect(rounds).toEqual([
    [false, 'quick', 'slow', 'failing', 'never'],
    [true, 'slow', 'never'],
    [true, 'never'],
  ]);
  expect(open.map(({ fault }) => fault)).toEqual(['never']);
});
