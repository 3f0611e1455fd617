import { fileURLToPath } from 'node:url';
import { bundleOf } from '@belay/programs';
import { execa, type ResultPromise } from 'execa';
import { runDir } from './run-dir';

export const APPS_DIR = fileURLToPath(new URL('../../../../dist/apps', import.meta.url));
export const CHART_DIR = fileURLToPath(new URL('../../../../deploy/chart', import.meta.url));

const PRECOMPILED = fileURLToPath(new URL('precompiled.mjs', import.meta.url));

/** Node's arguments before a bundle's path, so that the bundle is compiled once for the whole run. */
export function precompiled(): string[] {
  return ['--experimental-vm-modules', '--disable-warning=ExperimentalWarning', PRECOMPILED, runDir()];
}

export type CliRun = ResultPromise<{ encoding: 'utf8'; reject: false }>;

/** Runs the built CLI with no environment but PATH and `env`. Any exit status resolves. */
export function runCli(args: string[], { env, input = '' }: { env?: NodeJS.ProcessEnv; input?: string } = {}): CliRun {
  // `belay run` imports another bundle, which a precompiled one cannot.
  const nodeArgs = args.includes('run') ? [] : precompiled();
  return execa(process.execPath, [...nodeArgs, bundleOf(APPS_DIR, 'cli'), ...args], {
    encoding: 'utf8',
    reject: false,
    input,
    extendEnv: false,
    // Without a KUBECONFIG, the CLI would read that of whoever runs the tests.
    env: { PATH: process.env.PATH, KUBECONFIG: '/dev/null', ...env },
  });
}

export function untilPrinted(run: CliRun, word: string): Promise<void> {
  let output = '';
  return new Promise((resolve, reject) => {
    run.stdout.on('data', (piece: Buffer) => (output += piece.toString()).includes(word) && resolve());
    void run.then(({ stderr }) => reject(new Error(`It ended before it printed "${word}":\n${stderr}`)));
  });
}
