import { messageOf } from '@belay/k8s';
import { Command, CommanderError } from 'commander';
// eslint-disable-next-line @nx/enforce-module-boundaries -- The workspace is one package, with one version.
import { version } from '../../../package.json';
import { addDev } from './commands/dev';
import { addRun } from './commands/run';

const COMMANDS = [addDev, addRun];

const FAILURE = 1;
const WRONG_USAGE = 2;

/**
 * Runs one command line and returns its exit status. A command reports wrong usage with `command.error()`,
 * a failure by throwing, and any other status in `process.exitCode`.
 */
export async function runProgram(args: string[]): Promise<typeof process.exitCode> {
  const program = new Command('belay')
    .description('Helm releases on Kubernetes that cannot get stuck, orphaned, fought over or upgraded twice.')
    .version(version)
    .showHelpAfterError('Add --help to see the usage.')
    .exitOverride();
  for (const add of COMMANDS) add(program);

  // A reader that has seen enough, as `head` does, is no failure, and must not interrupt a clean-up.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', ignoreClosedReader);

  try {
    await program.parseAsync(args, { from: 'user' });
    return process.exitCode;
  } catch (error) {
    // Commander has printed its own.
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : WRONG_USAGE;
    console.error(isBug(error) ? error : `error: ${messageOf(error)}`);
    return FAILURE;
  }
}

/** Only a mistake of the program's own is worth a stack trace. */
function isBug(error: unknown): boolean {
  return error instanceof TypeError || error instanceof ReferenceError || error instanceof RangeError;
}

function ignoreClosedReader(error: NodeJS.ErrnoException): void {
  if (error.code !== 'EPIPE' && error.code !== 'EIO') throw error;
}
