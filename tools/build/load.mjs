// Node 20 cannot run TypeScript, so a tool is bundled as the apps are, and then imported.
import { mkdir, readFile, rename, writeFile } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build, transform } from 'esbuild';
import { bundleOptions, root } from './esbuild.mjs';

/**
 * Each source file keeps its own `import.meta`, as it does under vitest.
 * @type {import('esbuild').Plugin}
 */
const keepImportMeta = {
  name: 'keep-import-meta',
  setup(bundler) {
    bundler.onLoad({ filter: /\.ts$/ }, async ({ path }) => {
      const source = await readFile(path, 'utf8');
      if (!source.includes('import.meta')) return undefined;
      const define = {
        'import.meta.url': JSON.stringify(pathToFileURL(path)),
        'import.meta.filename': JSON.stringify(path),
        'import.meta.dirname': JSON.stringify(dirname(path)),
      };
      return { contents: (await transform(source, { loader: 'ts', sourcefile: path, define })).code };
    });
  },
};

/**
 * Imports a TypeScript file into this process, so that signals and the exit status are its own.
 * @param {string} file An absolute path.
 * @returns {Promise<unknown>} Its exports.
 */
export async function load(file) {
  const bundle = join(root, '.cache', 'tools', `${relative(root, file).replace(/\W+/g, '-')}.mjs`);
  const { outputFiles } = await build({
    ...bundleOptions,
    entryPoints: [file],
    plugins: [keepImportMeta],
    write: false,
  });
  // The bundle is renamed into place, because another process may be importing it.
  const draft = `${bundle}.${process.pid}`;
  await mkdir(dirname(bundle), { recursive: true });
  await writeFile(
    draft,
    outputFiles.map(({ contents }) => contents),
  );
  await rename(draft, bundle);
  return import(pathToFileURL(bundle).href);
}
