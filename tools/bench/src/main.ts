import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, tmpdir, totalmem } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { messageOf } from '@belay/k8s';
import { ensurePrograms } from '@belay/programs';
import { execa } from 'execa';
import { Belay } from './belay';
import { using, type Contender } from './contender';
import { drawRates } from './drawing';
import { startFlux } from './flux';
import { startBareHelm } from './helm';
import { measureGrowth } from './measures/growth';
import { measureGuard } from './measures/guard';
import { measureLargeChart } from './measures/large-chart';
import { measureLatency } from './measures/latency';
import { measureMemory } from './measures/memory';
import { measureScale } from './measures/scale';
import { measureSets } from './measures/sets';
import { measureThroughput, throughputFigures } from './measures/throughput';
import { measureWaiting } from './measures/waiting';
import { readOptions, SECTIONS, type Options } from './options';
import { report, withReport, type Results } from './report';

const DOCS = fileURLToPath(new URL('../../../docs/development', import.meta.url));

async function measure(options: Options, dir: string, { throughputs, figures, growth, sets }: Results): Promise<void> {
  const { only, releases, scale, chart, value } = options;
  const withBelay = <T>(name: string, work: (belay: Belay) => Promise<T>): Promise<T> =>
    using(Belay.start(join(dir, name)), work);
  const begin = (part: Options['only'][number]): boolean => {
    if (only.includes(part)) console.error(`Measuring: ${part}`);
    return only.includes(part);
  };
  const measurePeer = async (start: Promise<Contender>): Promise<void> =>
    void throughputs.push(await using(start, (peer) => measureThroughput(peer, releases)));

  if (begin('helm')) await measurePeer(startBareHelm(join(dir, 'helm')));
  for (const setup of begin('flux') ? (['shipped', 'tuned'] as const) : [])
    await measurePeer(startFlux(join(dir, `flux-${setup}`), setup));
  if (only.includes('throughput') || only.includes('scale')) {
    await withBelay('many', async (belay) => {
      if (begin('throughput')) {
        const throughput = await measureThroughput(belay, releases);
        figures.push(...throughputFigures(throughput, throughputs));
        throughputs.push(throughput);
      }
      if (begin('scale')) figures.push(...(await measureScale(belay, releases, scale)));
    });
  }
  if (begin('latency')) figures.push(...(await withBelay('single', measureLatency)));
  if (chart && begin('chart')) figures.push(...(await measureLargeChart(join(dir, 'chart'), chart, value)));
  if (begin('memory')) figures.push(...(await measureMemory(join(dir, 'memory'), Math.ceil(releases / 2))));
  if (begin('guard')) figures.push(...(await withBelay('guard', measureGuard)));
  if (begin('waiting')) figures.push(...(await withBelay('waiting', measureWaiting)));
  if (begin('sets')) sets.push(...(await measureSets(join(dir, 'sets'))));
  if (begin('growth')) growth.push(...(await withBelay('growth', measureGrowth)));
}

async function describeMachine(): Promise<string> {
  const programs = await ensurePrograms(['helm4', 'kube-apiserver']);
  const version = async (program: string, ...args: string[]): Promise<string | undefined> =>
    /\d+\.\d+\.\d+/.exec((await execa(program, args, { extendEnv: false })).stdout)?.[0];
  return (
    `Measured on ${availableParallelism()} cores (${cpus()[0]?.model}) and ${Math.round(totalmem() / 2 ** 30)} GiB, ` +
    `with Node ${process.versions.node}, Helm ${await version(programs.helm4, 'version', '--short')} ` +
    `and Kubernetes ${await version(programs['kube-apiserver'], '--version')}.`
  );
}

const options = readOptions(process.argv);
const dir = mkdtempSync(join(tmpdir(), 'belay-bench-'));
const results: Results = { machine: await describeMachine(), throughputs: [], figures: [], growth: [], sets: [] };
const print = (): void =>
  console.log(report({ ...results, figures: [...results.figures, ...results.growth, ...results.sets] }));
const removeDir = (): void => rmSync(dir, { recursive: true, force: true, maxRetries: 10 });
// The sandbox's programs end with this process.
process.on('SIGINT', () => {
  print();
  removeDir();
  process.exit(130);
});
try {
  // What was measured before a failure is still worth the minutes that it took.
  await measure(options, dir, results).finally(print);
  if (options.docs) {
    const page = join(DOCS, 'performance.md');
    for (const section of SECTIONS.filter((each) => options.only.includes(each))) {
      const table = report({ machine: results.machine, throughputs: [], figures: results[section] });
      writeFileSync(page, withReport(readFileSync(page, 'utf8'), table, section));
    }
    if (results.throughputs.length > 0) {
      writeFileSync(page, withReport(readFileSync(page, 'utf8'), report(results)));
      writeFileSync(join(DOCS, 'performance.svg'), drawRates(results.throughputs));
    }
  }
  removeDir();
} catch (error) {
  console.error(`The benchmark failed: ${messageOf(error)}\nThe logs are in ${dir}`);
  process.exitCode = 1;
}
process.exit();
