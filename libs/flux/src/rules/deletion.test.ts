import { expect, test } from 'vitest';
import { sampleHelmRelease, suspendedBy } from '../sample';
import { canFluxUninstall, hasRestoredFinalizer, isRenderedFor, lacksHistory } from './deletion';
import { suspensionOf } from './suspension';

const history = [{ name: 'web' }];

test.each([
  [{ storageNamespace: 'shop', history }, true, false],
  [{ storageNamespace: 'shop', history: [] }, false, true],
  [{ storageNamespace: 'shop' }, false, true],
  [{ history }, false, false],
])('with the status %j, Flux can uninstall: %s, and lacks its history: %s', (status, can, lacks) => {
  const release = sampleHelmRelease({ status });
  expect([canFluxUninstall(release), lacksHistory(release)]).toEqual([can, lacks]);
});

const labels = (name: string, namespace: string) =>
  `  labels:\n    helm.toolkit.fluxcd.io/name: ${name}\n    helm.toolkit.fluxcd.io/namespace: ${namespace}\n`;

test.each([
  [labels('web', 'shop'), true],
  [labels('"web"', "'shop'"), true],
  ['{"helm.toolkit.fluxcd.io/name": "web", "helm.toolkit.fluxcd.io/namespace":"shop"}', true],
  [labels('web-2', 'shop'), false],
  [labels('web', 'other'), false],
  [labels('shop', 'web'), false],
  ['  name: web\n  namespace: shop\n', false],
])('a manifest with %j is rendered for shop/web: %s', (manifest, expected) => {
  expect(isRenderedFor(sampleHelmRelease(), manifest)).toBe(expected);
});

const adding = (manager: string, finalizer = 'finalizers.fluxcd.io') => ({
  manager,
  fieldsV1: { 'f:metadata': { 'f:finalizers': { [`v:"${finalizer}"`]: {} } } },
});

test.each([
  [adding('belay-finalizer'), true],
  [adding('helm-controller'), false],
  [adding('belay-finalizer', 'example.com/other'), false],
])("%j shows that Belay put Flux's finalizer back: %s, and says nothing of a suspension", (entry, expected) => {
  const metadata = {
    annotations: { 'belay.dev/suspended': 'true' },
    managedFields: [entry, ...suspendedBy('belay-plunger')],
  };
  const release = sampleHelmRelease({ metadata, spec: { suspend: true } });
  expect([hasRestoredFinalizer(release), suspensionOf(release)]).toEqual([expected, 'ours']);
});

test.each([[suspendedBy('belay-finalizer')], [undefined]])(
  '%j does not show that Belay put it back',
  (managedFields) => {
    expect(hasRestoredFinalizer(sampleHelmRelease({ metadata: { managedFields } }))).toBe(false);
  },
);
