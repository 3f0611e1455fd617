import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { environmentFor } from '@belay/helm';
import { execa } from 'execa';
import pLimit from 'p-limit';
import { stringify } from 'yaml';
import { PARALLEL, type BenchKey, type BenchCluster } from './cluster';

/** Prepares to deploy the values of a round, and returns the work to time. */
export type Contender = (keys: BenchKey[], round: number) => Promise<() => Promise<unknown>>;

/** The fastest way to deploy with helm itself. */
const BARE_FLAGS = [
  '--reset-values',
  '--history-max=5',
  '--disable-openapi-validation',
  '--qps=100',
  '--burst-limit=300',
];

/** `helm upgrade --install` with the environment and the identity that Belay gives helm. */
export function bareHelm({ dir, client, programs, chart }: BenchCluster): Contender {
  const prepare = async ({ namespace, name }: BenchKey, round: number): Promise<() => Promise<unknown>> => {
    const scratch = mkdtempSync(join(dir, 'bare-'));
    const kubeconfig = join(scratch, 'kubeconfig');
    const impersonate = `system:serviceaccount:${namespace}:default`;
    writeFileSync(kubeconfig, await client.connection.toKubeconfig({ impersonate }), { mode: 0o600 });
    const args = [
      name,
      chart.file,
      `-n=${namespace}`,
      `--kubeconfig=${kubeconfig}`,
      `--set=round=${round}`,
      ...BARE_FLAGS,
    ];
    const options = { env: environmentFor(scratch), extendEnv: false, stdout: 'ignore' } as const;
    return () => execa(programs.helm4, ['upgrade', '--install', ...args], options);
  };
  return async (keys, round) => {
    const runs = await Promise.all(keys.map((key) => prepare(key, round)));
    return () => pLimit(PARALLEL).map(runs, (run) => run());
  };
}

/** What a shell loop would run. */
export function helmLoop({ programs, env, chart }: BenchCluster): Contender {
  const run = ({ namespace, name }: BenchKey, round: number): Promise<unknown> =>
    execa(programs.helm4, ['upgrade', '--install', name, chart.file, `-n=${namespace}`, `--set=round=${round}`], {
      env,
      extendEnv: false,
      stdout: 'ignore',
    });
  return (keys, round) => Promise.resolve(() => pLimit(PARALLEL).map(keys, (key) => run(key, round)));
}

export function helmfileSync({ dir, programs, env, chart }: BenchCluster): Contender {
  return (keys, round) => {
    const file = join(dir, `helmfile-${round}.yaml`);
    const releases = keys.map((key) => ({ ...key, chart: chart.file, values: [{ round }] }));
    // The namespaces exist, and no other contender spends a request on them.
    writeFileSync(file, stringify({ helmDefaults: { createNamespace: false }, releases }));
    const args = [`--file=${file}`, `--helm-binary=${programs.helm4}`, 'sync', `--concurrency=${PARALLEL}`];
    // Without this, helmfile asks the internet for a newer version of itself.
    const quiet = { ...env, HELMFILE_UPGRADE_NOTICE_DISABLED: 'true' };
    return Promise.resolve(() => execa(programs.helmfile, args, { env: quiet, extendEnv: false, stdout: 'ignore' }));
  };
}
