import { randomInt } from 'node:crypto';
import { Command, InvalidArgumentError } from 'commander';
import * as z from 'zod';
import { SCENARIO_NAMES } from './exhaustive/fault';

const RANDOM_RUN_SIZE = 300;

/** What `npm run faults` was asked for. It reaches the test runner's worker as JSON, in BELAY_FAULTS. */
export const planSchema = z.object({
  /** The faults of the exhaustive run: whole names, or prefixes of names. */
  names: z.array(z.string()),
  random: z.object({ seed: z.number(), size: z.number() }).optional(),
});

export type FaultPlan = z.infer<typeof planSchema>;

const EXAMPLES = `
A fault is named SCENARIO/KIND/APP/VERB/RESOURCE/OCCURRENCE or SCENARIO/freeze/APP/WATCH.
The scenarios are ${SCENARIO_NAMES.join(', ')}.

Examples:
  npm run faults                                  every fault, and a random fault run
  npm run faults -- upgrade delete/lose-reply     the faults whose names begin so
  npm run faults -- upgrade/crash-after/deployer/patch/secrets/2
  npm run faults -- storm --seed 7`;

/** Throws a CommanderError after it has printed the help or a usage error. */
export function readPlan(args: readonly string[], command = new Command()): FaultPlan {
  command
    .name('npm run faults --')
    .description('Runs Belay under faults on a real control plane, and checks its guarantees.')
    .argument('[name...]', '`storm` for a random fault run, the name of a fault, or its first parts')
    .option('--seed <number>', 'the seed of the random fault run (default: a new one)', wholeNumber(0))
    .option(
      '--size <number>',
      'how many creates, edits and deletes the random fault run makes',
      wholeNumber(1),
      RANDOM_RUN_SIZE,
    )
    .addHelpText('after', EXAMPLES)
    .exitOverride()
    .parse(args, { from: 'user' });

  const asked =
    command.args.length > 0 ? command.args.map((name) => name.replace(/\/$/, '')) : ['storm', ...SCENARIO_NAMES];
  const names = asked.filter((name) => name !== 'storm');
  const unknown = names.find((name) => !SCENARIO_NAMES.some((scenario) => scenario === name.split('/')[0]));
  if (unknown !== undefined)
    command.error(`error: "${unknown}" is not storm, and begins with none of ${SCENARIO_NAMES.join(', ')}`);
  const { seed = randomInt(1_000_000), size } = command.opts<{ seed?: number; size: number }>();
  return { names, random: asked.includes('storm') ? { seed, size } : undefined };
}

/** Returns the arguments that replay this random fault run. */
export function nameOfRandomRun({ seed, size }: { seed: number; size: number }): string {
  return `storm --seed ${seed} --size ${size}`;
}

function wholeNumber(least: number): (text: string) => number {
  return (text) => {
    if (/^\d{1,9}$/.test(text) && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number, ${least} or more.`);
  };
}
