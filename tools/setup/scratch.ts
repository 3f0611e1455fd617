// For tests: a scratch workspace made of some of this one's files.
import { cpSync, mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { root } from '../build/esbuild.mjs';

export function scratchWorkspace(o: {
  copy?: string[];
  link?: string[];
  files: Record<string, string | object>;
}): string {
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'belay-workspace-')));
  onTestFinished(() => rmSync(scratch, { recursive: true, force: true }));
  for (const path of o.copy ?? [])
    cpSync(join(root, path), join(scratch, path), { recursive: true, filter: (file) => !file.endsWith('.test.ts') });
  for (const path of o.link ?? []) symlinkSync(realpathSync(join(root, path)), join(scratch, path));
  for (const [path, content] of Object.entries(o.files)) {
    const text = typeof content === 'string' ? content : JSON.stringify(content);
    mkdirSync(dirname(join(scratch, path)), { recursive: true });
    writeFileSync(join(scratch, path), text, { mode: text.startsWith('#!') ? 0o755 : 0o644 });
  }
  return scratch;
}
