import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, tmpdir, totalmem } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { messageOf } from '@belay/k8s';
import { ensurePrograms } from '@belay/programs';
import { execa } from 'execa';
import { Belay } from './belay';
import { drawRates } from './drawing';
import { measureGrowth } from './measures/growth';
import { measureScale } from './measures/scale';
import { measureGuard } from './measures/guard';
import { measureLatency } from './measures/latency';
import { PEERS, measureBelay, measurePeer, throughputFigures } from './measures/throughput';
import { measureWaiting } from './measures/waiting';
import { readOptions, type Options } from './options';
import { report, withReport, type Results } from './report';

const DOCS = fileURLToPath(new URL('../../../docs', import.meta.url));

async function measure({ only, releases, fleet }: Options, dir: string, results: Results): Promise<void> {
  const withBelay = async (name: string, work: (belay: Belay) => Promise<void>): Promise<void> => {
    const belay = await Belay.start(join(dir, name));
    await work(belay).finally(() => belay.stop());
  };
  const begin = (part: Options['only'][number]): boolean => {
    if (only.includes(part)) console.error(`Measuring: ${part}`);
    return only.includes(part);
  };

  for (const [index, peer] of begin('peers') ? PEERS.entries() : []) {
    results.throughputs.push(await measurePeer(peer, join(dir, `peer-${index}`), releases));
  }
  if (begin('throughput') || only.includes('fleet')) {
    await withBelay('many', async (belay) => {
      const throughput = await measureBelay(belay, releases);
      results.throughputs.push(throughput);
      results.figures.push(...throughputFigures(throughput, results.throughputs));
      if (begin('fleet')) results.figures.push(...(await measureScale(belay, throughput, releases, fleet)));
    });
  }
  if (only.includes('latency') || only.includes('guard')) {
    await withBelay('single', async (belay) => {
      if (begin('latency')) results.figures.push(...(await measureLatency(belay)));
      if (begin('guard')) results.figures.push(...(await measureGuard(belay)));
    });
  }
  if (begin('waiting'))
    await withBelay('waiting', async (belay) => void results.figures.push(...(await measureWaiting(belay))));
  if (begin('growth'))
    await withBelay('growth', async (belay) => void results.growth.push(...(await measureGrowth(belay))));
}

async function describeMachine(): Promise<string> {
  const programs = await ensurePrograms(['helm4', 'helmfile', 'kube-apiserver']);
  const version = async (program: string, ...args: string[]): Promise<string | undefined> =>
    /\d+\.\d+\.\d+/.exec((await execa(program, args, { extendEnv: false })).stdout)?.[0];
  return (
    `Measured on ${availableParallelism()} cores (${cpus()[0]?.model}) and ${Math.round(totalmem() / 2 ** 30)} GiB, ` +
    `with Node ${process.versions.node}, Helm ${await version(programs.helm4, 'version', '--short')}, ` +
    `helmfile ${await version(programs.helmfile, '--version')} ` +
    `and Kubernetes ${await version(programs['kube-apiserver'], '--version')}.`
  );
}

const options = readOptions(process.argv);
const dir = mkdtempSync(join(tmpdir(), 'belay-bench-'));
const results: Results = { machine: await describeMachine(), throughputs: [], figures: [], growth: [] };
const print = (): void => console.log(report({ ...results, figures: [...results.figures, ...results.growth] }));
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
    const growth = report({ machine: results.machine, throughputs: [], figures: results.growth });
    writeFileSync(page, withReport(readFileSync(page, 'utf8'), growth, 'growth'));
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
