import { expect, test } from 'vitest';
import { diagnoseForFlux } from './diagnosis';

const read = (hasUnfinishedInstallHook?) => ({
  state: 'read',
  status: 'superseded',
  apis: [],
  hasUnfinishedInstallHook,
});

test.each([
  ['nothing is stored', [], false],
  ['the newest revision has one', [read(), read(), read(true)], true],
  ['only an older one has', [read(true), read(false)], false],
  ['the newest cannot be decoded', [read(true), { state: 'undecodable' }], false],
])('whether an install hook is unfinished when %s', (_, readings, expected) => {
  const revisions = readings.map((reading, at) => ({ revision: { number: at + 1, status: 'superseded' }, reading }));
  expect(diagnoseForFlux({ revisions, removedApis: [] }).hasUnfinishedInstallHook).toBe(expected);
});
