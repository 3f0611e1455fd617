import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';

/** The folder of every app's bundle. This file runs as part of a bundle in its `cli` folder. */
export const APPS_DIR = fileURLToPath(new URL('..', import.meta.url));

/**
 * The apps to run, if the command line is just `run APP...`, as a Pod's is. The commands are then never loaded: they
 * would stay in memory for as long as the apps run.
 */
export function appsToRun([command, ...apps]: readonly string[]): string[] | undefined {
  const isBuilt = (app: string): boolean => app !== 'cli' && /^[a-z][a-z\d-]*$/.test(app) && existsSync(bundle(app));
  return command === 'run' && apps.length > 0 && apps.every(isBuilt) ? apps : undefined;
}

/** Runs the apps in this process, so that signals and the exit status are their own. */
export async function runBundles(names: readonly string[]): Promise<void> {
  const apps = [...new Set(names)];
  const [name = 'all'] = apps.length === 1 ? apps : [];
  const loaded = (await import(pathToFileURL(bundle(name)).href)) as { run(apps?: string[]): Promise<void> };
  // An app's own bundle starts as it is loaded.
  if (name === 'all') await loaded.run(apps.includes('all') ? undefined : apps);
}

function bundle(app: string): string {
  return join(APPS_DIR, app, 'main.mjs');
}
