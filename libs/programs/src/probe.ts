import { readdir, realpath } from 'node:fs/promises';
import { devNull } from 'node:os';
import { basename, dirname } from 'node:path';
import semver from 'semver';
import type { Recipe } from './catalog';
import { type Host, run } from './host';

export type ProbeResult = { fits: true; version: string } | { fits: false; reason: string };

/** Runs a candidate to learn whether it works here and is a version that will do. */
export async function probe(path: string, recipe: Recipe, host: Host): Promise<ProbeResult> {
  let output: string;
  try {
    if (await isDispatcher(path))
      return { fits: false, reason: 'it is a dispatcher, which contacts a cluster to choose a version' };
    output = await run(path, recipe.version.args, host, { env: { KUBECONFIG: devNull }, timeout: 60_000 });
  } catch (error) {
    host.signal?.throwIfAborted();
    return { fits: false, reason: (error as Error).message };
  }
  const version = semver.coerce(recipe.version.pattern.exec(output)?.[1])?.version;
  if (!version) return { fits: false, reason: `it does not answer like ${recipe.commands[0]}` };
  if (!semver.satisfies(version, recipe.accepts))
    return { fits: false, reason: `it is version ${version}, not ${recipe.accepts}` };
  return { fits: true, version };
}

// gcloud's kubectl delegates to a kubectl.<major>.<minor> beside it. It is recognized by those files, because running
// it would contact the user's cluster.
async function isDispatcher(path: string): Promise<boolean> {
  const target = await realpath(path);
  if (basename(target) !== 'kubectl') return false;
  return (await readdir(dirname(target))).some((name) => /^kubectl\.\d+\.\d+$/.test(name));
}
