import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished, test, vi } from 'vitest';
import { AppProcess, startApp } from './app';

const SERVER = `
import { createServer } from 'node:http';
let asked = 0;
const server = createServer((_, response) => response.writeHead(++asked < 3 ? 503 : 200).end(String(asked)));
server.listen(0, '127.0.0.1', () => {
  console.log('not JSON');
  console.log(JSON.stringify({ msg: 'listening', url: 'http://127.0.0.1:' + server.address().port, env: process.env }));
});
process.on('SIGTERM', () => process.exit(0));`;

function optionsFor(source, env = { KUBECONFIG: '/dev/null' }) {
  const dir = mkdtempSync(join(tmpdir(), 'belay-app-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  writeFileSync(join(dir, 'main.mjs'), source);
  return { name: 'toy', bundle: join(dir, 'main.mjs'), env, logFile: join(dir, 'toy.log') };
}

async function start() {
  const app = await startApp(optionsFor(SERVER));
  onTestFinished(() => app.kill());
  return app;
}

test('an app is ready only once /readyz passes', async () => {
  const app = await start();
  expect(await (await fetch(app.url)).text()).toBe('4');
});

test('an app inherits no setting, and does not start without a kubeconfig of its own', async () => {
  vi.stubEnv('KUBECONFIG', '/nowhere/production');
  vi.stubEnv('BELAY_NAMESPACE', 'production');
  onTestFinished(() => void vi.unstubAllEnvs());

  expect(JSON.stringify((await start()).logs()[0].env)).not.toContain('production');
  expect(() => new AppProcess(optionsFor(SERVER, {}))).toThrow('needs a KUBECONFIG');
});

test('an app that exits at its start fails with the end of its log', async () => {
  const options = optionsFor('console.error("BELAY_LEASE is wrong"); process.exit(2)');
  await expect(startApp(options)).rejects.toThrow(/toy exited with status 2\. .*\nBELAY_LEASE is wrong$/);
});

test('a start that is called off leaves no process', async () => {
  const app = new AppProcess(optionsFor('setInterval(() => {}, 1000)'));
  await expect(app.ready(AbortSignal.abort())).rejects.toThrow('aborted');
  expect(await app.exited).toBe('was ended by SIGKILL');
});

test('a frozen app still shuts down in order', async () => {
  const app = await start();
  app.freeze();
  const state = async () => (await execa('ps', ['-o', 'stat=', '-p', String(app.pid)])).stdout;
  await expect.poll(state, { timeout: 30_000 }).toMatch(/^T/);

  expect(await app.stop()).toBe('exited with status 0');
});
