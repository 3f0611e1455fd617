import { describe, expect, test } from 'vitest';
import { claim, UNKNOWN_CLUSTER } from './claim.fixture';
import { claimNamed, isWaiting, queueFor, sortedBy, withUnknownCluster } from './queue';

const recordKey = { release: { cluster: 'local', namespace: 'shop', name: 'web' } };
const names = (claims) => claims.map(({ owner }) => owner.name).join('');

describe('the queue', () => {
  test('is by age, then by name', () => {
    const oldest = claim('z', { createdAt: '2029-12-31T23:59:59Z' });
    expect(names(queueFor(recordKey, [claim('b'), oldest, claim('a')]))).toBe('zab');
  });

  test('has only the claims of its cluster and scope', () => {
    const claims = [
      claim('a'),
      claim('b', { cluster: 'edge' }),
      claim('c', { scope: 'shop' }),
      claim('d', UNKNOWN_CLUSTER),
    ];
    expect(names(queueFor(recordKey, claims))).toBe('a');
    expect(names(queueFor({ ...recordKey, scope: 'shop' }, claims))).toBe('c');
  });

  test('may yet be joined by a claim in its scope whose kubeconfig has not been tried', () => {
    const tried = claim('c', { ...UNKNOWN_CLUSTER, observed: true });
    const claims = [
      claim('a', UNKNOWN_CLUSTER),
      claim('b', { ...UNKNOWN_CLUSTER, scope: 'shop' }),
      tried,
      claim('d', { observed: false }),
    ];
    expect(names(withUnknownCluster(recordKey, claims))).toBe('a');
  });

  test("may yet have a claim whose kubeconfig failed, if that is the owner's own", () => {
    const through = (name) => ({ kubeConfig: { namespace: 'shop', name, key: 'value' } });
    const failed = ['edge', 'other'].map((name) => claim(name, { cluster: undefined, access: through(name) }));
    expect(names(withUnknownCluster({ ...recordKey, access: through('edge') }, failed))).toBe('edge');
  });

  test('has nobody waiting who leaves, or whom tenancy refuses', () => {
    expect(
      names([claim('a'), claim('b', { terminating: true }), claim('c', { tenancyError: 'no' })].filter(isWaiting)),
    ).toBe('a');
  });
});

test.each([
  ['a new UID', { owner: { ...claim('a').owner, uid: 'new' } }, true],
  ['a cluster that is not known yet', UNKNOWN_CLUSTER, true],
  ['another cluster', { cluster: 'edge' }, false],
  ['another scope', { scope: 'shop' }, false],
  ['another namespace', { owner: { ...claim('a').owner, namespace: 'other' } }, false],
  ['another kind', { owner: { ...claim('a').owner, kind: 'HelmRelease' } }, false],
])('with %s, a claim of that name stands for a name on the record, or not', (_, change, stands) => {
  const found = claimNamed(claim('a').owner, { spec: recordKey }, [claim('b'), claim('a', change)]);
  expect(found?.owner.name).toBe(stands ? 'a' : undefined);
});

test('an order goes by code point in any locale, and leaves equals as they came', () => {
  expect(sortedBy(['a2', 'B1', 'a1'], ([letter]) => letter)).toEqual(['B1', 'a2', 'a1']);
});
