// The entry point of the package and of the image. Merely parsing main.mjs would cost an app a sixth of its memory.
import { appsToRun, runBundles } from './bundles';

const apps = appsToRun(process.argv.slice(2));
await (apps ? runBundles(apps) : import(new URL('main.mjs', import.meta.url).href));
