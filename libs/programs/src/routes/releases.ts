import { hash } from 'node:crypto';
import { chmod, readFile, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { type Download, toPlatform } from '../downloads';
import { run } from '../host';
import type { Route, RouteContext } from './route';

const REPORT_EVERY = 5000;

export function releasesRoute(context: RouteContext): Route {
  const platform = toPlatform(process.platform, process.arch);
  return {
    source: "its makers' releases",
    offer(recipe) {
      const download = platform && recipe.release(platform, recipe.pin);
      return download && ((folder) => unpack(download, folder, context));
    },
  };
}

async function unpack(download: Download, folder: string, context: RouteContext): Promise<string> {
  const name = basename(download.url);
  const expected = findChecksum(await text(body(download.checksums, context)), name);
  if (!expected) throw new Error(`${basename(download.checksums)} has no SHA-256 for ${name}`);

  const file = join(folder, name);
  await writeFile(file, body(download.url, context));
  const actual = hash('sha256', await readFile(file));
  if (actual !== expected) throw new Error(`${name} has SHA-256 ${actual}, but the published one is ${expected}`);

  // macOS's tar also reads the zip files that etcd publishes for it.
  if (download.member) await run('tar', ['-xf', file, '-C', folder, download.member], context);
  const program = join(folder, download.member ?? name);
  await chmod(program, 0o755);
  return program;
}

export function findChecksum(checksums: string, name: string): string | undefined {
  const lines = checksums.trim().split('\n');
  for (const line of lines) {
    const [, digest, file] = /^([\da-f]{64})(?:\s+\*?(\S+))?$/i.exec(line.trim()) ?? [];
    if (digest && (file ? basename(file) === name : lines.length === 1)) return digest.toLowerCase();
  }
  return undefined;
}

// fetch gives up by itself on a server that is silent for five minutes.
async function* body(published: string, context: RouteContext): AsyncGenerator<Uint8Array> {
  const url = context.mirror ? `${context.mirror}/${published.slice('https://'.length)}` : published;
  let bytes = 0;
  const reporter = setInterval(
    () => context.onProgress(`  ${Math.round(bytes / 1e6)} MB of ${basename(url)} so far`),
    REPORT_EVERY,
  );
  try {
    const response = await fetch(url, { signal: context.signal });
    if (!response.ok || !response.body) {
      await response.body?.cancel();
      throw new Error(`HTTP ${response.status}`);
    }
    for await (const chunk of response.body as AsyncIterable<Uint8Array>) {
      bytes += chunk.length;
      yield chunk;
    }
  } catch (error) {
    const cause = error instanceof TypeError ? (error.cause ?? error) : error;
    throw new Error(`cannot download ${url}: ${(cause as Error).message}`, { cause: error });
  } finally {
    clearInterval(reporter);
  }
}
