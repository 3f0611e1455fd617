import { once } from 'node:events';
import { constants, copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { readSettings } from '@belay/controller';
import { messageOf } from '@belay/k8s';
import { shellWord } from '@belay/releases';
import { makeTenant, startSandbox, type Sandbox } from '@belay/sandbox';
import { InvalidArgumentError, type Command } from 'commander';
import { APPS_DIR } from '../bundles';
import { writeChart } from '../chart';
import { notEmpty, type BelayCommand } from '../command';
import { claimDirectory, type DevDirectory } from '../dev/directory';
import { onInterrupt } from '../interrupt';

/** Belay's settings, and what the apps need to reach a chart repository from this machine. */
const PASSED_ON = /^(BELAY_.+|(https?|no)_proxy|NODE_EXTRA_CA_CERTS|SSL_CERT_(FILE|DIR))$/i;

/** Each control plane is three processes, and takes about 400 MB. */
const MOST_CLUSTERS = 10;

export function addDev(program: BelayCommand): void {
  program
    .command('dev')
    .description('run a throw-away cluster with every app on this machine, until interrupted')
    .option('--dir <dir>', 'where the kubeconfig, data and logs go', notEmpty, '.belay')
    .option('--clusters <n>', `start this many further clusters to deploy to, up to ${MOST_CLUSTERS}`, clusterCount, 0)
    .examples({
      'Start it': 'belay dev',
      'With three clusters to try a ReleaseSet on': 'belay dev --clusters 3',
      'Use it from another terminal': 'belay status -A --kubeconfig .belay/kubeconfig',
    })
    .action(dev);
}

function clusterCount(value: string): number {
  if (/^\d+$/.test(value) && Number(value) <= MOST_CLUSTERS) return Number(value);
  throw new InvalidArgumentError(`Give a whole number from 0 to ${MOST_CLUSTERS}. Each cluster takes about 400 MB.`);
}

// Scripts wait for the word "ready", so nothing printed before `announce` may contain it, not even within a word.
async function dev({ dir, clusters }: { dir: string; clusters: number }, command: Command): Promise<void> {
  const settings = Object.fromEntries(Object.entries(process.env).filter(([name]) => PASSED_ON.test(name)));
  try {
    readSettings(settings);
  } catch (error) {
    command.error(`error: ${messageOf(error)}`);
  }

  const signal = onInterrupt();
  const directory = await claimDirectory(dir);
  let sandbox: Sandbox | undefined;
  try {
    console.log('Starting etcd, kube-apiserver, kube-controller-manager, NATS and the apps.');
    sandbox = await startSandbox({
      dir: directory.state,
      appsDir: APPS_DIR,
      chartDir: writeChart(join(directory.state, 'chart')),
      settings,
      signal,
      onProgress: console.error,
    });
    await makeTenant(sandbox.client, 'default', 'belay', signal);
    const members = await addClusters(sandbox, clusters);
    copyFileSync(sandbox.plane.kubeconfig, directory.kubeconfig, constants.COPYFILE_EXCL);
    announce(sandbox, directory, members);
    if (!signal.aborted) await once(signal, 'abort');
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    await sandbox?.stop();
    directory.release();
  }
  console.log('Stopped.');
}

/** Starts one at a time, since a small machine starts several no faster. Returns a line about each. */
async function addClusters(sandbox: Sandbox, count: number): Promise<string[]> {
  const lines = [];
  for (let number = 1; number <= count; number++) {
    const name = `cluster-${number}`;
    const labels = { env: 'dev', ring: number === 1 ? 'canary' : 'main', region: number % 2 ? 'east' : 'west' };
    console.log(`Starting ${name}.`);
    const { plane } = await sandbox.addCluster({ namespace: 'default', name, labels });
    const shown = Object.entries(labels).map((pair) => pair.join('='));
    lines.push(`  ${name}  ${shown.join(',')}  --kubeconfig ${shellWord(plane.kubeconfig)}`);
  }
  return lines;
}

function announce({ plane, nats }: Sandbox, { kubeconfig, state }: DevDirectory, members: string[]): void {
  const further = ['Each further cluster has a kubeconfig Secret in "default", with these labels:', ...members];
  console.log(`API server: ${plane.server}
NATS: ${nats.url}
Belay is ready. In another terminal:

  export KUBECONFIG=${shellWord(kubeconfig)}

This cluster has no nodes: no container runs, and workloads are only marked ready.
The ServiceAccount "belay" of the namespace "default" is bound to admin there: give Releases serviceAccountName: belay.
${members.length > 0 ? `${further.join('\n')}\n` : ''}Logs are in ${state}. Ctrl-C stops everything, and the next run starts empty.`);
}
