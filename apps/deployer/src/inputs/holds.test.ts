import fc from 'fast-check';
import { expect, test } from 'vitest';
import { chartHold } from './holds';
import { optionalValuesLabels, optionalValuesOf } from './labels';

const release = { metadata: { namespace: 'shop', name: 'web' } };

test.each([
  // The range, what is deployed, what the repository offers, and the hold.
  ['1.x', '1.1.0', '1.2.0', undefined],
  ['1.x', '1.1.0', '1.0.0', 'withdrawn'],
  ['1.x', 'v1.10.0', 'v1.9.0', 'withdrawn'],
  ['1.x', '1.1.0+10', '1.1.0+9', 'withdrawn'],
  ['1.x', '1.1.0+9', '1.1.0+10', undefined],
  ['>=1.0.0-0', '1.1.0-rc.2', '1.1.0-rc.1', 'withdrawn'],
  ['1.x', '1.1.0-rc.2', '1.0.0', undefined],
  ['1.0.x', '1.1.0', '1.0.0', undefined],
  ['1.x, !=1.1.0', '1.1.0', '1.0.0', undefined],
  ['1.0.0', '1.1.0', '1.0.0', undefined],
  ['1.1.0+9', '1.1.0+10', '1.1.0+9', undefined],
  ['1.1', '1.1.5', '1.1', undefined],
  ['1.x', '1.1.0', '1.1.0', 'replaced'],
  ['1.1.0', '1.1.0', '1.1.0', 'replaced'],
  ['1.1.0+a-b', '1.1.0+a-b', '1.1.0+a-b', 'replaced'],
  ['1.1.0-dev', '1.1.0-dev', '1.1.0-dev', undefined],
])('for %s with %s deployed, other content as %s is held back as %s', (range, deployed, version, expected) => {
  const offered = { name: 'app', version, digest: 'new' };
  const hold = chartHold(release, range, offered, { name: 'app', version: deployed, hasOtherContent: true });
  expect(hold && (hold.change ? 'replaced' : 'withdrawn')).toBe(expected);
});

test('neither the deployed content nor a chart of another name is held back', () => {
  const deployed = { name: 'app', version: '1.1.0', hasOtherContent: false };
  expect(chartHold(release, '1.x', { name: 'app', version: '1.1.0', digest: 'same' }, deployed)).toBeUndefined();
  expect(chartHold(release, '1.x', { name: 'other', version: '1.0.0', digest: 'new' }, deployed)).toBeUndefined();
});

test('the labels give back the optional sources, whatever Helm copies from the revision before', () => {
  const ids = fc.uniqueArray(fc.stringMatching(/^[0-9a-f]{8}$/), { maxLength: 64, size: 'max' });
  fc.assert(
    fc.property(ids, ids, (earlier, used) => {
      const labels = { ...optionalValuesLabels(earlier), ...optionalValuesLabels(used) };
      expect(optionalValuesOf({ labels })).toEqual(used.toSorted());
      for (const value of Object.values(labels)) expect(value).toMatch(/^\w[\w.]{0,61}\w$/);
    }),
  );
  expect(optionalValuesOf({ labels: {} })).toBeUndefined();
});
