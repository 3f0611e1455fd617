import { mkdir, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import type { HelmMajor } from '../runner/program';
import type { Scratch } from '../runner/scratch';

/**
 * Helm's post-renderer must be a program. This one only passes the manifest to us and our result back, over a
 * descriptor that it inherits through helm. It accepts a result only if it ends in a NUL. Otherwise, if we died
 * halfway, Helm would delete the objects that are missing from it.
 */
const RELAY = `
const channel = new (require('node:net').Socket)({ fd: 3, allowHalfOpen: true });
const chunks = [];
process.stdin.pipe(channel);
channel.on('data', (chunk) => chunks.push(chunk));
channel.on('end', () => {
  const answer = Buffer.concat(chunks);
  if (answer.at(-1) !== 0) process.exit(1);
  process.stdout.write(answer.subarray(0, -1));
});
`;

const PLUGIN = {
  apiVersion: 'v1',
  type: 'postrenderer/v1',
  name: 'belay',
  version: '1.0.0',
  runtime: 'subprocess',
  // Helm splits a command at its spaces before it expands it.
  runtimeConfig: { platformCommand: [{ command: '${HELM_PLUGIN_DIR}/node', args: ['${HELM_PLUGIN_DIR}/relay.cjs'] }] },
};

/** Puts the relay where this run's helm looks for plugins, and returns the flags that make helm use it. */
export async function relayFlags(scratch: Pick<Scratch, 'dir'>, major: HelmMajor): Promise<string[]> {
  const dir = join(scratch.dir, ...(major === 3 ? [] : ['data', 'plugins']), PLUGIN.name);
  await mkdir(dir, { recursive: true });
  await writeFile(join(dir, 'relay.cjs'), RELAY);
  if (major === 3) return [`--post-renderer=${process.execPath}`, `--post-renderer-args=${join(dir, 'relay.cjs')}`];
  await symlink(process.execPath, join(dir, 'node'));
  await writeFile(join(dir, 'plugin.yaml'), JSON.stringify(PLUGIN));
  return [`--post-renderer=${PLUGIN.name}`];
}

/** Answers the relay. Resolves with the error of `render`, if any, which Helm would not pass on. */
export async function answerRelay(channel: Duplex, render: (manifest: string) => Promise<string>): Promise<unknown> {
  channel.allowHalfOpen = true;
  // Errors on the channel are ignored, because helm can exit at any moment and then reports the cause itself.
  channel.on('error', () => undefined);
  const chunks: Buffer[] = [];
  channel.on('data', (chunk: Buffer) => chunks.push(chunk));
  await new Promise((resolve) => channel.once('end', resolve).once('close', resolve));
  if (channel.destroyed) return undefined;
  try {
    channel.end(`${await render(Buffer.concat(chunks).toString())}\0`);
    return undefined;
  } catch (error) {
    channel.end();
    return error;
  }
}
