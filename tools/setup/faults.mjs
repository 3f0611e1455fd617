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
  // By its name, since the bundle has a commander of its own.
  if (!(error instanceof Error) || error.name !== CommanderError.name) throw error;
  process.exit('exitCode' in error && error.exitCode === 0 ? 0 : 2);
}
await setUp();

// The harness lives in the test runner's hooks. The run speaks for itself, so the runner tells only of errors.
const { startVitest } = await import('vitest/node');
/** @param {readonly { message: string }[]} errors */
const complain = (errors) => errors.forEach(({ message }) => console.error(message));
/** @type {import('vitest/node').Reporter} */
const reporter = {
  onTestCaseResult: (test) => complain(test.result().errors ?? []),
  onTestRunEnd: (files, unhandled) => complain([...files.flatMap((file) => file.errors()), ...unhandled]),
};
await startVitest('test', [], { root, project: 'e2e', watch: false, silent: true, reporters: [reporter] });
