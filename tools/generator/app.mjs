// The Nx generator behind `npm run new-app -- NAME`. Nx writes nothing unless all of it succeeds.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { formatFiles, generateFiles, logger, names } from '@nx/devkit';
import { whyUnfit } from './name.mjs';
import { addToAppNames, addToValues } from './register.mjs';

/**
 * @param {import('@nx/devkit').Tree} tree
 * @param {{ name?: string }} options
 * @returns {Promise<import('@nx/devkit').GeneratorCallback>}
 */
export default async function generateApp(tree, { name = '' }) {
  const problem = whyUnfit(tree, name);
  if (problem) throw new Error(`${problem} Nothing was written.`);

  generateFiles(tree, join(import.meta.dirname, 'templates'), '.', { name, className: names(name).className });
  addToAppNames(tree, name);
  addToValues(tree, name);
  await formatFiles(tree);

  return () => {
    // The reference lists every app and its permissions, and a test fails when it is stale.
    execFileSync('npm', ['run', '--silent', 'generate'], { cwd: tree.root, stdio: ['ignore', 'ignore', 'inherit'] });
    logger.info(`
Made apps/${name}. Start reading at src/start.ts; docs/writing-an-app.md has the rest. To build, test and run it:

  npm test -- apps/${name}
  node dist/apps/cli/main.mjs dev`);
  };
}
