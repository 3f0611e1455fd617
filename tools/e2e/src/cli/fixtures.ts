import { mkdtempSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { APP_LABEL } from '@belay/controller';
import { Leases, microTime } from '@belay/k8s';
import { bundleOf, ensurePrograms } from '@belay/programs';
import { writeKubeconfig } from '@belay/sandbox';
import { execa } from 'execa';
import { expect, onTestFinished } from 'vitest';
import { APPS_DIR, eventually, testChart, TestRelease, type World } from '../harness';

interface Tenant {
  namespace: string;
  create: (name: string, spec?: object, metadata?: object) => Promise<TestRelease>;
}

interface Started {
  run: ReturnType<World['belay']>;
  prints: (pattern: string | RegExp) => Promise<unknown>;
}

/** The ways in which a test runs the CLI, and what it sets up for that. */
// eslint-disable-next-line @typescript-eslint/explicit-function-return-type -- it would repeat each signature
export function cliFixtures(world: World) {
  async function tenant(chartOptions?: Parameters<typeof testChart>[0]): Promise<Tenant> {
    const namespace = await world.namespace({ tenant: true });
    const chart = await world.chartInConfigMap(await testChart(chartOptions), namespace);
    const create: Tenant['create'] = (name, spec = {}, metadata = {}) =>
      TestRelease.create(world, { namespace, name, ...metadata }, { chart, ...spec });
    return { namespace, create };
  }

  async function output(...args: string[]): Promise<string> {
    const { stdout, stderr, exitCode } = await world.belay(...args);
    expect(exitCode, String(stderr)).toBe(0);
    return String(stdout);
  }

  const json = async (...args: string[]): Promise<unknown> => JSON.parse(await output(...args, '-o', 'json'));

  /** A command that goes on until it is stopped. */
  function started(...args: string[]): Started {
    const run = world.belay(...args);
    onTestFinished(() => void run.kill('SIGKILL'));
    let text = '';
    run.stdout?.on('data', (piece) => (text += String(piece)));
    return { run, prints: (pattern) => eventually(() => expect(text).toMatch(pattern)) };
  }

  /** Runs a line as a user would, with the CLI on PATH under each of its names. */
  async function shell(line: string): Promise<string> {
    const bin = mkdtempSync(join(world.dir, 'bin-'));
    for (const name of ['belay', 'kubectl-belay', 'kubectl_complete-belay'])
      symlinkSync(bundleOf(APPS_DIR, 'cli'), join(bin, name));
    symlinkSync((await ensurePrograms(['kubectl'])).kubectl, join(bin, 'kubectl'));
    const env = { PATH: `${bin}:${process.env.PATH}`, HOME: bin, KUBECONFIG: world.plane.kubeconfig };
    return (await execa('bash', ['-c', line], { env, extendEnv: false })).stdout;
  }

  async function kubeconfigOf(namespace: string, resources: string, verbs = 'get,list'): Promise<string> {
    const kubectl = (...args: string[]): Promise<string> => world.kubectl('-n', namespace, 'create', ...args);
    await Promise.all([
      kubectl('serviceaccount', 'reader'),
      kubectl('role', 'reader', `--verb=${verbs}`, `--resource=${resources}`),
      kubectl('rolebinding', 'reader', '--role=reader', `--serviceaccount=${namespace}:reader`),
    ]);
    const token = await kubectl('token', 'reader');
    return writeKubeconfig(join(world.dir, `reader-${namespace}`), { ...world.plane.access(), token });
  }

  const lease = (namespace: string, age: number, leaseDurationSeconds: number): Promise<unknown> =>
    world.client.create(Leases, {
      metadata: { namespace, name: 'deployer-x', labels: { [APP_LABEL]: 'deployer' } },
      spec: { holderIdentity: 'deployer-x', leaseDurationSeconds, renewTime: microTime(Date.now() - age) },
    });

  return { tenant, output, json, started, shell, kubeconfigOf, lease };
}
