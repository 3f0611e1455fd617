import { describe, expect, test } from 'vitest';
import {
  chartAt,
  describeBadPin,
  entryAt,
  entryRevisionOf,
  findRevision,
  offerOf,
  pinnedChart,
  revisionForPin,
} from './entry-revisions';

const REPOSITORY = { repository: 'https://charts.example.com', name: 'db' };
const IN_CONFIG_MAP = { configMapRef: { name: 'db', key: 'chart.tgz' } };
const DIGEST = `sha256:${'0'.repeat(64)}`;
const names = { group: 'example.com', version: 'v1', kind: 'Db', releasePrefix: '' };

const revision = (id, version, chartVersion, more = {}) => ({
  id,
  chartVersion,
  spec: { chart: { ...REPOSITORY, version, ...more } },
});
const entryWith = (revisions, stages?) => ({
  metadata: { name: 'db', generation: 1 },
  spec: { ...names, ...revisions[0]?.spec },
  status: {
    revisions: revisions.map((each) => ({ ...each, spec: JSON.stringify(each.spec) })),
    rollout: stages && { stages: stages.map((id) => ({ revision: id })) },
  },
});

describe('a revision', () => {
  const offered = { version: '1.0.0', digest: 'a' };
  const idOf = (spec = {}, chart = {}) =>
    entryRevisionOf({ spec: { ...names, chart: { ...REPOSITORY, version: '^1' }, ...spec } }, { ...offered, ...chart })
      .id;

  test.for([
    [{ overrideValues: { a: 1 } }],
    [{ serviceAccountName: 'other' }],
    [{ template: { spec: { timeout: '1m' } } }],
    [{ chart: { ...REPOSITORY, version: '^1.0' } }],
    [{ kind: 'Other' }],
    [{}, { version: '1.0.1' }],
  ])('changes with %j', ([spec, chart]) => expect(idOf(spec, chart)).not.toBe(idOf()));

  test.for([[{ labels: { a: 'b' }, suspend: true, rollout: {} }], [{ template: {} }], [{}, { digest: 'b' }]])(
    'stays with %j',
    ([spec, chart]) => expect(idOf(spec, chart)).toBe(idOf()),
  );

  test('follows the content of a ConfigMap', () => {
    const inConfigMap = { chart: IN_CONFIG_MAP };
    expect(idOf(inConfigMap, { digest: 'b' })).not.toBe(idOf(inConfigMap));
    expect(entryRevisionOf({ spec: { ...names, ...inConfigMap } }, offered)).toEqual({
      id: expect.stringMatching(/^[\da-f]{20}$/),
      chartVersion: '1.0.0',
      chartDigest: 'a',
      spec: inConfigMap,
    });
  });

  test('gives the entry as it was, without what was added since', () => {
    const old = revision('old', '1.0.0', '1.0.0');
    const today = revision('new', '2.0.0', '2.0.0');
    const entry = entryWith([{ ...today, spec: { ...today.spec, overrideValues: { a: null } } }, old]);
    expect(entryAt(entry, findRevision(entry, 'old')).spec).toEqual({ ...names, ...old.spec });
    expect(findRevision(entry, 'new').spec.overrideValues).toEqual({ a: null });
    expect(entryAt(entry, findRevision(entry, 'gone'))).toBe(entry);
  });

  test.for([
    ['a range', revision('a', '^1', '1.2.0'), { location: { ...REPOSITORY, version: '1.2.0' }, range: '^1' }],
    ['an exact version', revision('a', 'v1.2.0', '1.2.0'), { location: { ...REPOSITORY, version: 'v1.2.0' } }],
    ['a tag', revision('a', 'latest', '1.2.0'), { location: { ...REPOSITORY, version: 'latest' } }],
    [
      'a digest',
      revision('a', '^1', '1.2.0', { digest: DIGEST }),
      { location: { ...REPOSITORY, version: '^1', digest: DIGEST } },
    ],
    [
      'a ConfigMap',
      { chartVersion: '1.0.0', chartDigest: 'a', spec: { chart: IN_CONFIG_MAP } },
      { location: IN_CONFIG_MAP, content: 'a' },
    ],
  ])('with %s stands for one chart', ([, given, expected]) => expect(chartAt(given)).toEqual(expected));
});

