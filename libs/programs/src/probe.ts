import { readdir, realpath } from 'node:fs/promises';
import { devNull } from 'node:os';
import { basename, dirname } from 'node:path';
import semver from 'semver';
import type { Recipe } from './catalog';
import { type Host, run } from './host';

/** Runs a candidate and returns its version. Throws if it does not work here, or is a version that will not do. */
export async function probe(path: string, recipe: Recipe, host: Host): Promise<string> {
  if (await isDispatcher(path)) throw new Error('it is a dispatcher, which contacts a cluster to choose a version');
  const output = await run(path, recipe.version.args, host, { env: { KUBECONFIG: devNull }, timeout: 60_000 });
  const version = semver.coerce(recipe.version.pattern.exec(output)?.[1])?.version;
  if (!version) throw new Error(`it does not answer like ${recipe.commands[0]}`);
  if (!semver.satisfies(version, recipe.accepts)) throw new Error(`it is version ${version}, not ${recipe.accepts}`);
  return version;
}

// gcloud's kubectl delegates to a kubectl.<major>.<minor> beside it. It is recognized by those files, because running
// it would contact the user's cluster.
async function isDispatcher(path: string): Promise<boolean> {
  const target = await realpath(path);
  if (basename(target) !== 'kubectl') return false;
  return (await readdir(dirname(target))).some((name) => /^kubectl\.\d+\.\d+$/.test(name));
}
