import { lstatSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** @typedef {Record<string, { version?: string, integrity?: string, optional?: boolean }>} Packages */

/**
 * Whether `npm ci` has to run.
 * @param {string} root
 * @returns {boolean}
 */
export function needsInstall(root) {
  // A linked node_modules belongs to somebody else, and npm ci would empty it.
  if (lstatSync(join(root, 'node_modules'), { throwIfNoEntry: false })?.isSymbolicLink()) return false;
  const locked = readPackages(join(root, 'package-lock.json'));
  // npm writes this last, so an interrupted install has none.
  const installed = readPackages(join(root, 'node_modules', '.package-lock.json'));
  if (!locked || !installed) return true;
  return [...Object.keys(locked), ...Object.keys(installed)].some((path) => {
    const [wanted, actual] = [locked[path], installed[path]];
    // '' is the project itself. Optional packages are mostly builds for other platforms.
    if (path === '' || (wanted?.optional && !actual)) return false;
    return wanted?.version !== actual?.version || wanted?.integrity !== actual?.integrity;
  });
}

/**
 * @param {string} lockFile
 * @returns {Packages | undefined}
 */
function readPackages(lockFile) {
  try {
    /** @type {unknown} */
    const lock = JSON.parse(readFileSync(lockFile, 'utf8'));
    return /** @type {{ packages?: Packages }} */ (lock).packages;
  } catch {
    return undefined;
  }
}
