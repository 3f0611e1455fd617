// What `npm run faults` has the test runner do. CI's share is in faults.test.ts.
import { messageOf } from '@belay/k8s';
import { test } from 'vitest';
import { SETTINGS } from './crew';
import { useFlux, useWorld } from './harness';
import { nameOfStorm, planSchema } from './plan';
import { commandFor, describeFailure, say, type Failure } from './report';
import { storm } from './storm/storm';
import { sweep } from './sweep/sweep';

const plan = planSchema.parse(JSON.parse(process.env.BELAY_FAULTS ?? '{}'));
const world = useWorld({ settings: SETTINGS });
const flux = useFlux(world, { start: false });
const NO_TIMEOUT = 0;

if (plan.storm) {
  const asked = plan.storm;
  part(nameOfStorm(asked), async () => {
    say(nameOfStorm(asked));
    const { counts, reach, failure } = await storm(world, asked);
    say(`Steps: ${list(counts)}.`);
    say(`Belay: ${list(reach)}.`);
    if (!failure && !reach['successful revisions']) throw new Error('Nothing was deployed, so nothing was tested.');
    say(failure ? describeFailure(failure) : 'The storm broke no guarantee.');
    return failure ? [failure] : [];
  });
}

if (plan.names.length > 0) {
  part(plan.names.join(' '), async () => {
    const { passed, neverFired, failures } = await sweep(world, flux, plan);
    for (const name of neverFired) say(`NEVER FIRED ${name}`);
    say(`The sweep: ${passed.length} passed, ${failures.length} failed, ${neverFired.length} never fired.`);
    if (passed.length + failures.length === 0) throw new Error('No fault fired, so nothing was tested.');
    return failures;
  });
}

/** If it breaks off, as when an app dies by itself, no single fault is to blame and the whole part is the replay. */
function part(whole: string, run: () => Promise<Failure[]>): void {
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
