// Runs a Vitest file inside this process, again and again, each time on fresh copies of Belay's own modules.
import { resolve } from 'node:path';
import { compileFunction } from 'node:vm';
import { startTests } from '@vitest/runner';
import { build, transform } from 'esbuild';

/** @import { Task, VitestRunner, VitestRunnerConfig } from '@vitest/runner' */

const SETUP = 'tools/build/seed.ts';

// No time limit: a test that a slow machine fails would pass for one that caught the mutant.
const config = /** @type {VitestRunnerConfig} */ (
  /** @type {unknown} */ ({
    root: process.cwd(),
    setupFiles: [],
    sequence: { hooks: 'stack' },
    maxConcurrency: 1,
    testTimeout: 0,
    hookTimeout: 0,
  })
);

/**
 * Bundles a test file and loads the packages that it imports, once.
 * @param {string} file
 * @returns {Promise<() => Promise<string | undefined>>} Runs it up to the first failure, and describes that.
 */
export async function prepare(file) {
  const evaluate = await compile(file);
  return async () => {
    /** @type {string | undefined} */
    let failure;
    /** @param {Task} task */
    const note = ({ name, result }) => {
      if (result?.state === 'fail') failure ??= `${name}: ${result.errors?.[0]?.message}`;
    };
    /** @type {VitestRunner} */
    const runner = {
      config,
      importFile: evaluate,
      onBeforeRunTask: (test) => {
        if (failure !== undefined) test.mode = 'skip';
      },
      onAfterRunTask: note,
    };
    (await startTests([resolve(file)], runner)).forEach(note);
    return failure;
  };
}

/**
 * @param {string} file
 * @returns {Promise<() => void>}
 */
async function compile(file) {
  const { outputFiles, metafile } = await build({
    stdin: {
      contents: [SETUP, file].map((path) => `import ${JSON.stringify(resolve(path))};`).join(''),
      resolveDir: '.',
    },
    // The sandbox. esbuild's default is where this process began.
    absWorkingDir: process.cwd(),
    tsconfig: 'tsconfig.base.json',
    bundle: true,
    // A test file is imported only for its side effects, of which package.json says that there are none.
    ignoreAnnotations: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
    metafile: true,
    write: false,
  });
  /** @type {Map<string, unknown>} */
  const packages = new Map();
  for (const { path } of Object.values(metafile.outputs).flatMap(({ imports }) => imports))
    packages.set(path, { ...(await import(path)), __esModule: true });
  // Node evaluates an ES module once and never frees it, so the bundle becomes the body of a function.
  const { code } = await transform(outputFiles.map(({ text }) => text).join(''), { format: 'cjs', target: 'node20' });
  const body = compileFunction(`'use strict';${code}`, ['require'], { filename: file });
  return () => void body.call(undefined, packages.get.bind(packages));
}
