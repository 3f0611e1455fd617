import { STORAGE_LABEL } from '@belay/api';
import { describe, expect, test } from 'vitest';
import { storageOwnership } from './adoption';
import { claimNamed, isWaiting, queueFor, sortedBy, withUnknownCluster } from './queue';
import { policyOfOwner, succession } from './succession';

const recordKey = { release: { cluster: 'local', namespace: 'shop', name: 'web' } };
const claim = (name, change = {}) => ({
  owner: { kind: 'Release', namespace: 'shop', name, uid: `uid-${name}` },
  ownerHash: `stamp-${name}`,
  cluster: 'local',
  createdAt: '2030-01-01T00:00:00Z',
  observed: true,
  chart: { declared: 'app', actual: 'app' },
  ...change,
});
const names = (claims) => claims.map(({ owner }) => owner.name).join('');
const UNPLACED = { cluster: undefined, observed: false };

describe('the line', () => {
  test('is by age, then by name', () => {
    const oldest = claim('z', { createdAt: '2029-12-31T23:59:59Z' });
    expect(names(queueFor(recordKey, [claim('b'), oldest, claim('a')]))).toBe('zab');
  });

  test('has only the claims of its cluster and scope', () => {
    const claims = [claim('a'), claim('b', { cluster: 'edge' }), claim('c', { scope: 'shop' }), claim('d', UNPLACED)];
    expect(names(queueFor(recordKey, claims))).toBe('a');
    expect(names(queueFor({ ...recordKey, scope: 'shop' }, claims))).toBe('c');
  });

  test('may yet be joined by a claim in its scope whose kubeconfig has not been tried', () => {
    const tried = claim('c', { ...UNPLACED, observed: true });
    const claims = [
      claim('a', UNPLACED),
      claim('b', { ...UNPLACED, scope: 'shop' }),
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
  ['a cluster that is not known yet', UNPLACED, true],
  ['another cluster', { cluster: 'edge' }, false],
  ['another scope', { scope: 'shop' }, false],
  ['another namespace', { owner: { ...claim('a').owner, namespace: 'other' } }, false],
  ['another kind', { owner: { ...claim('a').owner, kind: 'HelmRelease' } }, false],
])('with %s, a claim of that name stands for a name on the record, or not', (_, change, stands) => {
  const found = claimNamed(claim('a').owner, { spec: recordKey }, [claim('b'), claim('a', change)]);
  expect(found?.owner.name).toBe(stands ? 'a' : undefined);
});

const revision = (number, by?, { status = 'deployed', stamped = number } = {}) => ({
  number,
  status,
  labels: by ? { [STORAGE_LABEL.owner]: `stamp-${by}`, [STORAGE_LABEL.revision]: String(stamped) } : {},
});
const ADOPT = { adopt: true };
const RESTORED = { ...ADOPT, waitedAs: 'uid-before' };
const OTHER_CHART = { existing: { revision: 1, chartName: 'db' } };

test.each([
  ['nothing stored', [], {}, undefined, 'no release'],
  ['an uninstall that kept its history', [revision(1, 'b', { status: 'uninstalled' })], {}, {}, 'no release'],
  ['its own stamp', [revision(1, 'a')], {}, {}, 'own'],
  ['its own stamp, on another chart', [revision(1, 'a')], OTHER_CHART, {}, 'not adopted'],
  [
    "a person's rollback to an earlier owner's revision",
    [revision(1, 'b'), revision(2, 'a'), revision(3, 'b', { stamped: 1 })],
    {},
    {},
    'own',
  ],
  ["the helm CLI's release", [revision(1)], {}, undefined, 'not adopted'],
  ['the same, with adopt', [revision(1)], ADOPT, undefined, 'adoptable'],
  ['the stamp of a Release that is gone', [revision(1, 'b')], ADOPT, undefined, 'adoptable'],
  [
    'the same, after waiting for it',
    [revision(1, 'b')],
    { ...ADOPT, waitedAs: claim('a').owner.uid },
    undefined,
    'adoptable',
  ],
  ['the same, restored from a backup since', [revision(1, 'b')], RESTORED, undefined, 'not adopted'],
  ["the helm CLI's release, restored from a backup", [revision(1)], RESTORED, undefined, 'adoptable'],
  ['the stamp of one that was let go', [revision(1, 'b')], ADOPT, { terminating: true }, 'adoptable'],
  ['the stamp of one that is now for another cluster', [revision(1, 'b')], ADOPT, { cluster: 'edge' }, 'adoptable'],
  ['the stamp of a live one', [revision(1, 'b')], ADOPT, {}, 'owned by another'],
  ['the stamp of a name that now wants another chart', [revision(1, 'b')], ADOPT, OTHER_CHART, 'adoptable'],
  [
    'the stamp of one that is being deleted',
    [revision(1, 'b')],
    ADOPT,
    { terminating: true, hasFinalizer: true },
    'owned by another',
  ],
  ['the stamp of one in another scope', [revision(1, 'b')], ADOPT, { scope: 'shop' }, 'owned by another'],
  ['the stamp of one whose cluster is not known yet', [revision(1, 'b')], ADOPT, UNPLACED, 'owned by another'],
])('the standing of a claim toward %s', (_, history, own, other, standing) => {
  const a = claim('a', own);
  expect(storageOwnership(a, history, other ? [a, claim('b', other)] : [a])).toBe(standing);
});

const wanting = (name, declared, actual?) => claim(name, { chart: { declared, actual } });

test.each([
  ['nobody follows when nobody waits', [], 'app', undefined],
  ['the first with the same chart follows', [claim('a'), claim('b')], 'app', 'a: same chart'],
  ['another chart does not stand in the way', [wanting('a', 'db', 'db')], 'app', undefined],
  ['the same chart goes before an older other one', [wanting('a', 'db', 'db'), claim('b')], 'app', 'b: same chart'],
  ['the name in the spec is enough while the source is down', [wanting('a', 'app')], 'app', 'a: same chart'],
  ['the name inside the chart overrules it', [wanting('a', 'app', 'db')], 'app', undefined],
  ['so another name in the spec proves nothing yet', [wanting('a', 'alias')], 'app', 'a: not yet known'],
  ['a ConfigMap that was not read holds the uninstall back', [wanting('a', undefined)], 'app', 'a: not yet known'],
  ['so does a cluster that is not known', [claim('a', UNPLACED)], 'app', 'a: not yet known'],
  ['damaged storage goes to the first in line', [wanting('a', 'db', 'db')], undefined, 'a: same chart'],
])('%s', (_, successors, storedChart, expected) => {
  const { successor, wants } = succession(successors, { chart: storedChart, revision: 1, policy: 'Uninstall' });
  expect(successor && `${successor.owner.name}: ${wants}`).toBe(expected);
});

const compared = (name, sameInputs, revision = 2) => claim(name, { existing: { revision, sameInputs } });

test.each([
  ['equal inputs follow', [compared('a', true)], 'a: same chart'],
  ['other inputs do not', [compared('a', false)], undefined],
  ['inputs that cannot be read do not', [compared('a', undefined)], undefined],
  ['other inputs follow with adopt', [claim('a', ADOPT)], 'a: same chart'],
  ['another chart does not, even with adopt', [{ ...wanting('a', 'db', 'db'), ...ADOPT }], undefined],
  ['equal inputs go before older other ones', [compared('a', false), compared('b', true)], 'b: same chart'],
  ['an older adopter goes before equal inputs', [claim('a', ADOPT), compared('b', true)], 'a: same chart'],
  ['a younger one does not', [compared('a', true), claim('b', ADOPT)], 'a: same chart'],
  ['nor does one whose chart is not known', [{ ...wanting('a'), ...ADOPT }, compared('b', true)], 'b: same chart'],
  ['which is waited for if it is alone', [{ ...wanting('a'), ...ADOPT }], 'a: not yet known'],
  ['an adopter goes before older other inputs', [compared('a', false), claim('b', ADOPT)], 'b: same chart'],
  ['and before an older new Release', [claim('a', { observed: false }), claim('b', ADOPT)], 'b: same chart'],
  ['one that the deployer has seen and could not compare is not waited for', [claim('a')], undefined],
  ['a new Release is waited for', [claim('a', { observed: false })], 'a: not yet compared'],
  ['so is one that was compared with an older revision', [compared('a', true, 1)], 'a: not yet compared'],
  ['one whose cluster cannot be asked does not follow', [{ ...compared('a', true), cluster: undefined }], undefined],
])('under the policy Orphan, %s', (_, successors, expected) => {
  const { successor, wants } = succession(successors, { chart: 'app', revision: 2, policy: 'Orphan' });
  expect(successor && `${successor.owner.name}: ${wants}`).toBe(expected);
});

test('an order goes by code point in any locale, and leaves equals as they came', () => {
  expect(sortedBy(['a2', 'B1', 'a1'], ([letter]) => letter)).toEqual(['B1', 'a2', 'a1']);
});

const withPolicy = (name, policy) => claim(name, { deletion: { policy } });

test.each([
  ['its own, whatever is on record', [withPolicy('b', 'Orphan'), withPolicy('a', 'Uninstall')], 'Orphan', 'Uninstall'],
  ['the one on record once it has vanished', [withPolicy('b', 'Uninstall')], 'Orphan', 'Orphan'],
  ['the default if none is on record', [], undefined, 'Uninstall'],
])("an owner's deletion policy is %s", (_, claims, deletionPolicy, expected) => {
  expect(policyOfOwner({ spec: { owner: claim('a').owner, deletionPolicy } }, claims)).toBe(expected);
});
