import { expect, test } from 'vitest';
import { toHistory, toRevision } from './history';

const secret = (version: string, labels = {}, name = `sh.helm.release.v1.web.v${version}`) => ({
  metadata: {
    ...{ name, namespace: 'shop', uid: 'u', resourceVersion: '1', creationTimestamp: '2030-01-01T00:00:00Z' },
    labels: { owner: 'helm', name: 'web', status: 'deployed', version, ...labels },
  },
});

test('a history is in order of number, not of name', () => {
  expect(toHistory([secret('10'), secret('9'), secret('x')]).map(({ number }) => number)).toEqual([9, 10]);
});

test.each([
  ['has another owner', secret('1', { owner: 'me' })],
  ['has no release name', secret('1', { name: undefined })],
  ['is a copy under another name', secret('1', {}, 'backup')],
])('a Secret that %s is no revision', (_case, object) => {
  expect(toRevision(object)).toBeUndefined();
});

test('odd labels do not hide a revision', () => {
  const revision = toRevision(secret('1', { status: 'odd', modifiedAt: 'yesterday' }));
  expect(revision).toMatchObject({ number: 1, status: 'unknown' });
  expect(revision).not.toHaveProperty('modifiedAt');
});
