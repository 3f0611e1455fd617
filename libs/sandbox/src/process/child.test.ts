import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { build } from 'esbuild';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { Child } from './child';

const PARENT = `
import { Child } from './child';
process.on('SIGINT', () => console.log('interrupted'));
const args = ['-e', 'console.log("up"); setInterval(() => {}, 1000)'];
const child = new Child({ name: 'child', command: process.execPath, args, logFile: process.argv[2] });
await child.waitUntil(() => child.output().includes('up'));
console.log(child.pid);`;

const dir = mkdtempSync(join(tmpdir(), 'belay-child-'));
const parentFile = join(dir, 'parent.mjs');
const logFile = join(dir, 'child.log');

beforeAll(async () => {
  const stdin = { contents: PARENT, resolveDir: import.meta.dirname };
  await build({ stdin, outfile: parentFile, bundle: true, platform: 'node', format: 'esm' });
});
afterAll(() => rmSync(dir, { recursive: true }));

/** A killed process that nobody has reaped yet is still listed, as Z. */
const isAlive = async (pid) => /^[^Z]/.test((await execa('ps', ['-o', 'stat=', '-p', pid], { reject: false })).stdout);

test.each([
  ['with the usual PATH', process.env.PATH],
  ['where there is no setpriv', dir],
])("%s, a child is spared its parent's Ctrl-C and dies of its SIGKILL", async (_, PATH) => {
  const parent = execa(process.execPath, [parentFile, logFile], { env: { PATH }, detached: true, reject: false });
  onTestFinished(() => void parent.kill('SIGKILL'));
  const lines = parent.iterable()[Symbol.asyncIterator]();
  const { value: pid } = await lines.next();

  // A terminal signals the whole foreground group.
  process.kill(-parent.pid, 'SIGINT');
  expect((await lines.next()).value).toBe('interrupted');
  expect(await isAlive(pid)).toBe(true);

  process.kill(-parent.pid, 'SIGKILL');
  await expect.poll(() => isAlive(pid), { timeout: 30_000 }).toBe(false);
});

test('a program that is not there fails its start by name', async () => {
  const child = new Child({ name: 'ghost', command: join(dir, 'no-such-program'), args: [], logFile });
  await expect(child.waitUntil(() => false)).rejects.toThrow(/^ghost .*no-such-program/s);
});
