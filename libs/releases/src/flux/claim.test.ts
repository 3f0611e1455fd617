import { sampleHelmRelease } from '@belay/flux';
import { expect, test } from 'vitest';
import { fluxClaimOf } from './claim';

const claimOf = (trusted: boolean, spec: object, status: object = {}) =>
  fluxClaimOf(sampleHelmRelease({ spec, status }), { namespace: 'belay', trustedNamespaces: trusted ? ['shop'] : [] });

test.each([
  [false, {}, 'belay:belay-helm', [], 'shop'],
  [false, { serviceAccountName: 'ci' }, 'shop:ci', [], undefined],
  [false, { targetNamespace: 'prod' }, 'shop:default', ['prod'], undefined],
  [false, { storageNamespace: 'state' }, 'shop:default', ['state'], undefined],
  [false, { storageNamespace: 'a', targetNamespace: 'b', serviceAccountName: 'ci' }, 'shop:ci', ['a', 'b'], undefined],
  [true, { storageNamespace: 'a', targetNamespace: 'b' }, 'belay:belay-helm', [], undefined],
  [true, { targetNamespace: 'prod', serviceAccountName: 'ci' }, 'shop:ci', [], undefined],
])(
  'trusted %s, %j acts as %s and must have permissions in %j',
  (trusted, spec, account, otherNamespaces, confinedTo) => {
    const access = { user: `system:serviceaccount:${account}` };
    expect(claimOf(trusted, spec)).toMatchObject({ cluster: 'local', access, otherNamespaces, confinedTo });
  },
);

test.each([
  [{ namespace: 'flux-system', name: 'helm-controller' }, {}, 'flux-system:helm-controller', [], 'shop'],
  [{ namespace: 'flux-system', name: 'helm-controller' }, { targetNamespace: 'b' }, 'shop:default', ['b'], undefined],
  [{ name: 'tenant' }, {}, 'shop:tenant', [], undefined],
  [{ name: 'tenant' }, { targetNamespace: 'b' }, 'shop:tenant', ['b'], undefined],
  [{ name: 'tenant' }, { serviceAccountName: 'ci' }, 'shop:ci', [], undefined],
])("with Flux's account %j, a tenant's %j acts as %s", (fluxAccount, spec, account, otherNamespaces, confinedTo) => {
  const claim = fluxClaimOf(sampleHelmRelease({ spec }), { namespace: 'belay', trustedNamespaces: [], fluxAccount });
  expect(claim).toMatchObject({ access: { user: `system:serviceaccount:${account}` }, otherNamespaces, confinedTo });
});

test('a status that points elsewhere is held to the same rule as a spec', () => {
  expect(claimOf(false, {}, { storageNamespace: 'kube-system' })).toMatchObject({
    access: { user: 'system:serviceaccount:shop:default' },
    otherNamespaces: ['kube-system'],
  });
});

test("a remote claim has only its kubeconfig's permissions, and a tenant's contends only within its namespace", () => {
  const spec = { kubeConfig: { secretRef: { name: 'edge' } }, storageNamespace: 'state' };
  expect(claimOf(false, spec)?.access).toEqual({ kubeConfig: { namespace: 'shop', name: 'edge', key: 'value' } });
  expect(claimOf(false, spec)).toMatchObject({ cluster: undefined, scope: 'shop', otherNamespaces: [] });
  expect(claimOf(true, spec)?.scope).toBeUndefined();
});

test('a cluster that Flux reaches with its cloud identity is never taken for the local one', () => {
  expect(claimOf(true, { kubeConfig: { configMapRef: { name: 'edge' } } })).toBeUndefined();
});

test('a remote claim impersonates the ServiceAccount that it names', () => {
  const claim = claimOf(false, { kubeConfig: { secretRef: { name: 'edge' } }, serviceAccountName: 'ci' });
  expect(claim?.access.user).toBe('system:serviceaccount:shop:ci');
});

test('a claim tells the storage from the target', () => {
  expect(claimOf(true, { releaseName: 'web', storageNamespace: 'a', targetNamespace: 'b' })).toMatchObject({
    storage: { namespace: 'a', name: 'web' },
    target: { namespace: 'b', name: 'web' },
  });
});
