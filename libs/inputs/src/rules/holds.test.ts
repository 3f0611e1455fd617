import fc from 'fast-check';
import { expect, test } from 'vitest';
import { optionalValuesLabels, optionalValuesOf } from '../labels';
import { artifactHold, chartHold, valuesHolds } from './holds';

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

const sourceOf = (kind) => ({ apiVersion: 'source.toolkit.fluxcd.io/v1', kind, namespace: 'flux', name: 'app' });

test.each([
  // The source and its range, what is deployed, what the artifact is, and the hold.
  ['HelmChart', '1.x', '1.1.0', '1.2.0', undefined],
  ['HelmChart', '1.x', '1.1.0', '1.0.0', 'withdrawn'],
  ['HelmChart', '1.x', '1.1.0+5', '1.1.0+1', undefined],
  ['HelmChart', '1.0.0', '1.1.0', '1.0.0', undefined],
  ['HelmChart', '1.0.x', '1.1.0', '1.0.0', undefined],
  ['HelmChart', undefined, '1.1.0+fedcba', '1.0.0+abcdef', undefined],
  ['HelmChart', undefined, '1.1.0', '1.1.0', 'replaced'],
  ['HelmChart', undefined, '1.1.0-dev', '1.1.0-dev', undefined],
  ['OCIRepository', '*', '1.1.0+abcdef', '1.0.0+fedcba', 'withdrawn'],
  ['OCIRepository', '*', '1.1.0+fedcba', '1.1.0+abcdef', undefined],
  ['ExternalArtifact', undefined, '1.1.0', '1.1.0', undefined],
])('for a %s with the range %s and %s deployed, %s is held back as %s', (kind, range, deployed, version, expected) => {
  const [source, stored] = [sourceOf(kind), { name: 'app', version: deployed, hasOtherContent: true }];
  const holdOf = (name) => artifactHold(release, { source, range }, { name, version, digest: 'new' }, stored);
  const hold = holdOf('app');
  expect(hold && [hold.change ? 'replaced' : 'withdrawn', hold.reason, hold.cause]).toEqual(
    expected && [expected, 'ChartUnavailable', { type: 'ChartChanged', object: source }],
  );
  expect(holdOf('other')).toBeUndefined();
});

test("the hold of a Flux source names it, and leaves out Flux's build metadata", () => {
  const deployed = { name: 'app', version: '1.1.0+abc', hasOtherContent: true };
  const from = { source: sourceOf('OCIRepository'), range: '1.x' };
  const messageOf = (version) => artifactHold(release, from, { name: 'app', version, digest: '' }, deployed).message;
  expect(messageOf('1.0.0+def')).toMatch(
    /^OCIRepository flux\/app has gone back from chart app 1.1.0 to 1.0.0, .* narrow the range in the OCIRepository/,
  );
  expect(messageOf('1.1.0+abc')).toMatch(/^OCIRepository flux\/app has other content/);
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
    message: expect.stringMatching(
      /^The repository has other content for chart app 1.1.0 .*: belay retry web -n shop$/,
    ),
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
