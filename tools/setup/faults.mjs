// npm run faults [-- NAME... --seed N --size N]
import { join } from 'node:path';
import { root } from '../build/esbuild.mjs';
import { installDependencies, setUp } from './steps.mjs';

/** @import * as Plans from '../faults/src/plan' */

await installDependencies();
const { load } = await import('../build/load.mjs');
const { CommanderError } = await import('commander');
const { readPlan } = /** @type {typeof Plans} */ (await load(join(root, 'tools/faults/src/plan.ts')));
try {
  process.env.BELAY_FAULTS = JSON.stringify(readPlan(process.argv.slice(2)));
} catch (error) {
  // The error is recognized by its name, because the bundle has its own copy of commander.
  if (!(error instanceof Error) || error.name !== CommanderError.name) throw error;
  process.exit('exitCode' in error && error.exitCode === 0 ? 0 : 2);
}
await setUp();

// The harness needs the test runner's hooks. The fault run prints its own progress, so this reporter prints only
// errors.
const { startVitest } = await import('vitest/node');
/** @param {readonly { message: string }[]} errors */
const complain = (errors) => errors.forEach(({ message }) => console.error(message));
/** @type {import('vitest/node').Reporter} */
const reporter = {
  onTestCaseResult: (test) => complain(test.result().errors ?? []),
  onTestRunEnd: (files, unhandled) => complain([...files.flatMap((file) => file.errors()), ...unhandled]),
};
await startVitest('test', [], { root, project: 'e2e', watch: false, silent: true, reporters: [reporter] });
