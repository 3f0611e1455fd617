// `npm run faults` runs this file. CI runs the smaller faults.test.ts.
import { messageOf } from '@belay/k8s';
import { test } from 'vitest';
import { SETTINGS } from './pods';
import { useFlux, useWorld } from './harness';
import { nameOfRandomRun, planSchema } from './plan';
import { commandFor, describeFailure, print, type FailedRun } from './report';
import { runRandomFaults } from './random/run';
import { runExhaustiveFaults } from './exhaustive/run';

const plan = planSchema.parse(JSON.parse(process.env.BELAY_FAULTS ?? '{}'));
const world = useWorld({ settings: SETTINGS });
const flux = useFlux(world, { start: false });
const NO_TIMEOUT = 0;

if (plan.random) {
  const asked = plan.random;
  part(nameOfRandomRun(asked), async () => {
    print(nameOfRandomRun(asked));
    const { counts, activity, failure } = await runRandomFaults(world, asked);
    print(`Steps: ${list(counts)}.`);
    print(`Belay: ${list(activity)}.`);
    if (!failure && !activity['successful revisions']) throw new Error('Nothing was deployed, so nothing was tested.');
    print(failure ? describeFailure(failure) : 'The random fault run broke no guarantee.');
    return failure ? [failure] : [];
  });
}

if (plan.names.length > 0) {
  part(plan.names.join(' '), async () => {
    const { passed, failures } = await runExhaustiveFaults(world, flux, plan);
    print(`The exhaustive run: ${passed.length} passed, ${failures.length} failed.`);
    return failures;
  });
}

/**
 * Registers one part of the plan as a test. If the part throws, as when an app exits by itself, no single fault is to
 * blame, so the error gives the command for the whole part.
 */
function part(whole: string, run: () => Promise<FailedRun[]>): void {
  const toReplay = (replays: string[]): string =>
    ['To replay what failed:', ...replays.map((replay) => `  ${commandFor(replay)}`)].join('\n');
  const judge = async (): Promise<void> => {
    const failures = await run().catch((cause: unknown) => {
      throw new Error(`${messageOf(cause)}\n${toReplay([whole])}`, { cause });
    });
    if (failures.length > 0) throw new Error(toReplay(failures.map(({ replay }) => replay)));
  };
  test(whole, judge, NO_TIMEOUT);
}

function list(counts: Record<string, number>): string {
  return Object.entries(counts)
    .map(([what, count]) => `${what} ${count}`)
    .join(', ');
}
