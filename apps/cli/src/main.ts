import { bundleToRun } from './bundles';

const args = process.argv.slice(2);
const app = bundleToRun(args);
if (app) await import(app);
else process.exitCode = await (await import('./program')).runProgram(args);
