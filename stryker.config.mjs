// The scope of `npm run mutate`; see docs/development/mutation.md.
import { readdirSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';

const DECISIONS = ['apps', 'libs']
  .flatMap((top) => readdirSync(top, { recursive: true, encoding: 'utf8' }).map((file) => join(top, file)))
  .filter((file) => basename(file) === 'decide.ts');
const RULES = ['{apps,libs}/*/src/**/rules/**', 'libs/releases/src/**', 'libs/runtime/src/ownership/**'];

/** @type {import('@stryker-mutator/api/core').PartialStrykerOptions} */
export default {
  mutate: [
    ...DECISIONS,
    ...RULES.map((folder) => `${folder}/*.ts`),
    '!**/*{.test,fixture,fixtures}.ts',
    '!libs/releases/src/messages/**',
  ],
  testFiles: [...DECISIONS.map(dirname), ...RULES].map((folder) => `${folder}/*.test.ts`),
  testRunner: 'in-process',
  plugins: ['./tools/mutate/runner.mjs'],
  ignorePatterns: ['/*', '!/apps', '!/libs', '!/tools', '!/package.json', '!/tsconfig.base.json'],
  disableTypeChecks: false,
  timeoutMS: 30_000,
  reporters: ['progress-append-only', 'html'],
  cleanTempDir: 'always',
  tempDirName: '.cache/mutate/sandbox',
  htmlReporter: { fileName: '.cache/mutate/report.html' },
};
