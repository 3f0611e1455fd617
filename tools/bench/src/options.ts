import { Command, InvalidArgumentError, Option } from 'commander';

const PARTS = ['peers', 'throughput', 'fleet', 'latency', 'guard', 'waiting', 'growth'] as const;

export interface Options {
  only: readonly (typeof PARTS)[number][];
  releases: number;
  fleet: number;
  docs?: boolean;
}

/** Ends the process on wrong usage. */
export function readOptions(argv: string[]): Options {
  const command = new Command('npm run bench --')
    .description('Measures Belay beside helm and helmfile. Give it a machine that does nothing else.')
    .addOption(new Option('--only <parts...>', 'what to measure').choices(PARTS).default(PARTS, 'all'))
    .option('--releases <count>', 'releases that each contender installs and upgrades', count, 200)
    .option('--fleet <count>', 'releases in the large cluster', count, 2000)
    .addOption(new Option('--docs', 'write the results into docs/performance.md').conflicts(['releases', 'fleet']))
    .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
    .parse(argv);
  const options = command.opts<Options>();
  if (process.platform !== 'linux') command.error('error: the benchmark reads /proc, so it needs Linux');
  if (options.docs && options.only.length < PARTS.length && options.only.join() !== 'growth') {
    command.error('error: --docs goes with a whole run, or with --only growth, which has a table of its own');
  }
  if (options.only.includes('fleet') && options.fleet <= options.releases) {
    command.error('error: --fleet must be more than --releases');
  }
  return options;
}

function count(text: string): number {
  if (!/^[1-9]\d{0,4}$/.test(text)) throw new InvalidArgumentError('It must be a whole number from 1 to 99999.');
  return Number(text);
}
