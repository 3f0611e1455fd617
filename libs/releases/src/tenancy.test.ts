import { expect, test } from 'vitest';
import { accessOf, tenancyErrorOf, scopeOf } from './tenancy';

const tenancy = { namespace: 'belay', trustedNamespaces: ['platform'] };
const kubeConfig = { secretRef: { name: 'edge', key: 'value' } };
const release = (namespace, spec = {}) => ({ metadata: { namespace }, spec });

test.each([
  ['shop', {}, 'shop:default'],
  ['shop', { serviceAccountName: 'belay-helm' }, 'shop:belay-helm'],
  ['platform', {}, 'belay:belay-helm'],
  ['platform', { serviceAccountName: 'narrow', targetNamespace: 'shop' }, 'platform:narrow'],
  ['belay', {}, 'belay:default'],
])('a Release in %s with %j runs as %s', (namespace, spec, account) => {
  expect(accessOf(release(namespace, spec), tenancy)).toEqual({ user: `system:serviceaccount:${account}` });
});

test("a kubeconfig is read from the Release's namespace, and acts as its own user unless one is named", () => {
  const secret = { namespace: 'platform', name: 'edge', key: 'value' };
  expect(accessOf(release('platform', { kubeConfig }), tenancy)).toEqual({ kubeConfig: secret });
  expect(accessOf(release('platform', { kubeConfig, serviceAccountName: 'narrow' }), tenancy)).toEqual({
    kubeConfig: secret,
    user: 'system:serviceaccount:platform:narrow',
  });
});

test.each([
  ['shop', {}, false, undefined],
  ['shop', { targetNamespace: 'shop' }, false, undefined],
  ['shop', { targetNamespace: 'bank' }, true, undefined],
  ['shop', { targetNamespace: 'bank', kubeConfig }, false, 'shop'],
  ['platform', { targetNamespace: 'bank' }, false, undefined],
  ['platform', { kubeConfig }, false, undefined],
])('a Release in %s with %j: refused %s, contends within %s', (namespace, spec, isRefused, scope) => {
  expect(tenancyErrorOf(release(namespace, spec), tenancy) !== undefined).toBe(isRefused);
  expect(scopeOf(release(namespace, spec), tenancy)).toBe(scope);
});

test('a refusal names both namespaces, and both ways out', () => {
  expect(tenancyErrorOf(release('shop', { targetNamespace: 'bank' }), tenancy)).toMatch(
    /shop may not deploy to namespace bank.*Create it in bank.*add shop to BELAY_TRUSTED_NAMESPACES/,
  );
});

test('* trusts every namespace', () => {
  const open = { ...tenancy, trustedNamespaces: '*' };
  expect(tenancyErrorOf(release('shop', { targetNamespace: 'bank' }), open)).toBeUndefined();
});
