// The entry point of the package and of the image. Merely parsing main.mjs would cost an app a sixth of its memory.
import { bundleToRun } from './bundles';

await import(bundleToRun(process.argv.slice(2)) ?? new URL('main.mjs', import.meta.url).href);
