import { execa } from 'execa';
import { expect, test } from 'vitest';
import { scratchWorkspace } from './scratch';

const PASSES = 'test("passes", () => {});';

/** Runs .ci/run on real vitest. npm is a stand-in that fails only the script named. */
async function ci(source: string, failingScript = '') {
  const npm = `#!/bin/sh
    if [ "$1" = test ]; then shift 2; exec node node_modules/vitest/vitest.mjs run "$@"; fi
    [ "$2" != "${failingScript}" ]`;
  const cwd = scratchWorkspace({
    copy: ['.ci', 'tools/build', 'tools/setup'],
    link: ['node_modules'],
    files: {
      'bin/npm': npm,
      'vitest.config.mjs': 'export default { cacheDir: ".cache", test: { globals: true, maxWorkers: 1 } };',
      'good.test.js': PASSES,
      'subject.test.js': source,
    },
  });
  const env = { PATH: `${cwd}/bin:${process.env.PATH}` };
  const { stdout, exitCode } = await execa('bash', ['.ci/run'], { cwd, env, stdin: 'ignore', reject: false });
  return [stdout.split('\n').at(-1), exitCode];
}

test('CI passes when everything does', async () => {
  expect(await ci(PASSES)).toEqual(['2 passed, 0 failed', 0]);
});

test.each([
  [
    'a failed test and a skipped one',
    'test("a", () => { throw new Error(); }); test.skip("b", () => {});',
    '1 passed, 2 failed',
  ],
  ['a file that does not load', 'import "./missing.js";', '1 passed, 1 failed'],
  [
    'an unhandled error',
    'test("a", async () => { Promise.reject(new Error()); await new Promise(setImmediate); });',
    '2 passed, 1 failed',
  ],
])('CI counts %s as failed', async (_, source, line) => {
  expect(await ci(source)).toEqual([line, 1]);
});

test.each(['lint', 'typecheck'])('CI counts a failed %s, and still runs the tests', async (script) => {
  expect(await ci(PASSES, script)).toEqual(['2 passed, 1 failed', 1]);
});
