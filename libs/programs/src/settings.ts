import { homedir } from 'node:os';
import { isAbsolute, join, resolve } from 'node:path';
import * as z from 'zod';

const ROUTES = ['conda', 'apt', 'releases'] as const;
export type RouteName = (typeof ROUTES)[number];

export interface InstallSettings {
  /** This platform's folder in the cache. */
  cache: string;
  routes: RouteName[];
  mirror: string | undefined;
}

// A mirror must have no credentials, because its address appears in errors.
const BAD_MIRROR = 'must be an http or https URL without credentials';

const schema = z.object({
  BELAY_INSTALL_FROM: z
    .string()
    .default(ROUTES.join())
    .transform((text) => (text === 'none' ? [] : text.split(',').map((name) => name.trim())))
    .pipe(z.array(z.enum(ROUTES, `must be "none" or a comma-separated list of ${ROUTES.join(', ')}`))),
  BELAY_RELEASE_MIRROR: z
    .url({ error: BAD_MIRROR })
    .regex(/^https?:\/\/[^@]*$/, BAD_MIRROR)
    .optional(),
});

export function readSettings(env: NodeJS.ProcessEnv): InstallSettings {
  const parsed = schema.safeParse(Object.fromEntries(Object.entries(env).filter(([, value]) => value)));
  if (!parsed.success) {
    const problems = parsed.error.issues.map((issue) => `${String(issue.path[0])} ${issue.message}.`);
    throw new Error([...new Set(problems)].join('\n'));
  }
  return {
    cache: join(cacheRoot(env), 'programs', `${process.platform}-${process.arch}`),
    routes: parsed.data.BELAY_INSTALL_FROM,
    mirror: parsed.data.BELAY_RELEASE_MIRROR?.replace(/\/+$/, ''),
  };
}

function cacheRoot({ BELAY_CACHE_DIR, XDG_CACHE_HOME, HOME }: NodeJS.ProcessEnv): string {
  if (BELAY_CACHE_DIR) return resolve(BELAY_CACHE_DIR);
  // The XDG specification says to ignore a relative path.
  return join(
    XDG_CACHE_HOME && isAbsolute(XDG_CACHE_HOME) ? XDG_CACHE_HOME : join(HOME || homedir(), '.cache'),
    'belay',
  );
}
