import { expect, test } from 'vitest';
import { FLUX_FINALIZER } from './names';
import { sampleHelmRelease } from './sample';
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

test.each([
  ['Flux has handled', {}, 1, true],
  ['Flux has never handled', {}, -1, false],
  ['has it', { finalizers: [FLUX_FINALIZER] }, 1, false],
  ['is terminating', deleted, 1, false],
])('whether a HelmRelease that %s has lost the finalizer', (_, metadata, observedGeneration, isLost) => {
  expect(hasLostFinalizer(sampleHelmRelease({ metadata, status: { observedGeneration } }))).toBe(isLost);
});
