import { STORAGE_LABEL } from '@belay/api';
import { expect, test } from 'vitest';
import { mayRebind, storageOwnership } from './adoption';
import { claim, UNKNOWN_CLUSTER } from './claim.fixture';

const history = [{ number: 2, status: 'deployed', labels: {} }];
const LAST_OWNER = { spec: { owner: { uid: 'old' } } };
const found = (change) => ({ existing: { revision: 2, sameInputs: false, chartName: 'app', ...change } });
const OTHER = found({ chartName: 'db' });

test.each([
  ['that has not been compared', {}, LAST_OWNER, undefined],
  ['that was compared with an older revision', found({ revision: 1 }), LAST_OWNER, undefined],
  ['that was compared while it waited for another owner', found({ chartName: undefined }), LAST_OWNER, undefined],
  ['whose chart is unavailable', { ...found({}), chart: {} }, LAST_OWNER, undefined],
  ['with equal inputs', { ...found({ sameInputs: true, chartName: undefined }), chart: {} }, LAST_OWNER, true],
  ['with the same chart and other values', found({}), LAST_OWNER, true],
  ['over damaged storage', found({ chartName: '' }), LAST_OWNER, true],
  ['with another chart', OTHER, LAST_OWNER, false],
  ['with another chart and no record', OTHER, undefined, false],
  ['with another chart and adopt', { ...OTHER, adopt: true }, LAST_OWNER, true],
  ['with another chart and a copied finalizer', { ...OTHER, hasFinalizer: true }, LAST_OWNER, false],
  ['that is the owner on record, and changes its chart', OTHER, { spec: { owner: { uid: 'new' } } }, true],
  ['that has the finalizer, and whose record is lost', { ...OTHER, hasFinalizer: true }, undefined, true],
  ['that was restored with its record', { hasFinalizer: true }, LAST_OWNER, undefined],
  ['that was restored, and deleted at once', { hasFinalizer: true, terminating: true }, LAST_OWNER, true],
  ['that is deleted without a finalizer', { terminating: true }, LAST_OWNER, undefined],
])("whether a Release of the last owner's name %s may rebind", (_, change, record, expected) => {
  expect(mayRebind({ owner: { uid: 'new' }, chart: { actual: 'app' }, ...change }, record, history)).toBe(expected);
});

test('any chart may rebind where nothing is stored', () => {
  expect(mayRebind({ owner: { uid: 'new' }, chart: {} }, LAST_OWNER, [])).toBe(true);
});

const revision = (number, by?, { status = 'deployed', labelled = number } = {}) => ({
  number,
  status,
  labels: by ? { [STORAGE_LABEL.owner]: `hash-${by}`, [STORAGE_LABEL.revision]: String(labelled) } : {},
});
const ADOPT = { adopt: true };
const RESTORED = { ...ADOPT, waitedAs: 'uid-before' };
const OTHER_CHART = { existing: { revision: 1, chartName: 'db' } };

test.each([
  ['nothing stored', [], {}, undefined, 'no release'],
  ['an uninstall that kept its history', [revision(1, 'b', { status: 'uninstalled' })], {}, {}, 'no release'],
  ['its own owner label', [revision(1, 'a')], {}, {}, 'own'],
  ['its own owner label, on another chart', [revision(1, 'a')], OTHER_CHART, {}, 'not adopted'],
  [
    "a person's rollback to an earlier owner's revision",
    [revision(1, 'b'), revision(2, 'a'), revision(3, 'b', { labelled: 1 })],
    {},
    {},
    'own',
  ],
  ["the helm CLI's release", [revision(1)], {}, undefined, 'not adopted'],
  ['the same, with adopt', [revision(1)], ADOPT, undefined, 'adoptable'],
  ['the owner label of a Release that is gone', [revision(1, 'b')], ADOPT, undefined, 'adoptable'],
  [
    'the same, after waiting for it',
    [revision(1, 'b')],
    { ...ADOPT, waitedAs: claim('a').owner.uid },
    undefined,
    'adoptable',
  ],
  ['the same, restored from a backup since', [revision(1, 'b')], RESTORED, undefined, 'not adopted'],
  ["the helm CLI's release, restored from a backup", [revision(1)], RESTORED, undefined, 'adoptable'],
  [
    'the owner label of one that is terminating without the finalizer',
    [revision(1, 'b')],
    ADOPT,
    { terminating: true },
    'adoptable',
  ],
  [
    'the owner label of one that is now for another cluster',
    [revision(1, 'b')],
    ADOPT,
    { cluster: 'edge' },
    'adoptable',
  ],
  ['the owner label of a live one', [revision(1, 'b')], ADOPT, {}, 'owned by another'],
  ['the owner label of a name that now wants another chart', [revision(1, 'b')], ADOPT, OTHER_CHART, 'adoptable'],
  [
    'the owner label of one that is being deleted',
    [revision(1, 'b')],
    ADOPT,
    { terminating: true, hasFinalizer: true },
    'owned by another',
  ],
  ['the owner label of one in another scope', [revision(1, 'b')], ADOPT, { scope: 'shop' }, 'owned by another'],
  [
    'the owner label of one whose cluster is not known yet',
    [revision(1, 'b')],
    ADOPT,
    UNKNOWN_CLUSTER,
    'owned by another',
  ],
])('whose a release is with %s', (_, stored, own, other, expected) => {
  const a = claim('a', own);
  expect(storageOwnership(a, stored, other ? [a, claim('b', other)] : [a])).toBe(expected);
});
