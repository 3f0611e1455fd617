import { expect, test } from 'vitest';
import { mayRebind } from './adoption';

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
