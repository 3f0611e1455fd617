import { resolve } from 'node:path';
import semver from 'semver';
import which from 'which';
import { launch } from './process';
import { Scratch } from './scratch';

const SUPPORTED = '>=3.17.0 <5';
const ADVICE = 'Set BELAY_HELM to Helm 3.17 or later, or Helm 4.';
const PROBE_TIMEOUT = 60_000;

/** The absolute path of helm, found without running it. */
export async function locateHelm(binary: string): Promise<string> {
  const path = await findExecutable(binary);
  if (path) return path;
  throw new Error(
    `Cannot run helm: "${binary}" is not ${binary.includes('/') ? 'an executable' : 'on PATH'}. ${ADVICE}`,
  );
}

/** Asks helm for its version. Throws if Belay does not support it. */
export async function checkVersion(path: string): Promise<void> {
  const signal = AbortSignal.timeout(PROBE_TIMEOUT);
  const { status, stdout } = await Scratch.use((scratch) =>
    launch({ argv: [path, 'version', '--short'], scratch, signal }),
  );
  const version = status === 0 ? semver.coerce(stdout) : null;
  if (!version) throw new Error(`${path} did not tell its version (it ended with ${status}). ${ADVICE}`);
  if (!semver.satisfies(version, SUPPORTED)) throw new Error(`${path} is Helm ${version.version}. ${ADVICE}`);
}

export async function findExecutable(name: string): Promise<string | undefined> {
  const path = await which(name, { nothrow: true });
  return path ? resolve(path) : undefined;
}
