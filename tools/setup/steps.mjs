// What a fresh clone needs. This runs before `npm ci`, so it imports no package until that is done.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { join } from 'node:path';
import { root } from '../build/esbuild.mjs';
import { needsInstall } from './dependencies.mjs';

/** @import * as Programs from '../../libs/programs/src' */

const SIGNALS = /** @type {const} */ (['SIGINT', 'SIGTERM', 'SIGHUP']);

/**
 * Installs the dependencies, builds the apps, and finds or installs the programs: all of them unless some are named.
 * @param {Programs.ProgramName[]} [programs]
 * @returns {Promise<void>}
 */
export async function setUp(programs) {
  await installDependencies();
  await step((signal) => npm(['run', 'build'], 'Building', signal));
  await step(async (signal) => {
    const { load } = await import('../build/load.mjs');
    const { ensurePrograms, ALL_PROGRAMS } = /** @type {typeof Programs} */ (
      await load(join(root, 'libs/programs/src/index.ts'))
    );
    await ensurePrograms(programs ?? ALL_PROGRAMS, { onProgress: console.error, signal });
  });
}

/** @returns {Promise<void>} */
export async function installDependencies() {
  if (!needsInstall(root)) return;
  await step((signal) => npm(['ci', '--include=dev', '--no-audit', '--no-fund'], 'Installing dependencies', signal));
}

/**
 * Ends the process if `work` fails or is interrupted, but only once it has cleaned up.
 * @param {(signal: AbortSignal) => Promise<void>} work
 * @returns {Promise<void>}
 */
async function step(work) {
  const interruption = new AbortController();
  /** @param {NodeJS.Signals} name */
  const interrupt = (name) => interruption.abort(128 + constants.signals[name]);
  for (const name of SIGNALS) process.on(name, interrupt);
  try {
    await work(interruption.signal);
  } catch (error) {
    if (!interruption.signal.aborted) {
      console.error(/** @type {Error} */ (error).message);
      process.exit(1);
    }
  }
  if (interruption.signal.aborted) process.exit(Number(interruption.signal.reason));
  for (const name of SIGNALS) process.off(name, interrupt);
}

/**
 * Runs npm, and shows its output only if it fails.
 * @param {string[]} args
 * @param {string} title
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
async function npm(args, title, signal) {
  console.error(`${title} (npm ${args.filter((arg) => !arg.startsWith('-')).join(' ')})`);
  // npm gets a process group of its own, so that one signal reaches all that it starts.
  const child = spawn('npm', args, { cwd: root, stdio: ['ignore', 'pipe', 'pipe'], detached: true });
  let output = '';
  for (const stream of [child.stdout, child.stderr])
    stream.setEncoding('utf8').on('data', (text) => (output += String(text)));
  signal.addEventListener('abort', () => {
    try {
      if (child.pid) process.kill(-child.pid, 'SIGTERM');
    } catch {
      // It has just ended.
    }
  });
  await once(child, 'close');
  if (child.exitCode !== 0) throw new Error(`${output}\nnpm ${args.join(' ')} failed. Its output is above.`);
}
