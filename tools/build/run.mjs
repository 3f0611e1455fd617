// Runs a TypeScript tool. It sees process.argv as if Node had run it directly.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { load } from './load.mjs';

const [file, ...args] = process.argv.slice(2);
if (!file || !existsSync(file)) {
  console.error(`${file ? `${file} does not exist. ` : ''}Usage: node tools/build/run.mjs FILE.ts [ARGUMENT...]`);
  process.exit(2);
}
process.argv = [process.execPath, resolve(file), ...args];
await load(resolve(file));
