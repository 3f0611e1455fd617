import { chmod, mkdir, mkdtemp, readdir, realpath, rename, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { LockOptions } from 'proper-lockfile';
import type { Recipe } from './catalog';

/** The holder refreshes a lock every second. Losing one is harmless, as `withCacheLock` explains. */
const LOCKING = { stale: 15_000, update: 1000, onCompromised: (): void => {} };

export function cachedPath(cache: string, recipe: Recipe): string {
  const [command] = recipe.commands;
  return join(cache, `${command}-${recipe.pin}`, command);
}

/** One rename publishes a program, so whatever is in the cache is complete. */
export async function publish(file: string, path: string): Promise<void> {
  const source = await realpath(file);
  await chmod(source, 0o755);
  await mkdir(dirname(path), { recursive: true });
  await rename(source, path);
}

/**
 * Runs `work` with a scratch folder, once no other process is installing. The lock only saves downloads: if two
 * processes both take over a stale lock, each has its own folder and both publish the same program.
 */
export async function withCacheLock<T>(
  cache: string,
  { signal, onWait }: { signal: AbortSignal | undefined; onWait: () => void },
  work: (scratch: string) => Promise<T>,
): Promise<T> {
  // Importing the package installs signal handlers, which a run with a warm cache should not get.
  const { default: locks } = await import('proper-lockfile');
  const optionsFor = (folder: string): LockOptions => ({ ...LOCKING, lockfilePath: join(folder, '.lock') });
  const lock = async (folder: string): Promise<() => Promise<void>> => {
    await removeFutureLock(folder);
    return locks.lock(folder, optionsFor(folder));
  };

  await mkdir(cache, { recursive: true });
  let unlock = await lock(cache).catch(ignoreIfLocked);
  if (!unlock) onWait();
  while (!unlock) {
    await sleep(200, undefined, { signal });
    unlock = await lock(cache).catch(ignoreIfLocked);
  }

  const cleanUps = [unlock];
  try {
    for (const name of (await readdir(cache)).filter((each) => each.startsWith('.scratch-'))) {
      const folder = join(cache, name);
      await removeFutureLock(folder);
      if (!(await locks.check(folder, optionsFor(folder)).catch(() => true))) await remove(folder);
    }
    const scratch = await mkdtemp(join(cache, '.scratch-'));
    cleanUps.unshift(await lock(scratch), () => remove(scratch));
    return await work(scratch);
  } finally {
    for (const cleanUp of cleanUps) await cleanUp().catch(() => {});
  }
}

/** A lock that was left just before the clock was set back would not become stale until the clock had caught up. */
async function removeFutureLock(folder: string): Promise<void> {
  const lock = await stat(join(folder, '.lock')).catch(() => undefined);
  if (lock && lock.mtimeMs > Date.now() + LOCKING.stale) await remove(join(folder, '.lock'));
}

function ignoreIfLocked(error: NodeJS.ErrnoException): undefined {
  if (error.code !== 'ELOCKED') throw error;
}

// An installer that outlived its parent may still be writing. What cannot be removed now is removed next time.
async function remove(path: string): Promise<void> {
  await rm(path, { recursive: true, force: true }).catch(() => {});
}
