import { expect, test } from 'vitest';
import { crdPolicyOf, crdsOf, engineOptions, renderOptions } from './rendering';

const release = (spec: object): any => ({ metadata: { namespace: 'shop', name: 'web' }, spec });

test.each([
  [{}, false],
  [{ targetNamespace: 'shop' }, false],
  [{ targetNamespace: 'bank' }, true],
  [{ kubeConfig: {} }, true],
])('with the spec %j, a render omits the values from Secrets: %s', (spec, omitsSecrets) => {
  expect(renderOptions(release(spec))).toEqual({ omitsSecrets });
});

test.each([
  ['Skip', 'Create'],
  ['Create', 'Create'],
  ['CreateReplace', 'CreateReplace'],
])('with spec.crds %s, the engine has the policy %s', (crds, policy) => {
  expect(crdPolicyOf(crds)).toBe(policy);
});

test.each([
  [{ crds: 'Skip' }, 'install', 'Skip'],
  [{ crds: 'Skip' }, 'upgrade', 'Create'],
  [{}, 'install', 'Create'],
  [undefined, 'install', 'Create'],
])('with spec.install %j, an %s has the policy %s for CRDs', (install, operation, policy) => {
  expect(crdsOf(release({ crds: 'Create', install }), operation)).toBe(policy);
});

test.each([
  ['install', { timeout: 60_000, wait: false, skipHooks: true, cleanupOnFail: undefined }],
  ['upgrade', { timeout: 1000, wait: true, skipHooks: undefined, cleanupOnFail: true }],
  ['delete', { timeout: 2000 }],
  ['rollback', { timeout: 60_000, wait: true, skipHooks: undefined, cleanupOnFail: undefined }],
])('the %s has its own settings, and the general ones for the rest', (operation, options) => {
  const own = { install: { wait: false, skipHooks: true }, upgrade: { timeout: '1s', cleanupOnFail: true } };
  expect(
    engineOptions(release({ timeout: '1m', wait: true, deletion: { timeout: '2s' }, ...own }), 1, operation),
  ).toMatchObject(options);
});
