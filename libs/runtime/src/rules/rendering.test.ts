import { expect, test } from 'vitest';
import { crdPolicyOf, renderOptions } from './rendering';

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
  expect(crdPolicyOf(release({ crds }))).toBe(policy);
});
