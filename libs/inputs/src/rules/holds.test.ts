import fc from 'fast-check';
import { expect, test } from 'vitest';
import { optionalValuesLabels, optionalValuesOf } from '../labels';
import { chartHold, valuesHolds } from './holds';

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

test('a hold names what changed, and the ways on', () => {
  const valuesFrom = ['kept', 'extra'].map((name) => ({ kind: 'Secret', name, valuesKey: 'values.yaml' }));
  expect(valuesHolds({ ...release, spec: {} }, [])).toEqual([]);
  expect(valuesHolds({ ...release, spec: { valuesFrom } }, [1])).toEqual([
    {
      reason: 'InvalidValues',
      cause: { type: 'ValuesMissing', object: { apiVersion: 'v1', kind: 'Secret', namespace: 'shop', name: 'extra' } },
      change: 'Secret shop/extra, key values.yaml, is missing',
      message: expect.stringMatching(/^Secret shop\/extra.* remove valuesFrom\[1\], .*: belay retry web -n shop$/),
    },
  ]);

  const deployed = { name: 'app', version: '1.1.0', hasOtherContent: true };
  const offered = (version) => chartHold(release, '1.x', { name: 'app', version, digest: 'ab'.repeat(32) }, deployed);
  expect(offered('1.0.0')).toEqual({
    reason: 'ChartUnavailable',
    cause: { type: 'ChartChanged' },
    message: expect.stringMatching(/no longer has chart app 1.1.0, .* is 1.0.0. .* narrow the range/),
  });
  expect(offered('1.1.0')).toEqual({
    reason: 'ChartUnavailable',
    cause: { type: 'ChartChanged' },
    change: 'chart app 1.1.0 has new content, with the digest abababababababab',
    message: expect.stringMatching(/other content for chart app 1.1.0 .*: belay retry web -n shop$/),
  });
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
