import { expect, test } from 'vitest';
import { appOf } from './lease';
import { firstObservation, isDead, isOverdue, nextObservation } from './observation';

const DEFAULT = 30_000;
const DRAINING = { 'belay.dev/draining': 'true' };
const lease = (renewTime, spec = {}, metadata = {}) => ({
  metadata: { uid: 'lease', ...metadata },
  spec: { holderIdentity: 'replica', leaseDurationSeconds: 10, renewTime, ...spec },
});
const released = (renewTime) => lease(renewTime, { holderIdentity: '' }, { labels: DRAINING });

// prettier-ignore
test.each([
  ['a missing Lease may be a live replica, for the default duration', undefined, 'found', DEFAULT],
  ['a Lease may be what a crash left, and has its own duration', lease('a'), 'found', 10_000],
  ['one that states none gets the default', lease('a', { leaseDurationSeconds: undefined }), 'found', DEFAULT],
  ['one that drains is still at work', lease('a', {}, { labels: DRAINING }), 'found', 10_000],
  ['one whose holder somebody blanked is too', lease('a', { holderIdentity: '' }), 'found', 10_000],
  ['only both together release it', released('a'), 'released', 10_000],
])('when first observed, %s', (_, seen, state, duration) => {
  expect(firstObservation(seen, 5, DEFAULT)).toMatchObject({ state, duration, since: 5 });
});

const found = firstObservation(lease('a'), 0, DEFAULT);
const expired = { ...found, state: 'expired' };
const gone = nextObservation(found, undefined, 0);

// prettier-ignore
test.each([
  ['a renewal makes it active', found, lease('b'), 'active', 7, true],
  ['also from a replica that was frozen past its lease', expired, lease('b'), 'active', 7, true],
  ['so is a Lease made anew', found, lease('a', {}, { uid: 'new' }), 'active', 7, true],
  ["somebody's annotation is none", found, lease('a', {}, { annotations: { a: 'b' } }), 'found', 0, true],
  ['a release ends it', found, released('b'), 'released', 7, true],
  ['for good', firstObservation(released('a'), 0, DEFAULT), lease('b'), 'released', 0, true],
  ['a live Lease that goes gets a whole duration more', found, undefined, 'found', 7, false],
  ['but only once', gone, undefined, 'found', 0, false],
  ['a dead one that goes gets none', expired, undefined, 'expired', 0, false],
  ['late news does not bring back one that has gone', gone, lease('a'), 'found', 0, false],
])('%s', (_, previous, seen, state, since, hasLease) => {
  expect(nextObservation(previous, seen, 7)).toMatchObject({ state, since, lease: hasLease ? seen : undefined });
});

test('a replica is dead once it has expired or released its Lease, and not before', () => {
  const states = ['found', 'active', 'expired', 'released'];
  expect(states.filter((state) => isDead({ state }))).toEqual(['expired', 'released']);
});

test('a Lease is overdue a whole duration after it was seen to change, and not a moment sooner', () => {
  const observation = firstObservation(lease('a'), 500, DEFAULT);
  expect([10_499, 10_500].map((now) => isOverdue(observation, now))).toEqual([false, true]);
});

test("a Lease without Belay's label is no replica's", () => {
  const labelled = lease('a', {}, { labels: { 'belay.dev/app': 'deployer' } });
  expect([labelled, lease('a')].map(appOf)).toEqual(['deployer', undefined]);
});
