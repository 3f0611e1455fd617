import { join } from 'node:path';

export const root = join(import.meta.dirname, '..', '..');

// Bundled CommonJS packages still call require() for Node's own modules.
const banner = `#!/usr/bin/env node
import { createRequire as createBundleRequire } from 'node:module';
const require = createBundleRequire(import.meta.url);`;

/** @satisfies {import('esbuild').BuildOptions} */
export const bundleOptions = {
  absWorkingDir: root,
  tsconfig: 'tsconfig.base.json',
  bundle: true,
  platform: 'node',
  format: 'esm',
  target: 'node20',
  banner: { js: banner },
  // V8 keeps the whole text, at two bytes a character if one comment is not Latin-1. Names stay, for stack traces.
  minifyWhitespace: true,
  lineLimit: 160,
  // The main file of jsonc-parser hides its require() calls from the bundler.
  alias: { 'jsonc-parser': 'jsonc-parser/lib/esm/main.js' },
  logLevel: 'warning',
};
