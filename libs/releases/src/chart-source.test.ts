import { expect, test } from 'vitest';
import { describeSource, sourceOf, sourceReaderOf } from './chart-source';

const releaseOf = (sourceRef, spec = {}) => ({
  metadata: { namespace: 'shop' },
  spec: { chart: { sourceRef }, ...spec },
});

test("a source is in the Release's namespace unless it names another", () => {
  expect(sourceOf(releaseOf(undefined))).toBeUndefined();
  const source = sourceOf(releaseOf({ kind: 'HelmChart', name: 'web' }));
  expect(source).toEqual({
    apiVersion: 'source.toolkit.fluxcd.io/v1',
    kind: 'HelmChart',
    namespace: 'shop',
    name: 'web',
  });
  expect(describeSource(source)).toBe('HelmChart shop/web');
});

test.each([
  ['shop', [], {}, undefined],
  ['flux', ['shop'], {}, undefined],
  ['flux', ['flux'], {}, 'system:serviceaccount:shop:default'],
  ['flux', [], { serviceAccountName: 'belay' }, 'system:serviceaccount:shop:belay'],
  ['flux', [], { kubeConfig: { secretRef: { name: 'edge' } } }, 'system:serviceaccount:shop:default'],
])(
  'a source in %s, with %j trusted and the spec %j, must be open to %s',
  (namespace, trustedNamespaces, spec, user) => {
    const release = releaseOf({ kind: 'HelmChart', name: 'web', namespace }, spec);
    expect(sourceReaderOf(release, sourceOf(release), { namespace: 'belay', trustedNamespaces })).toBe(user);
  },
);
