import { expect, test } from 'vitest';
import { declaredLocation, destinationOf, locationOf } from './location';
import { sampleHelmRelease } from './sample';

test.each([
  [{}, 'web', 'shop', 'shop'],
  [{ releaseName: '', targetNamespace: '', storageNamespace: '' }, 'web', 'shop', 'shop'],
  [{ targetNamespace: 'prod' }, 'prod-web', 'shop', 'prod'],
  [{ targetNamespace: 'shop' }, 'shop-web', 'shop', 'shop'],
  [{ targetNamespace: 'prod', releaseName: 'site' }, 'site', 'shop', 'prod'],
  [{ storageNamespace: 'state' }, 'web', 'state', 'shop'],
  [{ releaseName: 'x'.repeat(53) }, 'x'.repeat(53), 'shop', 'shop'],
])('%j names release %s, stored in %s and deployed to %s', (spec, name, storageNamespace, targetNamespace) => {
  expect(locationOf(sampleHelmRelease({ spec }))).toEqual({ name, storageNamespace, targetNamespace });
});

test('a name over 53 characters is shortened as Flux shortens it', () => {
  const release = sampleHelmRelease({
    metadata: { name: 'postgres-primary-cluster' },
    spec: { targetNamespace: 'tenant-acme-corporation-staging' },
  });
  expect(locationOf(release).name).toBe('tenant-acme-corporation-staging-postgres-d7e478fa3e10');
});

test('after an edit that moves it, the release is where the status says', () => {
  const release = sampleHelmRelease({
    spec: { releaseName: 'new', storageNamespace: 'new-state', targetNamespace: 'new-target' },
    status: { storageNamespace: 'state', history: [{ name: 'old', namespace: 'target' }, { name: 'older' }] },
  });
  expect(locationOf(release)).toEqual({ name: 'old', storageNamespace: 'state', targetNamespace: 'target' });
  expect(declaredLocation(release)).toEqual({
    name: 'new',
    storageNamespace: 'new-state',
    targetNamespace: 'new-target',
  });
});

const secret = { namespace: 'shop', name: 'edge' };
test.each([
  [undefined, { cluster: 'local' }],
  [{ secretRef: { name: 'edge' } }, { cluster: 'remote', secret, keys: ['value', 'value.yaml'] }],
  [{ secretRef: { name: 'edge', key: 'admin' } }, { cluster: 'remote', secret, keys: ['admin'] }],
  [{ configMapRef: { name: 'edge' } }, { cluster: 'out of reach' }],
  [{ secretRef: 'edge' }, { cluster: 'out of reach' }],
])('kubeConfig %j leads to %j', (kubeConfig, expected) => {
  expect(destinationOf(sampleHelmRelease({ spec: { kubeConfig } }))).toEqual(expected);
});
