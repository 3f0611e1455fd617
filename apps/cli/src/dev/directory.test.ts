import { spawnSync } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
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

function leaveRun(pid) {
  const { kubeconfig, state } = claimDirectory(dir);
  mkdirSync(state);
  writeKubeconfig(kubeconfig, { server: 'https://127.0.0.1:1', ca: '', token: 'token' });
  writeFileSync(join(dir, '.belay-dev', 'pid'), String(pid));
  return [kubeconfig, state];
}

test("what a killed run left is cleared away, and the user's files are not", () => {
  const left = leaveRun(spawnSync('true').pid);
  mkdirSync(join(dir, 'state'));
  writeFileSync(join(dir, 'etcd.log'), 'mine');

  claimDirectory(dir);

  expect(left.filter(existsSync)).toEqual([]);
  expect(readdirSync(dir).sort()).toEqual(['.belay-dev', 'etcd.log', 'state']);
});

test('a directory that a running process holds is refused untouched', () => {
  const left = leaveRun(process.ppid);
  expect(() => claimDirectory(dir)).toThrow('in use by another belay dev');
  expect(left.filter(existsSync)).toEqual(left);
});

test.each([
  ['of another cluster', 'clusters: [{name: production}]\nusers: [{name: me}]'],
  ['with a cluster added', 'clusters: [{name: belay-sandbox}, {name: production}]\nusers: [{name: belay-sandbox}]'],
  ['that is no YAML', '{{ notes'],
])('a kubeconfig %s is not overwritten', (_, text) => {
  writeFileSync(join(dir, 'kubeconfig'), text);
  expect(() => claimDirectory(dir)).toThrow('a kubeconfig that belay dev did not write');
  expect(readFileSync(join(dir, 'kubeconfig'), 'utf8')).toBe(text);
  expect(readdirSync(dir)).toEqual(['kubeconfig']);
});

test('a link in the place of the kubeconfig is not followed', () => {
  symlinkSync(join(dir, 'elsewhere'), join(dir, 'kubeconfig'));
  expect(() => claimDirectory(dir)).toThrow('did not write');
});

test('a file given as the directory is refused by name', () => {
  const file = join(dir, 'notes');
  writeFileSync(file, 'mine');
  expect(() => claimDirectory(file)).toThrow(`Cannot use ${file}: `);
});
