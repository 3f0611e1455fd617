import { chmod, mkdir, mkdtemp, readdir, realpath, rename, rm, stat, utimes } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Recipe } from './catalog';

const HEARTBEAT = 1000;
const ABANDONED_AFTER = 15_000;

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
 * Runs `work` with a scratch folder, after any other process's turn. The lock only saves downloads: should two
 * processes both take an abandoned one, each has its own folder and both publish the same program.
 */
export async function takeTurn<T>(
  cache: string,
  o: { signal: AbortSignal | undefined; onWait: () => void },
  work: (scratch: string) => Promise<T>,
): Promise<T> {
  const lock = join(cache, '.lock');
  await mkdir(cache, { recursive: true });
  for (let tries = 0; !(await tryLock(lock)); tries++) {
    if (tries === 0) o.onWait();
    await sleep(200, undefined, { signal: o.signal });
  }
  const held = [lock];
  const heartbeat = setInterval(() => {
    for (const path of held) utimes(path, new Date(), new Date()).catch(() => {});
  }, HEARTBEAT);
  try {
    for (const name of await readdir(cache)) {
      if (name.startsWith('.scratch-')) await removeIfAbandoned(join(cache, name));
    }
    const scratch = await mkdtemp(join(cache, '.scratch-'));
    held.unshift(scratch);
    return await work(scratch);
  } finally {
    for (const path of held) await remove(path);
    clearInterval(heartbeat);
  }
}

async function tryLock(lock: string): Promise<boolean> {
  await removeIfAbandoned(lock);
  try {
    await mkdir(lock);
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EEXIST') return false;
    throw error;
  }
}

async function removeIfAbandoned(path: string): Promise<void> {
  const touched = (await stat(path).catch(() => undefined))?.mtimeMs;
  // Either way round: the clock may have been set back.
  if (touched !== undefined && Math.abs(Date.now() - touched) > ABANDONED_AFTER) await remove(path);
}

// An installer that outlived its parent may still be writing. What cannot be removed now is removed next time.
async function remove(path: string): Promise<void> {
  await rm(path, { recursive: true, force: true }).catch(() => {});
}
