import { spawnSync } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { writeKubeconfig } from '@belay/sandbox';
import { beforeEach, expect, test } from 'vitest';
import { claimDirectory } from './directory';

let dir;
beforeEach(() => {
  dir = mkdtempSync(join(tmpdir(), 'belay-dev-'));
  return () => rmSync(dir, { recursive: true });
});

async function leaveRun(pid) {
  const { kubeconfig, state } = await claimDirectory(dir);
  mkdirSync(state);
  writeKubeconfig(kubeconfig, { server: 'https://127.0.0.1:1', ca: '', token: 'token' });
  writeFileSync(join(dir, '.belay-dev', 'pid'), String(pid));
  return [kubeconfig, state];
}

test("what a killed run left is cleared away, and the user's files are not", async () => {
  const left = await leaveRun(spawnSync('true').pid);
  mkdirSync(join(dir, 'state'));
  writeFileSync(join(dir, 'etcd.log'), 'mine');

  await claimDirectory(dir);

  expect(left.filter(existsSync)).toEqual([]);
  expect(readdirSync(dir).sort()).toEqual(['.belay-dev', 'etcd.log', 'state']);
});

test('a directory that a running process holds is refused untouched', async () => {
  const left = await leaveRun(process.ppid);
  await expect(claimDirectory(dir)).rejects.toThrow('in use by another belay dev');
  expect(left.filter(existsSync)).toEqual(left);
});

test('a run that was killed while it wrote its pid does not keep the directory', async () => {
  const left = await leaveRun('');
  const lock = join(dir, '.belay-dev', 'pid.lock');
  mkdirSync(lock);
  utimesSync(lock, 0, 0);

  await claimDirectory(dir);

  expect([...left, lock].filter(existsSync)).toEqual([]);
});

test.each([
  ['of another cluster', 'clusters: [{name: production}]\nusers: [{name: me}]'],
  ['with a cluster added', 'clusters: [{name: belay-sandbox}, {name: production}]\nusers: [{name: belay-sandbox}]'],
  ['that is no YAML', '{{ notes'],
])('a kubeconfig %s is not overwritten', async (_, text) => {
  writeFileSync(join(dir, 'kubeconfig'), text);
  await expect(claimDirectory(dir)).rejects.toThrow('a kubeconfig that belay dev did not write');
  expect(readFileSync(join(dir, 'kubeconfig'), 'utf8')).toBe(text);
  expect(readdirSync(dir)).toEqual(['kubeconfig']);
});

test('a link in the place of the kubeconfig is not followed', async () => {
  symlinkSync(join(dir, 'elsewhere'), join(dir, 'kubeconfig'));
  await expect(claimDirectory(dir)).rejects.toThrow('did not write');
});

test('a file given as the directory is refused by name', async () => {
  const file = join(dir, 'notes');
  writeFileSync(file, 'mine');
  await expect(claimDirectory(file)).rejects.toThrow(`Cannot use ${file}: `);
});
