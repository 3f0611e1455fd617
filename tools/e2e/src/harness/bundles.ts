import { fileURLToPath } from 'node:url';
import { bundleOf } from '@belay/programs';
import { execa, type ResultPromise } from 'execa';

export const APPS_DIR = fileURLToPath(new URL('../../../../dist/apps', import.meta.url));
export const CHART_DIR = fileURLToPath(new URL('../../../../deploy/chart', import.meta.url));

export type CliRun = ResultPromise<{ encoding: 'utf8'; reject: false }>;

/** Runs the built CLI with no environment but PATH and `env`. Any exit status resolves. */
export function runCli(args: string[], { env, input = '' }: { env?: NodeJS.ProcessEnv; input?: string } = {}): CliRun {
  return execa(process.execPath, [bundleOf(APPS_DIR, 'cli'), ...args], {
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
