import { mkdtempSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Child, LOOPBACK, onFreePort, privateHome } from '@belay/sandbox';
import type { World } from '../world';

/** The folder with `helm-controller`, `source-controller` and their `crds/`, if the real Flux is to run. */
export const REAL_FLUX = process.env.BELAY_TEST_FLUX ? resolve(process.env.BELAY_TEST_FLUX) : undefined;

export function startHelmController({ dir }: World, folder: string, kubeconfig: string): Promise<FluxController> {
  return start(dir, folder, 'helm-controller', kubeconfig, ['--concurrent=32']);
}

/** It serves its artifacts at `address`. Their URLs have that too, unless `advertised` is given. */
export function startSourceController(
  { dir, plane }: World,
  folder: string,
  advertised?: string,
): Promise<FluxController & { address: string }> {
  return onFreePort(async (port) => {
    const address = `${LOOPBACK}:${port}`;
    const controller = await start(dir, folder, 'source-controller', plane.kubeconfig, [
      `--storage-path=${mkdtempSync(join(dir, 'artifacts-'))}`,
      `--storage-addr=${address}`,
      `--storage-adv-addr=${advertised ?? address}`,
    ]);
    return { ...controller, address };
  });
}

async function start(
  dir: string,
  folder: string,
  name: string,
  kubeconfig: string,
  args: string[],
): Promise<FluxController> {
  const child = new Child({
    name,
    command: join(folder, name),
    // By default both controllers listen on every interface, and requeue after 30 seconds for a source that is not
    // ready.
    args: [`--metrics-addr=${LOOPBACK}:0`, `--health-addr=${LOOPBACK}:0`, '--requeue-dependency=1s', ...args],
    env: { ...privateHome(join(dir, name)), KUBECONFIG: kubeconfig },
    logFile: join(dir, `${name}.log`),
  });
  await child.waitUntil(() => child.output().includes('Starting workers'));
  return { output: () => child.output(), stop: () => child.kill() };
}

export interface FluxController {
  /** What it has logged. */
  output(): string;
  /** Kills the controller as a crash would, so that a running helm records nothing more. */
  stop(): Promise<void>;
}
