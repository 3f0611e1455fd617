import { describeError } from '@belay/controller';
import { CommanderError } from 'commander';
// eslint-disable-next-line @nx/enforce-module-boundaries -- The workspace is one package, with one version.
import { version } from '../../../package.json';
import { BelayCommand } from './command';
import { addApprove } from './commands/approve';
import { addCompletion, complete, COMPLETE } from './commands/completion';
import { addDetach } from './commands/detach';
import { addDev } from './commands/dev';
import { addDiff } from './commands/diff';
import { addDoctor } from './commands/doctor';
import { addEvents } from './commands/events';
import { addHistory } from './commands/history';
import { addManifests } from './commands/manifests';
import { addMigrate } from './commands/migrate';
import { addRollback } from './commands/rollback';
import { addRun } from './commands/run';
import { addStatus } from './commands/status';
import { addSteering } from './commands/steer';
import { addTemplate } from './commands/template';
import { addWhy } from './commands/why';
import { BELAY, IS_KUBECTL_COMPLETION } from './invocation';
import { fail, note, print } from './terminal/output';
import { inert } from './terminal/text';

const FAILURE = 1;
const WRONG_USAGE = 2;

export function createProgram(): BelayCommand {
  const program = new BelayCommand(BELAY)
    .description('Helm releases on Kubernetes that cannot get stuck, orphaned, fought over or upgraded twice.')
    .version(version)
    .examples({
      'Try it on a throw-away cluster': 'belay dev',
      'See how every Release is doing': 'belay status -A',
      'Find out what is wrong with one, and what to do': 'belay why web -n shop',
    })
    .showHelpAfterError('Add --help to see the usage.')
    // Commander's errors quote the arguments, which a script may have taken from a cluster.
    .configureOutput({ outputError: (text, write) => write(text.split('\n').map(inert).join('\n')) })
    .exitOverride();
  addStatus(program);
  addWhy(program);
  addEvents(program);
  addDiff(program);
  addTemplate(program);
  addHistory(program);
  addApprove(program);
  addRollback(program);
  addSteering(program);
  addMigrate(program);
  addDetach(program);
  addDoctor(program);
  addManifests(program);
  addDev(program);
  addRun(program);
  addCompletion(program);
  return program;
}

/**
 * Runs one command line and returns its exit status. A command reports wrong usage with `command.error()`,
 * a failure by throwing, and any other status in `process.exitCode`.
 */
export async function runProgram(args: string[]): Promise<typeof process.exitCode> {
  const program = createProgram();

  // A reader that has seen enough, as `head` does, is no failure, and must not interrupt a clean-up.
  process.stdout.on('error', failUnlessReaderLeft);
  process.stderr.on('error', () => undefined);
  // kubectl also takes flags before the command, so people try that here.
  if (args[0]?.startsWith('-'))
    program.showHelpAfterError(`Flags go after the command, as in: ${BELAY} status -n shop`);

  try {
    if (IS_KUBECTL_COMPLETION) await complete(program, args);
    else if (args[0] === COMPLETE) await complete(program, args.slice(1));
    // kubectl and helm have a `version` command, so people try it here.
    else if (args.join(' ') === 'version') print([version]);
    else await program.parseAsync(args, { from: 'user' });
    return process.exitCode;
  } catch (error) {
    // Commander has already printed its own errors.
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : WRONG_USAGE;
    const { error: message, stack } = describeError(error);
    const [first = '', ...rest] = (stack ?? message).split('\n');
    fail(first);
    for (const line of rest) note(line);
    return FAILURE;
  }
}

/** The command may still be at work, and may yet set a status of its own. */
function failUnlessReaderLeft(error: NodeJS.ErrnoException): void {
  if (error.code === 'EPIPE' || error.code === 'EIO') return;
  note({ text: 'error: ', tone: 'bad' }, `Cannot write the output: ${error.message}`);
  process.once('exit', () => (process.exitCode ||= FAILURE));
}
