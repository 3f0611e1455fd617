// Bundles each named app into one self-contained dist/apps/<app>/main.mjs.
import { chmod } from 'node:fs/promises';
import { build } from 'esbuild';
import { bundleOptions } from './esbuild.mjs';

for (const app of process.argv.slice(2)) {
  const outfile = `dist/apps/${app}/main.mjs`;
  await build({ ...bundleOptions, entryPoints: [`apps/${app}/src/main.ts`], outfile });
  // esbuild does that only for a shebang in the source, and ours is in the banner.
  await chmod(outfile, 0o755);
}
