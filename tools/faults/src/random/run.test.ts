// CI runs this sample of `npm run faults -- storm`. BELAY_TEST_SEED draws another.
import { expect, test } from 'vitest';
import { useWorld } from '../harness';
import { SETTINGS } from '../pods';
import { describeFailure } from '../report';
import { runRandomFaults } from './run';

const seed = Number(process.env.BELAY_TEST_SEED ?? 1);
const world = useWorld({ settings: SETTINGS });

test('a short random fault run breaks no guarantee', { timeout: 600_000 }, async () => {
  const { activity, failure } = await runRandomFaults(world, { seed, size: 20 });

  expect(failure && describeFailure(failure)).toBeUndefined();
  expect(activity['successful revisions']).toBeGreaterThan(0);
  expect(activity['messages delivered']).toBeGreaterThan(0);
});
