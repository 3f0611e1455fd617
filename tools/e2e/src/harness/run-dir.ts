import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Vitest's global setup. Workers are killed when the run ends, so they cannot remove their own files. */
export function setup(): () => void {
  const dir = mkdtempSync(join(tmpdir(), 'belay-test-run-'));
  process.env.BELAY_TEST_RUN_DIR = dir;
  return () => rmSync(dir, { recursive: true, force: true, maxRetries: 10 });
}

/** A temporary directory for what outlasts a test file. */
export function runDir(): string {
  const dir = process.env.BELAY_TEST_RUN_DIR;
  if (!dir) throw new Error("The harness needs its global setup. Run this in Vitest's project e2e.");
  return dir;
}
