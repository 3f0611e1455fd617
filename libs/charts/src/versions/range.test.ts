import fc from 'fast-check';
import { expect, test } from 'vitest';
import { PublishedVersions } from './published';
import { parseRange } from './range';
import { compareVersions, isExactVersion, parseVersion } from './version';

// tools/e2e/src/charts/sources.test.ts compares far more ranges with the real helm.
const best = (range: string, versions: string[]) =>
  new PublishedVersions(versions.map((version) => ({ version }))).best(parseRange(range)!)?.version;

const VERSIONS = ['0.1.0', '0.1.5', '0.2.0', '1.0.0', '1.2.0', 'v1.2.7', '1.10.0', '2.0.0', '2.1.0-rc.1', 'latest'];

test.each([
  ['*', '2.0.0'],
  ['1.2.7', 'v1.2.7'],
  ['v1.2.0', '1.2.0'],
  ['1.2', 'v1.2.7'],
  ['1.x', '1.10.0'],
  ['~1.2.1', 'v1.2.7'],
  ['^0.1.0', '0.1.5'],
  ['^1.2', '1.10.0'],
  ['>= 1, < 2, != 1.10.0', 'v1.2.7'],
  ['0.1 - 1.2', 'v1.2.7'],
  ['0.1.x || 1.0.x', '1.0.0'],
  ['>2', undefined],
  ['>=1.0.0-0', '2.1.0-rc.1'],
  ['0.1.0-0 || >=1', '2.0.0'],
  ['3.0.0', undefined],
])('%s selects %s', (range, expected) => {
  expect(best(range, VERSIONS)).toBe(expected);
});

test.each(['', 'latest', '1.2.3.4', '>=', '1,', '1 ||', '==1', '-1', '1.2.3-01', '>=1<2', '> = 1', '1 '.repeat(200)])(
  '%j is not a range',
  (text) => expect(parseRange(text)).toBeUndefined(),
);

test('only a version with all three numbers is exact', () => {
  expect(['1.2.3', 'v1.2.3', '1.2.3-rc.1+b.2'].filter((text) => !isExactVersion(text))).toEqual([]);
  expect(['1.2', '1.2.x', '=1.2.3', '1.2.3 || 2.0.0', '*', ''].filter(isExactVersion)).toEqual([]);
});

test('versions are ordered as the SemVer specification says, beyond 2^53 too', () => {
  const prereleases = ['2', '11', 'alpha', 'alpha.1', 'alpha.beta', 'beta.2', 'beta.11', 'rc.1'];
  const ordered = [...prereleases.map((id) => `1.0.0-${id}`), '1.0.0', '1.9007199254740992', '1.9007199254740993'];
  const versions = ordered.map((text) => parseVersion(text)!);
  for (const [i, a] of versions.entries()) {
    expect(versions.map((b) => Math.sign(compareVersions(a, b)))).toEqual(versions.map((_, j) => Math.sign(i - j)));
  }
});

test('the order of a listing never changes the choice, even among builds of one version', () => {
  const versions = ['1.0.0', '1.1.0+9', '1.1.0+10', '1.1.0+010', '1.1.0'];
  fc.assert(
    fc.property(fc.shuffledSubarray(versions, { minLength: versions.length }), (shuffled) => {
      expect(best('1.x', shuffled)).toBe('1.1.0+10');
      expect(best('1.1.0+9', shuffled)).toBe('1.1.0+9');
    }),
  );
});
