import { expect, test } from 'vitest';
import { inventoryOf } from './helm-release';
import { sampleHelmRelease, suspendedBy } from './sample';

test('values, and managed fields other than spec.suspend, are not kept', () => {
  const managedFields = [
    { manager: 'kustomize-controller', fieldsV1: { 'f:spec': { 'f:values': { 'f:password': {} } } } },
    {
      manager: 'flux',
      operation: 'Update',
      fieldsV1: { 'f:metadata': {}, 'f:spec': { 'f:suspend': {}, 'f:chart': {} } },
    },
    { manager: 'helm-controller' },
  ];
  const release = sampleHelmRelease({ metadata: { managedFields }, spec: { values: { password: 'x' } } });
  expect(release.spec).toEqual({});
  expect(release.metadata.managedFields).toEqual(suspendedBy('flux'));
});

test('a status of another shape does not hide the object', () => {
  const status = { history: 'none', conditions: [{}], inventory: { entries: null }, observedGeneration: 3 };
  expect(sampleHelmRelease({ status }).status).toEqual({ observedGeneration: 3 });
});

test.each([{ suspend: 'true' }, { storageNamespace: 7 }, { kubeConfig: 'edge' }])('%j is not guessed at', (spec) => {
  expect(() => sampleHelmRelease({ spec })).toThrow();
});

test.each([
  ['shop_web__ConfigMap', 'v1', [{ apiVersion: 'v1', kind: 'ConfigMap', namespace: 'shop', name: 'web' }]],
  ['shop_web_apps_Deployment', 'v1', [{ apiVersion: 'apps/v1', kind: 'Deployment', namespace: 'shop', name: 'web' }]],
  [
    '_web__view_rbac.authorization.k8s.io_ClusterRole',
    'v1',
    [{ apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', name: 'web:view' }],
  ],
  ['nonsense', 'v1', []],
])('the inventory entry %s', (id, v, expected) => {
  expect(inventoryOf(sampleHelmRelease({ status: { inventory: { entries: [{ id, v }] } } }))).toEqual(expected);
});
