// What `npm run faults` has the test runner do. CI's share is in faults.test.ts.
import { test } from 'vitest';
import { SETTINGS } from './crew';
import { useFlux, useWorld } from './harness';
import { planSchema } from './plan';
import { describeFailure, say, type Failure } from './report';
import { storm } from './storm/storm';
import { sweep } from './sweep/sweep';

const plan = planSchema.parse(JSON.parse(process.env.BELAY_FAULTS ?? '{}'));
const world = useWorld({ settings: SETTINGS });
const flux = useFlux(world, { start: false });
const NO_TIMEOUT = 0;

if (plan.storm) {
  const { seed, size } = plan.storm;
  const run = async (): Promise<void> => {
    say(`storm --seed ${seed} --size ${size}`);
    const { counts, reach, failure } = await storm(world, { seed, size });
    say(`Steps: ${list(counts)}.`);
    say(`Belay: ${list(reach)}.`);
    say(failure ? describeFailure(failure) : 'The storm broke no guarantee.');
    failOn(failure ? [failure] : []);
  };
  test('storm', run, NO_TIMEOUT);
}

if (plan.names.length > 0) {
  const run = async (): Promise<void> => {
    const { passed, neverFired, failures } = await sweep(world, flux, plan);
    for (const name of neverFired) say(`NEVER FIRED ${name}`);
    say(`The sweep: ${passed.length} passed, ${failures.length} failed, ${neverFired.length} never fired.`);
    failOn(failures);
    if (passed.length === 0) throw new Error('No fault fired, so nothing was tested.');
  };
  test('sweep', run, NO_TIMEOUT);
}

function failOn(failures: readonly Failure[]): void {
  const commands = failures.map(({ replay }) => `  npm run faults -- ${replay}`);
  if (commands.length > 0) throw new Error(['To replay what failed:', ...commands].join('\n'));
}

function list(counts: Record<string, number>): string {
  return Object.entries(counts)
    .map(([what, count]) => `${what} ${count}`)
    .join(', ');
}
