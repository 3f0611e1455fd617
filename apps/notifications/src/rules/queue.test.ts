import { expect, test } from 'vitest';
import { anEnd, anEvent, aNotification, aProblem, at, aTracking, MINUTE, NOW, TENANCY, WEB } from '../fixtures';
import { addDropped, countWaiting, withoutStale } from './queue';

const foreign = { ...WEB, namespace: 'bank' };
const [fresh, old] = [anEnd(-15 * MINUTE), anEnd(-15 * MINUTE - 1)];
const untold = { isDue: true, isTold: false };

test.each([
  ['a problem that lasts stays, however old', { ...untold, time: at(-900 * MINUTE) }, {}, 0],
  ['one that has just ended stays', { ...untold, end: fresh }, {}, 0],
  ['one that ended long ago, unknown to the receiver, goes', { ...untold, end: old }, undefined, 1],
  ['of one that the receiver knows, only the end stays', { isDue: true, end: old }, { isDue: false }, 0],
  ['one of a namespace that it may no longer hear of goes', { ...untold, object: foreign }, undefined, 1],
])('%s', (_, fields, change, dropped) => {
  const result = withoutStale(aNotification(), aTracking({ problems: [aProblem(fields)] }), TENANCY, NOW);
  expect(result).toEqual({
    tracking: aTracking({ problems: change ? [aProblem({ ...fields, ...change })] : [] }),
    dropped,
  });
});

test('an event is kept for an hour, and only while tenancy allows it', () => {
  const events = [{ time: at(-60 * MINUTE) }, { time: at(-60 * MINUTE - 1) }, { object: foreign }].map(anEvent);
  const { tracking, dropped } = withoutStale(aNotification(), aTracking({ events }), TENANCY, NOW);
  expect([tracking.events, dropped]).toEqual([[events[0]], 2]);
});

test('a problem waits if its start or its end does', () => {
  const problems = [aProblem(), aProblem(untold), aProblem({ end: fresh })];
  expect(countWaiting(aTracking({ problems, events: [anEvent()] }))).toBe(3);
});

test('the count of dropped messages is absent until there is one', () => {
  expect([addDropped(undefined, 0), addDropped(undefined, 2), addDropped(3, 2)]).toEqual([undefined, 2, 5]);
});
