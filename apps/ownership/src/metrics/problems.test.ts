import { statusFor } from '@belay/releases';
import { expect, test } from 'vitest';
import { PROBLEMS, problemsOf, toSeries } from './problems';

const DEPLOYED = { state: 'ready', reason: 'Deployed' };
const healthy = (status, reason, cause?) => ({
  ...DEPLOYED,
  healthy: { status, reason },
  health: { revisionUid: 'uid', cause },
});

test.each([
  ['a deployed one', DEPLOYED, {}, []],
  ['one that is being deployed', { state: 'working', reason: 'Progressing' }, {}, []],
  ['a failure', { state: 'retrying', reason: 'UpgradeFailed' }, {}, ['failing UpgradeFailed']],
  ['a stalled failure', { state: 'stalled', reason: 'AccessDenied' }, {}, ['failing AccessDenied']],
  ['a forged reason', { state: 'stalled', reason: 'Mine' }, {}, ['failing']],
  ['a conflict', { state: 'stalled', reason: 'OwnershipConflict' }, {}, []],
  ['a suspension that holds a change', { state: 'paused', reason: 'Suspended' }, { suspend: true }, ['held Suspended']],
  ['a wait for its stage', { state: 'paused', reason: 'AwaitingStage' }, { suspend: true }, ['held AwaitingStage']],
  ['a suspension that holds none', DEPLOYED, { suspend: true }, ['held Suspended']],
  ['bad health', healthy('False', 'ObjectMissing'), {}, ['unhealthy ObjectMissing']],
  ['a scale-up', healthy('Unknown', 'Progressing'), {}, []],
  ['a missing permission to watch', healthy('Unknown', 'AccessDenied', {}), {}, ['unobserved AccessDenied']],
])('the problems of %s', (_, update, spec, expected) => {
  const bare = { metadata: {}, spec, status: { conditions: [] } };
  const problems = problemsOf({ ...bare, status: statusFor(bare, update, 0) });
  expect(problems.map(({ problem, reason }) => [problem, reason].join(' ').trim())).toEqual(expected);
});

test.each(['AwaitingApproval', 'RolledBack'])('a Release that is %s is held, and not failing', (reason) => {
  const status = { conditions: [{ type: 'Ready', status: 'False', reason }] };
  expect(problemsOf({ metadata: {}, spec: {}, status })).toMatchObject([{ problem: 'held' }]);
});

const failing = (namespace, count) =>
  Array.from({ length: count }, (_, n) => ({ problem: 'failing', kind: 'Release', namespace, name: `web-${n}` }));

test('with no problem, each has one series at zero', () => {
  expect(toSeries([])).toEqual(PROBLEMS.map((problem) => ({ labels: { problem }, count: 0 })));
});

test('a namespace with many problems hides the name of no other release', () => {
  const series = toSeries([...failing('a', 2000), ...failing('b', 1)]).filter(({ count }) => count > 0);
  expect(series).toHaveLength(22);
  expect(series.slice(-2)).toEqual([
    { labels: { problem: 'failing', namespace: 'a' }, count: 1980 },
    { labels: failing('b', 1)[0], count: 1 },
  ]);
});

test('the series are bounded, lose no release, and do not depend on the order of a cache', () => {
  const problems = Array.from({ length: 100 }, (_, n) => failing(`team-${n}`, 30)).flat();
  const series = toSeries(problems);
  expect(series).toHaveLength(500 + PROBLEMS.length);
  expect(series.reduce((sum, { count }) => sum + count, 0)).toBe(3000);
  expect(toSeries(problems.toReversed())).toEqual(series);
});
