import { sampleHelmRelease } from '@belay/flux';
import { fluxClaimOf } from '@belay/releases';
import { expect, test } from 'vitest';
import { decide } from './decide';

const tenancy = { namespace: 'belay', trustedNamespaces: [] };
const named = (name, uid = name) => sampleHelmRelease({ metadata: { name, uid }, spec: { releaseName: 'web' } });
const release = named('a');
const conflictWith = (...sharers) => decide({ release, claim: fluxClaimOf(release, tenancy), sharers }, tenancy);

test('a HelmRelease that shares nothing has no conflict', () => {
  expect(conflictWith()).toBeUndefined();
});

test('a conflict names the other HelmRelease', () => {
  expect(conflictWith(named('b')).event).toMatchObject({
    type: 'ownership.conflicted',
    reason: 'OwnershipConflict',
    object: { name: 'a' },
    release: { cluster: 'local', namespace: 'shop', name: 'web' },
    message: expect.stringContaining('also driven by HelmRelease shop/b.'),
  });
});

test('a conflict is a new one once other objects take part', () => {
  expect(conflictWith(named('b')).id).toBe(conflictWith(named('b')).id);
  expect(conflictWith(named('b', 'recreated')).id).not.toBe(conflictWith(named('b')).id);
});
