import { lstatSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { messageOf } from '@belay/k8s';
import { isSandboxKubeconfig } from '@belay/sandbox';

/** The only two names in the user's directory that `belay dev` touches. */
const KUBECONFIG = 'kubeconfig';
const OWN_FOLDER = '.belay-dev';

export interface DevDirectory {
  /** Where the kubeconfig goes. Nothing is there. */
  kubeconfig: string;
  /** A folder for data and logs. Nothing is there. */
  state: string;
  /** Lets another run have the directory. The logs stay until then. */
  release(): void;
}

/** Takes a directory for one run, and clears away what an earlier run left in it. */
export function claimDirectory(path: string): DevDirectory {
  const dir = resolve(path);
  const kubeconfig = join(dir, KUBECONFIG);
  const state = join(dir, OWN_FOLDER, 'state');
  const lock = join(dir, OWN_FOLDER, 'pid');
  try {
    if (isForeign(kubeconfig)) throw new Error(`it has a ${KUBECONFIG} that belay dev did not write`);
    mkdirSync(join(dir, OWN_FOLDER), { recursive: true });
    takeLock(lock);
    rmSync(kubeconfig, { force: true });
    rmSync(state, { recursive: true, force: true });
  } catch (error) {
    throw new Error(`Cannot use ${dir}: ${messageOf(error)}. Choose another directory with --dir.`, { cause: error });
  }
  return { kubeconfig, state, release: () => rmSync(lock, { force: true }) };
}

function isForeign(kubeconfig: string): boolean {
  const found = lstatSync(kubeconfig, { throwIfNoEntry: false });
  return found !== undefined && !(found.isFile() && isSandboxKubeconfig(readFileSync(kubeconfig, 'utf8')));
}

function takeLock(lock: string): void {
  for (;;) {
    try {
      return writeFileSync(lock, String(process.pid), { flag: 'wx' });
    } catch (error) {
      if (codeOf(error) !== 'EEXIST') throw error;
    }
    // Empty, its holder is just writing it.
    const holder = Number(readFileSync(lock, 'utf8'));
    if (!holder || isRunning(holder)) {
      throw new Error(`it is in use by another belay dev (if the process in ${lock} is none, delete that file)`);
    }
    rmSync(lock, { force: true });
  }
}

function isRunning(pid: number): boolean {
  try {
    // In a container, a killed run may well have had the id that this one has now.
    return pid !== process.pid && process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === 'EPERM';
  }
}

const codeOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException).code;
