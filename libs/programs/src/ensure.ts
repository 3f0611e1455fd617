import { mkdtemp, stat } from 'node:fs/promises';
import { join } from 'node:path';
import which from 'which';
import { cachedPath, publish, withCacheLock } from './cache';
import { recipesFor, type ProgramName } from './catalog';
import { searchPath, type Host } from './host';
import { probe } from './probe';
import { aptRoute } from './routes/apt';
import { condaRoute } from './routes/conda';
import { releasesRoute } from './routes/releases';
import type { Route, RouteContext } from './routes/route';
import { readSettings, type RouteName } from './settings';

export interface EnsureOptions {
  onProgress?: (line: string) => void;
  signal?: AbortSignal;
  /** Where PATH and the settings are read. Defaults to this process's environment. */
  env?: NodeJS.ProcessEnv;
}

/** The search for one program: where it is, or why each place would not do. */
interface ProgramSearch {
  program: ProgramName;
  path?: string;
  failures: string[];
}

const ROUTES: Record<RouteName, (context: RouteContext) => Route> = {
  conda: condaRoute,
  apt: aptRoute,
  releases: releasesRoute,
};

/** Returns the absolute path of each program: from the cache, else from PATH, else installed into the cache. */
export async function ensurePrograms<P extends ProgramName>(
  names: readonly P[],
  { onProgress = () => {}, signal, env = process.env }: EnsureOptions = {},
): Promise<Record<P, string>> {
  const { cache, routes, mirror } = readSettings(env);
  const host = { env, signal };
  const searches = await Promise.all([...new Set(names)].map((program) => find(program, cache, host)));
  const missing = (): ProgramSearch[] => searches.filter(({ path }) => !path);

  if (missing().length > 0 && routes.length > 0) {
    const onWait = (): void => onProgress(`Waiting for another install into ${cache}`);
    await withCacheLock(cache, { signal, onWait }, async (scratch) => {
      const context = { ...host, scratch, mirror, onProgress };
      const open = routes.map((name) => ROUTES[name](context));
      for (const search of missing()) {
        // The process that held the lock before may have installed the program.
        search.path = (await findCached(search.program, cache)) ?? (await install(search, cache, open, context));
      }
    }).catch((error: unknown) => {
      signal?.throwIfAborted();
      const advice = 'Set BELAY_CACHE_DIR to a folder that you can write to.';
      throw new Error(`Cannot install programs into ${cache}: ${(error as Error).message}. ${advice}`, {
        cause: error,
      });
    });
  }

  if (missing().length > 0) throw new Error(missing().map(explain).join('\n\n'));
  return Object.fromEntries(searches.map(({ program, path }) => [program, path])) as Record<P, string>;
}

async function findCached(program: ProgramName, cache: string): Promise<string | undefined> {
  for (const recipe of recipesFor(program)) {
    const path = cachedPath(cache, recipe);
    if ((await which(path, { nothrow: true })) && (await stat(path)).size > 0) return path;
  }
  return undefined;
}

// The cache comes first: it was checked on the way in, so a warm start runs no process.
async function find(program: ProgramName, cache: string, host: Host): Promise<ProgramSearch> {
  const cached = await findCached(program, cache);
  if (cached) return { program, path: cached, failures: [] };
  const failures: string[] = [];
  for (const recipe of recipesFor(program)) {
    for (const path of await searchPath(recipe.commands, host)) {
      try {
        await probe(path, recipe, host);
        return { program, path, failures: [] };
      } catch (error) {
        host.signal?.throwIfAborted();
        failures.push(`${path}: ${(error as Error).message}`);
      }
    }
  }
  return { program, failures: failures.length > 0 ? failures : ['PATH: not there'] };
}

async function install(
  search: ProgramSearch,
  cache: string,
  routes: Route[],
  context: RouteContext,
): Promise<string | undefined> {
  const [recipe] = recipesFor(search.program);
  for (const route of routes) {
    const fetchInto = route.offer(recipe);
    if (!fetchInto) continue;
    context.onProgress(`Installing ${recipe.commands[0]} from ${route.source}`);
    try {
      const file = await fetchInto(await mkdtemp(join(context.scratch, 'program-')));
      const version = await probe(file, recipe, context);
      const path = cachedPath(cache, recipe);
      await publish(file, path);
      context.onProgress(`  ${version} is in ${path}`);
      return path;
    } catch (error) {
      context.signal?.throwIfAborted();
      search.failures.push(`${route.source}: ${(error as Error).message}`);
      context.onProgress(`  ${(error as Error).message}`);
    }
  }
  return undefined;
}

function explain({ program, failures }: ProgramSearch): string {
  const [{ commands, pin, accepts, conda, debian, homepage }] = recipesFor(program);
  return [
    `Cannot find or install ${commands[0]} ${pin}.`,
    ...[...new Set(failures)].map((failure) => `  - ${failure}`),
    `Put version ${accepts} on PATH as ${commands.join(' or ')}. You can get it from:`,
    ...(conda ? [`  - conda-forge's package ${conda}=${pin}`] : []),
    ...(debian ? [`  - Debian's package ${debian.package}, as /${debian.path}`] : []),
    `  - ${homepage}`,
  ].join('\n');
}
