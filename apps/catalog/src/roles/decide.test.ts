import { expect, test } from 'vitest';
import { rulesOf } from './decide';

const crds: any = ['sites.example.com', 'dbs.apps.example.com'].map((name) => ({ metadata: { name } }));

test.each([
  ['belay-catalog-instances', 'get list watch patch', 'patch'],
  ['belay-catalog-edit', 'get list watch create update patch delete deletecollection', 'get'],
  ['belay-catalog-view', 'get list watch', 'get'],
] as const)('%s has its verbs on every kind, in the order of their names', (role, verbs, onStatus) => {
  expect(rulesOf(role, crds)).toEqual([
    { apiGroups: ['apps.example.com'], resources: ['dbs'], verbs: verbs.split(' ') },
    { apiGroups: ['apps.example.com'], resources: ['dbs/status'], verbs: [onStatus] },
    { apiGroups: ['example.com'], resources: ['sites'], verbs: verbs.split(' ') },
    { apiGroups: ['example.com'], resources: ['sites/status'], verbs: [onStatus] },
  ]);
});
