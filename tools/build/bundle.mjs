// Bundles each named app into one self-contained dist/apps/<app>/main.mjs, and its worker threads into worker.mjs.
// The name `all` makes one bundle of every controller, for `belay run APP...`.
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { chmod } from 'node:fs/promises';
import { join } from 'node:path';
import { build } from 'esbuild';
import { bundleOptions, root } from './esbuild.mjs';

for (const app of process.argv.slice(2)) {
  if (app === 'cli') {
    await bundle(app, 'main', { EMBEDDED_CHART: JSON.stringify(textsIn(join(root, 'deploy', 'chart'))) });
    await bundle(app, 'launch');
  } else if (app === 'all') await bundleAll();
  else await bundle(app, 'main');
  if (existsSync(join(root, 'apps', app, 'src', 'worker.ts'))) await bundle(app, 'worker');
}

/**
 * @param {string} app
 * @param {string} entry The name of a file in its `src`, and of the bundle.
 * @param {Record<string, string>} [define]
 * @returns {Promise<void>}
 */
async function bundle(app, entry, define) {
  const outfile = join(root, 'dist', 'apps', app, `${entry}.mjs`);
  await build({ ...bundleOptions, entryPoints: [`apps/${app}/src/${entry}.ts`], outfile, define });
  // esbuild does that only for a shebang in the source, and ours is in the banner.
  await chmod(outfile, 0o755);
}

/**
 * Apps never import apps, so the entry point that loads them all is written here.
 * @returns {Promise<void>}
 */
async function bundleAll() {
  const apps = readdirSync(join(root, 'apps')).filter(
    (app) => app !== 'cli' && existsSync(join(root, 'apps', app, 'src', 'main.ts')),
  );
  const mains = apps.map((app) => `'${app}': () => import('./apps/${app}/src/main.ts')`);
  const contents = `import { runApps } from './libs/controller/src/index.ts';
    const mains = { ${mains.join(', ')} };
    export const run = (apps = Object.keys(mains)) => runApps(apps.map((app) => mains[app]));`;
  const outfile = join(root, 'dist', 'apps', 'all', 'main.mjs');
  await build({ ...bundleOptions, stdin: { contents, resolveDir: root }, outfile });
}

/**
 * @param {string} folder
 * @returns {Record<string, string>} The text of each file under it, by its path there.
 */
function textsIn(folder) {
  if (!existsSync(folder)) return {};
  const files = readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter((path) => statSync(join(folder, path)).isFile())
    .sort();
  return Object.fromEntries(files.map((path) => [path, readFileSync(join(folder, path), 'utf8')]));
}
