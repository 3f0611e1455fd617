import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';

const NEEDED = ['helm-controller', 'source-controller', 'crds'];

/**
 * The folder that BELAY_TEST_FLUX names. Ends the process if the real Flux is not there.
 * @returns {string}
 */
export function requireRealFlux() {
  const folder = process.env.BELAY_TEST_FLUX;
  const missing = NEEDED.filter((name) => !folder || !existsSync(join(folder, name)));
  if (folder && missing.length === 0) return resolve(folder);
  console.error(
    `Set BELAY_TEST_FLUX to a folder that has Flux's ${missing.join(', ')}. See docs/development/testing.md.`,
  );
  process.exit(2);
}