describe('a pin', () => {
  const [today, old] = [revision('new', '^2', '2.1.0'), revision('old', '^1', '1.2.0')];
  const wide = revision('wide', '*', '2.0.0');
  const fixed = revision('fixed', '^2', '2.1.0', { digest: DIGEST });
  const tagged = revision('tagged', 'latest', '2.1.0');

  // prettier-ignore
  test.for([
    ['in range', [today, old], '2.0.0', {}, 'new'],
    ['in range, before the rollout has come', [today, old], '2.0.0', { own: old }, 'new'],
    ['in range, and in that of its own revision', [today, wide], '2.0.0', { own: wide }, 'wide'],
    ['that is a range', [today], '2.x', {}, undefined],
    ['above the range', [today], '3.0.0', {}, undefined],
    ['in a range that is no longer offered', [today, old], '1.1.0', { own: old, deployed: '1.2.0' }, undefined],
    ['at what it runs, though the range has moved on', [today, old], '1.1.0', { own: today, deployed: '1.1.0' }, 'old'],
    ['at what it runs, from a source that is forgotten', [today], '1.1.0', { deployed: '1.1.0' }, undefined],
    ['at what a stage has', [today, old], '1.2.0', { stages: ['new', 'old', undefined] }, 'old'],
    ['at what only other instances have', [today, old], '1.2.0', { stages: ['new'] }, undefined],
    ['beside a digest, at its version', [fixed], '2.1.0', {}, 'fixed'],
    ['beside a digest, at another', [fixed], '2.0.0', {}, undefined],
    ['at the version of a tag', [tagged], '2.1.0', {}, 'tagged'],
    ['of an entry that has had no chart', [], '2.1.0', {}, undefined],
  ])('%s', ([, revisions, pin, { stages, ...release }, expected]) => {
    expect(revisionForPin(entryWith(revisions, stages), pin, release)?.id).toBe(expected);
  });

  test('names its version in the repository, and keeps a tag that has it', () => {
    expect(pinnedChart(today, '2.0.0')).toEqual({ location: { ...REPOSITORY, version: '2.0.0' } });
    expect(pinnedChart(tagged, '2.1.0')).toEqual({ location: { ...REPOSITORY, version: 'latest' } });
  });

  test.for([
    [[today], 'two', 'The pin must be one exact version, such as 1.4.2.'],
    [[today], '3.0.0', 'CatalogEntry db does not offer chart version 3.0.0, only ^2.'],
    [[fixed], '3.0.0', 'CatalogEntry db does not offer chart version 3.0.0, only 2.1.0.'],
  ])('that is refused is told what is offered', ([revisions, pin, message]) => {
    expect(describeBadPin(entryWith(revisions), pin)).toBe(message);
  });

  test('of an entry that has had no chart is told nothing more', () => {
    const entry = { metadata: { name: 'db' }, spec: { chart: IN_CONFIG_MAP }, status: {} };
    expect(describeBadPin(entry, '3.0.0')).toBe('CatalogEntry db does not offer chart version 3.0.0.');
  });
});

test("an entry's offer changes with its revisions and its stages', and not with its counts", () => {
  const [today, old] = [revision('new', '^2', '2.1.0'), revision('old', '^1', '1.2.0')];
  const entry = entryWith([today, old], ['old']);
  expect(offerOf({ ...entry, status: { ...entry.status, updated: 3 } })).toBe(offerOf(entry));
  const others = [entryWith([today, old], ['new']), entryWith([old, today], ['old']), { ...entry, status: {} }];
  expect(new Set([entry, ...others].map(offerOf)).size).toBe(4);
});
