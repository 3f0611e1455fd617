// npm run bench:diff -- FROM TO: times `belay diff` between two versions of a chart, beside `helm template` of the second.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { Releases } from '@belay/api';
import { ConfigMaps } from '@belay/k8s';
import { bundleOf } from '@belay/programs';
import { createNamespace } from '@belay/sandbox';
import { Command } from 'commander';
import { execa } from 'execa';
import { APPS_DIR, Belay } from './belay';
import { packageFolder } from './cluster';
import { digits, median } from './figure';
import { memoryOf } from './processes';

const command = new Command('npm run bench:diff --')
  .argument('<from>', 'the folder of the chart to deploy')
  .argument('<to>', 'the folder of the chart to compare it with')
  .option('--runs <count>', 'how often each is timed', Number, 5)
  .option('--save <path>', 'a file for what the diff prints')
  .parse();
const { runs, save } = command.opts<{ runs: number; save?: string }>();
const dir = mkdtempSync(join(tmpdir(), 'belay-bench-'));
const belay = await Belay.start(dir);
try {
  const { client, env, programs } = belay.cluster;
  const options = { env: { ...env, BELAY_HELM: programs.helm4 }, extendEnv: false };
  // Only a Release in Belay's own namespace may deploy a chart's cluster-wide objects.
  const metadata = { namespace: 'belay-system', name: 'bench' };
  await createNamespace(client, 'bench');
  const archives: string[] = [];
  for (const [index, folder] of command.args.entries()) {
    const { file, archive } = await packageFolder(belay.cluster, resolve(folder));
    const binaryData = { 'chart.tgz': archive.toString('base64') };
    await client.create(ConfigMaps, { metadata: { ...metadata, name: `chart-${index}` }, binaryData });
    archives.push(file);
  }
  const specOf = (name: string): object => ({
    chart: { configMapRef: { name } },
    targetNamespace: 'bench',
    wait: false,
    values: {},
  });
  await belay.ready(metadata, await belay.apply(metadata, 0, specOf('chart-0')));
  console.log(
    `The deployer's peak memory for the install: ${digits(memoryOf(belay.sandbox.app('deployer').pid).peak)} MB`,
  );
  const file = join(dir, 'release.json');
  writeFileSync(
    file,
    JSON.stringify({ apiVersion: Releases.apiVersion, kind: Releases.kind, metadata, spec: specOf('chart-1') }),
  );

  const contenders = {
    'helm template': [programs.helm4, 'template', 'bench', archives[1] ?? '', '--include-crds'],
    'belay diff': [process.execPath, bundleOf(APPS_DIR, 'cli'), 'diff', '-f', file],
  };
  const samples = new Map(Object.keys(contenders).map((name) => [name, { wall: [] as number[], cpu: [] as number[] }]));
  for (let run = 0; run < runs; run++) {
    for (const [name, argv] of Object.entries(contenders)) {
      // The shell's time also counts the CPU of the processes that the command starts.
      const script = 'TIMEFORMAT="%R %U %S"; time "$@"';
      const { stdout, stderr, exitCode } = await execa('bash', ['-c', script, 'bash', ...argv], {
        ...options,
        reject: false,
      });
      if (exitCode !== (name === 'belay diff' ? 3 : 0)) throw new Error(`${name} ended with ${exitCode}: ${stderr}`);
      if (name === 'belay diff' && save) writeFileSync(save, `${stdout}\n`);
      const [wall = 0, user = 0, system = 0] = (stderr.split('\n').at(-1) ?? '').split(' ').map(Number);
      samples.get(name)?.wall.push(wall);
      samples.get(name)?.cpu.push(user + system);
    }
  }
  const [helm, diff] = [...samples].map(([name, { wall, cpu }]) => {
    console.log(`${name}: ${digits(median(wall))} s, and ${digits(median(cpu))} s of CPU`);
    return { wall: median(wall), cpu: median(cpu) };
  });
  if (helm && diff)
    console.log(
      `belay diff takes ${digits(diff.wall / helm.wall)} times as long, and ${digits(diff.cpu / helm.cpu)} times the CPU.`,
    );
} finally {
  await belay.stop();
  rmSync(dir, { recursive: true, force: true });
}
