// Bundles each named app into one self-contained dist/apps/<app>/main.mjs.
import { build } from 'esbuild';
import { bundleOptions } from './esbuild.mjs';

for (const app of process.argv.slice(2)) {
  await build({ ...bundleOptions, entryPoints: [`apps/${app}/src/main.ts`], outfile: `dist/apps/${app}/main.mjs` });
}
