import { appsToRun, runBundles } from './bundles';

const args = process.argv.slice(2);
const apps = appsToRun(args);
if (apps) await runBundles(apps);
else process.exitCode = await (await import('./program')).runProgram(args);
