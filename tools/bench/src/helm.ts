import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { environmentFor } from '@belay/helm';
import { execa } from 'execa';
import pLimit from 'p-limit';
import { PARALLEL, prepareKeys, startCluster, type BenchCluster, type BenchKey } from './cluster';
import type { Contender } from './contender';
import { cpuOf } from './processes';

export const BARE_HELM = 'bare helm';

/** The fastest way to deploy with helm itself. */
const BARE_FLAGS = [
  '--reset-values',
  '--history-max=5',
  '--disable-openapi-validation',
  '--qps=100',
  '--burst-limit=300',
];

/** Prepares `helm upgrade --install` with the environment that Belay gives helm, and returns the run to time. */
export async function prepareHelm(
  { dir, client, programs }: BenchCluster,
  { namespace, name }: BenchKey,
  { chart, set, impersonate }: { chart: string; set: string; impersonate?: string },
): Promise<() => Promise<unknown>> {
  const scratch = mkdtempSync(join(dir, 'bare-'));
  const kubeconfig = join(scratch, 'kubeconfig');
  writeFileSync(kubeconfig, await client.connection.toKubeconfig({ impersonate }), { mode: 0o600 });
  const args = [name, chart, `-n=${namespace}`, `--kubeconfig=${kubeconfig}`, `--set=${set}`, ...BARE_FLAGS];
  const options = { env: environmentFor(scratch), extendEnv: false, stdout: 'ignore' } as const;
  return () => execa(programs.helm4, ['upgrade', '--install', ...args], options);
}

/** Prepares runs of the benchmark's chart, each with the identity that Belay would have. */
export async function bareHelm(
  cluster: BenchCluster,
  keys: BenchKey[],
  round: number,
): Promise<() => Promise<unknown>> {
  const runs = await Promise.all(
    keys.map((key) =>
      prepareHelm(cluster, key, {
        chart: cluster.chart.file,
        set: `round=${round}`,
        impersonate: `system:serviceaccount:${key.namespace}:default`,
      }),
    ),
  );
  return () => pLimit(PARALLEL).map(runs, (run) => run());
}

export async function startBareHelm(dir: string, flags?: string[]): Promise<Contender> {
  const { cluster, stop } = await startCluster(dir, flags);
  return {
    name: BARE_HELM,
    cluster,
    prepareKeys: (prefix, count) => prepareKeys(cluster, prefix, count),
    deploy: (keys, round) => bareHelm(cluster, keys, round),
    cpu: () => ({ helm: cpuOf(process.pid).children }),
    pids: () => [],
    stop,
  };
}
