import { existsSync, lstatSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { messageOf } from '@belay/k8s';
import { isSandboxKubeconfig } from '@belay/sandbox';

/** The only two names in the user's directory that `belay dev` touches. */
const KUBECONFIG = 'kubeconfig';
const OWN_FOLDER = '.belay-dev';

export interface DevDirectory {
  /** Where the kubeconfig goes. The file does not exist yet. */
  kubeconfig: string;
  /** The folder for data and logs. It does not exist yet. */
  state: string;
  /** Frees the directory for another run. The logs stay until that run starts. */
  release(): void;
}

/** Takes a directory for one run, and clears away what an earlier run left in it. */
export async function claimDirectory(path: string): Promise<DevDirectory> {
  const dir = resolve(path);
  const kubeconfig = join(dir, KUBECONFIG);
  const state = join(dir, OWN_FOLDER, 'state');
  const pidFile = join(dir, OWN_FOLDER, 'pid');
  try {
    if (isForeign(kubeconfig)) throw new Error(`it has a ${KUBECONFIG} that belay dev did not write`);
    mkdirSync(join(dir, OWN_FOLDER), { recursive: true });
    await writePid(pidFile);
    rmSync(kubeconfig, { force: true });
    rmSync(state, { recursive: true, force: true });
  } catch (error) {
    throw new Error(`Cannot use ${dir}: ${messageOf(error)}. Choose another directory with --dir.`, { cause: error });
  }
  return { kubeconfig, state, release: () => rmSync(pidFile, { force: true }) };
}

function isForeign(kubeconfig: string): boolean {
  const found = lstatSync(kubeconfig, { throwIfNoEntry: false });
  return found !== undefined && !(found.isFile() && isSandboxKubeconfig(readFileSync(kubeconfig, 'utf8')));
}

/**
 * The pid says who has the directory, and the lock only guards its check and write. A lock that was held for the whole
 * run would go stale while that run is suspended with Ctrl-Z, although its cluster still uses the directory.
 */
async function writePid(pidFile: string): Promise<void> {
  // Importing the package installs signal handlers, which the other commands should not get.
  const { default: locks } = await import('proper-lockfile');
  const unlock = await locks.lock(pidFile, { realpath: false, stale: 2000, retries: { retries: 5, minTimeout: 200 } });
  try {
    const holder = existsSync(pidFile) && Number(readFileSync(pidFile, 'utf8'));
    if (holder && isRunning(holder)) {
      throw new Error(`it is in use by another belay dev (if the process in ${pidFile} is none, delete that file)`);
    }
    writeFileSync(pidFile, String(process.pid));
  } finally {
    await unlock();
  }
}

function isRunning(pid: number): boolean {
  try {
    // In a container, a killed run may well have had the pid that this process has now.
    return pid !== process.pid && process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}
