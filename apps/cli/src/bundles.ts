import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';

/** The folder of every app's bundle. This file runs as part of a bundle in its `cli` folder. */
export const APPS_DIR = fileURLToPath(new URL('..', import.meta.url));

/**
 * The URL of the bundle to import, if the command line is just `run APP`, as a Pod's is. The commands are then never
 * loaded: they would stay in the app's memory for as long as it runs.
 */
export function bundleToRun([command, app = '', ...rest]: readonly string[], appsDir = APPS_DIR): string | undefined {
  if (command !== 'run' || rest.length > 0 || app === 'cli' || !/^[a-z][a-z\d-]*$/.test(app)) return undefined;
  const bundle = join(appsDir, app, 'main.mjs');
  return existsSync(bundle) ? pathToFileURL(bundle).href : undefined;
}
