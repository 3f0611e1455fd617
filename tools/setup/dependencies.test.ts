import { expect, test } from 'vitest';
import { needsInstall } from './dependencies.mjs';
import { scratchWorkspace } from './scratch';

const zod = { version: '4.0.0', integrity: 'a' };
const fsevents = { version: '2.0.0', optional: true };
const lock = { 'package-lock.json': { packages: { '': { version: '1.0.0' }, zod, fsevents } } };
const installed = (packages: object) => ({ 'node_modules/.package-lock.json': { packages } });

test.each([
  ['is missing', {}, true],
  ['is half installed', { 'node_modules/zod/index.js': '' }, true],
  ['lacks a package', installed({}), true],
  ['has another version', installed({ zod: { ...zod, version: '3.0.0' } }), true],
  ['has other contents', installed({ zod: { ...zod, integrity: 'b' } }), true],
  ['has a package that was removed', installed({ zod, yaml: zod }), true],
  ['lacks only an optional package', installed({ zod }), false],
  ['matches the lock file', installed({ zod, fsevents }), false],
])('node_modules that %s', (_, files, expected) => {
  expect(needsInstall(scratchWorkspace({ files: { ...lock, ...files } }))).toBe(expected);
});

test('node_modules that is a symlink is never reinstalled', () => {
  expect(needsInstall(scratchWorkspace({ link: ['node_modules'], files: lock }))).toBe(false);
});
