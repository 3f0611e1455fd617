import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { REAL_FLUX } from './harness';

/** The parts of a whole run. */
const PARTS = ['helm', 'flux', 'throughput', 'scale', 'latency', 'chart', 'memory', 'guard', 'waiting'] as const;
/** Each of these is run by itself, and has a table of its own in the docs. */
export const SECTIONS = ['growth', 'sets'] as const;
type Part = (typeof PARTS)[number] | (typeof SECTIONS)[number];

export interface Options {
  only: readonly Part[];
  releases: number;
  scale: number;
  chart?: string;
  value: string;
  docs?: boolean;
}

/** Ends the process on wrong usage. */
export function readOptions(argv: string[]): Options {
  const command = new Command('npm run bench --')
    .description(
      'Measures Belay beside helm and Flux. Give it a machine that does nothing else. ' +
        "BELAY_TEST_FLUX names the folder with Flux's programs.",
    )
    .addOption(
      new Option('--only <parts...>', 'what to measure')
        .choices([...PARTS, ...SECTIONS])
        .default(PARTS, 'all but growth and sets'),
    )
    .option('--releases <count>', 'releases that each contender installs, upgrades and deletes', count, 200)
    .option('--scale <count>', 'releases in the large cluster', count, 2000)
    .option('--chart <folder>', 'a large chart, such as kube-prometheus-stack', chartFolder)
    .option(
      '--value <path>',
      'the number in its values that each upgrade changes',
      'prometheus.prometheusSpec.replicas',
    )
    .addOption(
      new Option('--docs', 'write the results into docs/development/performance.md').conflicts(['releases', 'scale']),
    )
    .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
    .parse(argv);
  const options = command.opts<Options>();
  const { only, docs } = options;
  if (process.platform !== 'linux') command.error('error: the benchmark reads /proc, so it needs Linux');
  const chosen = PARTS.filter((part) => only.includes(part));
  if (docs && chosen.length > 0 && chosen.length < PARTS.length) {
    command.error('error: --docs goes with a whole run, or with --only growth or sets, which have tables of their own');
  }
  if (only.includes('scale') && options.scale <= options.releases) {
    command.error('error: --scale must be more than --releases');
  }
  if (
    REAL_FLUX &&
    !['helm-controller', 'source-controller', 'crds'].every((name) => existsSync(join(REAL_FLUX ?? '', name)))
  ) {
    command.error(`error: BELAY_TEST_FLUX names ${REAL_FLUX}, which lacks helm-controller, source-controller or crds/`);
  }

  const flux = REAL_FLUX ? undefined : 'BELAY_TEST_FLUX';
  const lacking: Partial<Record<Part, string>> = { flux, memory: flux, chart: options.chart ? undefined : '--chart' };
  for (const part of only.filter((each) => lacking[each])) {
    const message = `the part "${part}" needs ${lacking[part]}`;
    if (docs || only !== PARTS) command.error(`error: ${message}`);
    console.error(`Left out: ${message}.`);
  }
  return { ...options, only: only.filter((part) => !lacking[part]) };
}

function count(text: string): number {
  if (!/^[1-9]\d{0,4}$/.test(text)) throw new InvalidArgumentError('It must be a whole number from 1 to 99999.');
  return Number(text);
}

function chartFolder(path: string): string {
  if (!existsSync(join(path, 'Chart.yaml'))) throw new InvalidArgumentError('It has no Chart.yaml.');
  return resolve(path);
}
