import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';

test('the demo passes its own checks, and leaves nothing behind', { timeout: 300_000 }, async () => {
  const TMPDIR = mkdtempSync(join(tmpdir(), 'belay-test-'));
  onTestFinished(() => rmSync(TMPDIR, { recursive: true, force: true }));

  const { stdout } = await execa('node', ['tools/build/run.mjs', 'tools/demo/src/main.ts'], { env: { TMPDIR } });

  expect(stdout).toContain('Every check passed.');
  expect(readdirSync(TMPDIR)).toEqual([]);
  expect((await execa('ps', ['-A', '-o', 'args='])).stdout).not.toContain(TMPDIR);
});
