import { expect, test } from 'vitest';
import { FLUX_FINALIZER } from '../names';
import { sampleHelmRelease } from '../sample';
import { hasLostFinalizer, sharersOf } from './sharing';

const deleted = { deletionTimestamp: '2030-01-01T00:00:00Z' };

test.each([
  ['names it', {}, {}, true],
  ['stores it here from elsewhere', { namespace: 'other' }, { storageNamespace: 'shop' }, true],
  ['is in another namespace', { namespace: 'other' }, {}, false],
  ['is for another cluster', {}, { kubeConfig: { secretRef: { name: 'edge' } } }, false],
  ['is terminating', deleted, {}, false],
  ['is itself', { name: 'web' }, {}, false],
])('whether a HelmRelease that %s shares a release', (_, metadata, spec, shares) => {
  const other = sampleHelmRelease({ metadata: { name: 'twin', ...metadata }, spec: { releaseName: 'web', ...spec } });
  expect(sharersOf(sampleHelmRelease(), [other])).toEqual(shares ? [other] : []);
});

const through = (secretRef?: object) => ({ releaseName: 'web', kubeConfig: { secretRef } });

test.each([
  ['one kubeconfig', { name: 'edge' }, { name: 'edge', key: 'value' }, 1],
  ['two Secrets', { name: 'edge' }, { name: 'other' }, 0],
  ['two keys of one Secret', { name: 'edge' }, { name: 'edge', key: 'other' }, 0],
  ["Flux's cloud identity, whose cluster is not known", undefined, undefined, 0],
])('whether HelmReleases share a remote release through %s', (_, own, other, sharers) => {
  const twin = sampleHelmRelease({ metadata: { name: 'twin' }, spec: through(other) });
  expect(sharersOf(sampleHelmRelease({ spec: through(own) }), [twin])).toHaveLength(sharers);
});

test('those that share a release are listed by name', () => {
  const others = [...'bca'].map((name) => sampleHelmRelease({ metadata: { name }, spec: { releaseName: 'web' } }));
  expect(sharersOf(sampleHelmRelease(), others).map(({ metadata }) => metadata.name)).toEqual([...'abc']);
});

const handled = { observedGeneration: 1 };

test.each([
  ['Flux has handled', {}, handled, true],
  ['names its storage', {}, { storageNamespace: 'shop' }, true],
  ['has a history', {}, { history: [{ name: 'web' }] }, true],
  ['has no status', {}, {}, false],
  ['Flux has never handled', {}, { observedGeneration: -1 }, false],
  ['has it', { finalizers: [FLUX_FINALIZER] }, handled, false],
  ['is terminating', deleted, handled, false],
])('whether a HelmRelease that %s has lost the finalizer', (_, metadata, status, isLost) => {
  expect(hasLostFinalizer(sampleHelmRelease({ metadata, status }))).toBe(isLost);
});
