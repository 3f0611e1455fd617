import { realpath } from 'node:fs/promises';
import { basename, isAbsolute } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { execa } from 'execa';
import which from 'which';

/** The environment in which programs are looked for and run. */
export interface Host {
  env: NodeJS.ProcessEnv;
  signal: AbortSignal | undefined;
}

const INSTALL_TIMEOUT = 15 * 60_000;

/** Every distinct match, in the order of `commands` and then of PATH. Relative entries of PATH are not trusted. */
export async function searchPath(commands: readonly string[], host: Host): Promise<string[]> {
  const options = { path: host.env['PATH'] ?? '', all: true, nothrow: true } as const;
  const matches = await Promise.all(commands.map((command) => which(command, options)));
  const found = new Map<string, string>();
  for (const path of matches.flatMap((paths) => paths ?? []).filter(isAbsolute)) {
    const target = await realpath(path);
    if (!found.has(target)) found.set(target, path);
  }
  return [...found.values()];
}

/** Returns all that the command printed. On failure, throws one line that ends with the last of its output. */
export async function run(
  command: string,
  args: string[],
  host: Host,
  { env, cwd, timeout = INSTALL_TIMEOUT }: { env?: NodeJS.ProcessEnv; cwd?: string; timeout?: number } = {},
): Promise<string> {
  const result = await execa(command, args, {
    env: { ...host.env, ...env },
    extendEnv: false,
    cwd,
    timeout,
    cancelSignal: host.signal,
    stdin: 'ignore',
    all: true,
    reject: false,
  });
  host.signal?.throwIfAborted();
  if (!result.failed) return result.all;
  const cause = result.timedOut
    ? `no result after ${timeout / 1000}s`
    : lastLines(result.all ?? '') || (result.code ?? result.signal ?? `exit status ${result.exitCode}`);
  throw new Error(`${basename(command)} failed: ${cause}`);
}

function lastLines(output: string): string {
  const lines = stripVTControlCharacters(output).trim().split('\n').slice(-4);
  return lines
    .join(' ')
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .trim()
    .slice(-400);
}
