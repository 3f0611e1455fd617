import { access, constants, stat } from 'node:fs/promises';
import { delimiter, resolve } from 'node:path';
import semver from 'semver';
import { launch, type Exit, type Launch } from './process';
import { Scratch } from './scratch';

const SUPPORTED = '>=3.17.0 <5';
const ADVICE = 'Set BELAY_HELM to Helm 3.17 or later, or Helm 4.';
const PROBE_TIMEOUT = 60_000;

export interface Program {
  /** What goes before helm's arguments. */
  argv: Launch['argv'];
  major: 3 | 4;
}

/** The absolute path of helm, found without running it. */
export async function locateHelm(binary: string): Promise<string> {
  const path = await findExecutable(binary);
  if (path) return path;
  throw new Error(
    `Cannot run helm: "${binary}" is not ${binary.includes('/') ? 'an executable' : 'on PATH'}. ${ADVICE}`,
  );
}

/** Finds out which Helm this is, and how to start it here. */
export async function probeHelm(path: string): Promise<Program> {
  const { status, output } = await ask([path, 'version', '--short']);
  const version = status === 0 ? semver.coerce(output) : null;
  if (!version) throw new Error(`${path} did not tell its version (it ended with ${status}). ${ADVICE}`);
  if (!semver.satisfies(version, SUPPORTED)) throw new Error(`${path} is Helm ${version.version}. ${ADVICE}`);
  return { argv: await diesWithParent(path), major: version.major === 3 ? 3 : 4 };
}

/** The kernel sends this signal when the spawning thread ends. Node spawns on the calling one, not from its pool. */
async function diesWithParent(path: string): Promise<Program['argv']> {
  const setpriv = await findExecutable('setpriv');
  // BusyBox has a setpriv without this option.
  const isAble = setpriv !== undefined && (await ask([setpriv, '--help'])).output.includes('--pdeathsig');
  return isAble ? [setpriv, '--pdeathsig', 'TERM', '--', path] : [path];
}

function ask(argv: Launch['argv']): Promise<Exit> {
  const signal = AbortSignal.timeout(PROBE_TIMEOUT);
  return Scratch.use((scratch) => launch({ argv, scratch, signal, killAfter: 0, capture: 'stdout' }));
}

export async function findExecutable(name: string): Promise<string | undefined> {
  const directories = name.includes('/') ? ['.'] : (process.env.PATH ?? '').split(delimiter).filter(Boolean);
  for (const directory of directories) {
    const path = resolve(directory, name);
    try {
      await access(path, constants.X_OK);
      if ((await stat(path)).isFile()) return path;
    } catch {
      // Not in this directory.
    }
  }
  return undefined;
}
