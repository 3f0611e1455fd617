import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';

const FILES = {
  passing: `let runs = 0; test('is fresh', () => expect(++runs).toBe(1));`,
  failing: `test('first', async () => expect(await 1).toBe(2)); test('second', () => process.exit(1));`,
  broken: `throw new Error('while loading');`,
  empty: ``,
};

test('a test file runs afresh each time, and fails at its first failure, if it cannot load, or if it has no test', () => {
  mkdirSync('.cache', { recursive: true });
  const dir = mkdtempSync('.cache/test-file-');
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const files = Object.entries(FILES).map(([name, body]) => {
    writeFileSync(join(dir, `${name}.ts`), `import { expect, test } from 'vitest'; ${body}`);
    return join(dir, `${name}.ts`);
  });
  // In a process of its own: Vitest's runner cannot run inside itself.
  const script = `
    import { prepare } from './tools/mutate/test-file.mjs';
    for (const file of process.argv.slice(1)) {
      const run = await prepare(file);
      await run();
      console.log((await run()) ?? 'passed');
    }`;
  const output = execFileSync(process.execPath, ['--input-type=module', '-e', script, ...files], { encoding: 'utf8' });
  expect(output.trim().split('\n')).toEqual([
    'passed',
    expect.stringContaining('first: expected 1 to be 2'),
    expect.stringContaining('while loading'),
    expect.stringContaining('No test suite found'),
  ]);
});
