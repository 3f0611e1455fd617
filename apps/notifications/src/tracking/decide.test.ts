import { storedBytes } from '@belay/releases';
import { describe, expect, test } from 'vitest';
import {
  anEnd,
  anEvent,
  aNotification,
  aProblem,
  at,
  aTracking,
  failing,
  MINUTE,
  NOW,
  TENANCY,
  WEB,
  well,
} from '../fixtures';
import { keyOf } from '../subjects/subject';
import { decide } from './decide';

const UNKNOWN = { state: 'unknown' };
const subject = (failed, more: object = {}, findings = {}): any => ({
  object: WEB,
  findings: { 'release.failed': failed, ...findings },
  ...more,
});
const numbered = (count, from = WEB) =>
  Array.from({ length: count }, (_, index) => ({ ...from, name: `${from.name}-${index}` }));
const failure = (fields = {}) => anEvent({ type: 'release.failed', reason: 'UpgradeFailed', ...fields });

interface Given {
  spec?: object;
  tracking?: object | null;
  home?: string;
  subjects?: any[];
  events?: any[];
  deleted?: Record<string, string>;
  now?: number;
}

/** Also checks that the decision, once written, is not made again. */
function run({ spec, tracking = {}, home, subjects = [], events = [], deleted, now = NOW }: Given) {
  const facts = {
    tenancy: TENANCY,
    subjects: new Map(subjects.map((each) => [keyOf(each.object), each])),
    labelsOfDeleted: () => deleted,
    events,
    now,
  };
  const decision = decide({
    ...facts,
    notification: aNotification(spec, { tracking: tracking ? aTracking(tracking) : undefined }, home),
  });
  const again = decide({ ...facts, notification: aNotification(spec, { tracking: decision.tracking }, home) });
  expect(again).toEqual({ tracking: decision.tracking, dropped: 0, changed: [] });
  return { ...decision, ...decision.tracking };
}

/** What the receiver is to hear. */
function due(given: Given): string[] {
  const { problems, events } = run(given);
  const ofProblems = problems.flatMap(({ type, isDue, end }) => [
    ...(isDue ? [type] : []),
    ...(end ? [end.reason] : []),
  ]);
  return [...ofProblems, ...events.map(({ type }) => `once ${type}`)];
}

const broken = [subject(failing())];
const since = (offset, resourceVersion) => [subject(failing({ since: NOW + offset }), { resourceVersion })];
const selector = { matchLabels: { team: 'a' } };
const degraded = (cause) => [subject(failing({ cause }), {}, { 'release.degraded': failing() })];
const flux = { ...WEB, kind: 'HelmRelease' };
const orphan = anEvent({ type: 'release.orphaned' });
const recovered = anEvent({ type: 'release.recovered' });

test.each<[string, Given, string[]]>([
  ['a failure in the status needs no event', { subjects: broken }, ['release.failed']],
  [
    'its events add nothing',
    { subjects: broken, events: [failure(), failure({ reason: 'RollbackFailed' })] },
    ['release.failed'],
  ],
  ['what is well or unknown is no news', { subjects: [subject(well(), {}, { 'release.degraded': UNKNOWN })] }, []],
  ['a type that is not wanted', { subjects: broken, spec: { events: ['release.deployed'] } }, []],
  ['another namespace', { subjects: broken, events: [anEvent()], home: 'bank' }, []],
  ['an object that is not selected', { subjects: broken, events: [anEvent()], spec: { selector } }, []],
  [
    'one that is',
    { subjects: [subject(well(), { labels: selector.matchLabels })], events: [anEvent()], spec: { selector } },
    ['once release.drifted'],
  ],
  ['a recovery', { subjects: [subject(well())], tracking: { problems: [aProblem()] } }, ['Deployed']],
  ['a deletion', { tracking: { problems: [aProblem()] } }, ['Deleted']],
  [
    'a message that is no longer selected',
    { subjects: broken, spec: { selector }, tracking: { problems: [aProblem()] } },
    [],
  ],
  [
    'such an alert',
    { subjects: broken, spec: { selector, format: 'Alertmanager' }, tracking: { problems: [aProblem()] } },
    ['Unselected'],
  ],
  ['a workload that failed a rollout is one message', { subjects: degraded('WorkloadFailed') }, ['release.failed']],
  [
    'and two alerts',
    { subjects: degraded('WorkloadFailed'), spec: { format: 'Alertmanager' } },
    ['release.failed', 'release.degraded'],
  ],
  [
    'one that breaks beside another failure',
    { subjects: degraded('RenderFailed') },
    ['release.failed', 'release.degraded'],
  ],
  [
    'one that breaks after the rollout has recovered',
    {
      subjects: [subject(well(), {}, { 'release.degraded': failing() })],
      tracking: { problems: [aProblem({ cause: 'WorkloadFailed' })] },
    },
    ['Deployed', 'release.degraded'],
  ],
  [
    'one that breaks by itself',
    { subjects: [subject(well(), {}, { 'release.degraded': failing() })] },
    ['release.degraded'],
  ],
  [
    'a conflict after a failed workload',
    {
      subjects: [subject(UNKNOWN, {}, { 'ownership.conflicted': failing() })],
      tracking: { problems: [aProblem({ cause: 'WorkloadFailed' })] },
    },
    ['ownership.conflicted'],
  ],

  [
    'an event while the status shows a retry',
    { subjects: [subject(UNKNOWN)], events: [failure()] },
    ['release.failed'],
  ],
  [
    'a failure that came and went unseen',
    { subjects: [subject(well(NOW))], events: [failure({ time: at(-1) })] },
    ['release.failed', 'Deployed'],
  ],
  ['one that the status may yet show', { subjects: [subject(well(NOW))], events: [failure({ time: at(0) })] }, []],
  [
    'a failed repair, which it never will',
    { subjects: [subject(well())], events: [failure({ reason: 'RepairFailed' })] },
    ['once release.failed'],
  ],
  [
    'a failure at a HelmRelease that is ready',
    { subjects: [subject(well(), { object: flux })], events: [failure({ object: flux })] },
    ['once release.failed'],
  ],
  [
    'the attempts of an object that is gone',
    { events: [failure(), failure({ message: 'Other.' })] },
    ['once release.failed'],
  ],
  [
    'an event from NATS and from Kubernetes',
    { events: [anEvent({ message: 'a'.repeat(2000) }), anEvent({ message: `${'a'.repeat(1021)}...` })] },
    ['once release.drifted'],
  ],
  [
    'two that differ',
    { events: [anEvent(), anEvent({ message: 'Other.' })] },
    ['once release.drifted', 'once release.drifted'],
  ],
  [
    'events are taken in order',
    { events: [anEvent({ time: at(-1) }), orphan] },
    ['once release.orphaned', 'once release.drifted'],
  ],
  ['an event from before the Notification', { events: [anEvent()], tracking: { since: anEvent().time } }, []],
  ['one from before its last edit', { events: [anEvent()], tracking: { generation: 0 } }, []],
  ['one that is an hour old', { events: [anEvent({ time: at(-60 * MINUTE) })] }, ['once release.drifted']],
  ['one that is older', { events: [anEvent({ time: at(-60 * MINUTE - 1) })] }, []],
  ['one from a clock that is ahead', { events: [anEvent({ time: at(MINUTE) })] }, ['once release.drifted']],
  ['one from the future', { events: [anEvent({ time: at(MINUTE + 1) })] }, []],
  [
    'a recovery is not told twice',
    { events: [recovered], spec: { events: ['release.recovered', 'release.degraded'] } },
    [],
  ],
  [
    'but once if it alone is wanted',
    { events: [recovered], spec: { events: ['release.recovered'] } },
    ['once release.recovered'],
  ],
  [
    'a deleted object that was selected',
    { events: [anEvent()], spec: { selector }, deleted: selector.matchLabels },
    ['once release.drifted'],
  ],
  ['one that was not', { events: [orphan], spec: { selector }, deleted: {} }, []],
  ['one whose labels are unknown', { events: [anEvent(), orphan], spec: { selector } }, ['once release.orphaned']],
  ['one of another namespace', { events: [orphan], home: 'bank' }, []],
  ['one whose event is not wanted', { events: [recovered] }, []],

  ['a new Notification tells no failure of an earlier second', { subjects: since(-1000, '9'), tracking: null }, []],
  [
    'but fires its alert',
    { subjects: since(-1000, '9'), tracking: null, spec: { format: 'Alertmanager' } },
    ['release.failed'],
  ],
  ['nor one that was written earlier in its second', { subjects: since(0, '0'), tracking: null }, []],
  ['it tells one that was not', { subjects: since(0, '1'), tracking: null }, ['release.failed']],
  ['and one of a later second', { subjects: since(1000, '0'), tracking: null }, ['release.failed']],
  [
    'seen at once, it tells no event so far',
    { events: [anEvent({ time: at(500) })], tracking: null, now: NOW + 500 },
    [],
  ],
  [
    'but one of the next second',
    { events: [anEvent({ time: at(1000) })], tracking: null, now: NOW + 1999 },
    ['once release.drifted'],
  ],
  ['and none of its first', { events: [anEvent({ time: at(999) })], tracking: null, now: NOW + 1999 }, []],
  [
    'seen late, it tells those too',
    { events: [anEvent({ time: at(1) })], tracking: null, now: NOW + 2000 },
    ['once release.drifted'],
  ],
  ['an old failure that it comes to select is told', { subjects: since(-1000, '0') }, ['release.failed']],
])('%s', (_, given, expected) => {
  expect(due(given)).toEqual(expected);
});

test('each change names its object, for a live read', () => {
  for (const given of [{ subjects: broken }, { events: [anEvent()] }, { tracking: { problems: [aProblem()] } }])
    expect(run(given).changed).toEqual([WEB]);
});

test.each([true, false])('a late event does not bring back a problem that has ended (told: %s)', (isTold) => {
  const { seen } = run({ subjects: [subject(well())], tracking: { problems: [aProblem({ isTold })] } });
  const later = (time) =>
    due({ subjects: [subject(UNKNOWN)], tracking: { seen }, events: [failure({ time })], now: NOW + 9 });
  expect([later(at(0)), later(at(1))]).toEqual([[], ['release.failed']]);
});

test('an attempt that fails after the deletion of its object is no news', () => {
  const { seen } = run({ tracking: { problems: [aProblem()] } });
  expect(due({ tracking: { seen }, events: [failure({ time: at(9) })], now: NOW + 9 })).toEqual([]);
});

test('a problem that only changes is not remembered as ended', () => {
  expect(run({ subjects: broken, tracking: { problems: [aProblem()] } }).seen).toEqual([]);
});

test('an equal event is a repeat for an hour, and is then forgotten', () => {
  const { seen } = run({ events: [anEvent({ time: at(0) })] });
  const later = (time) => due({ tracking: { seen }, events: [anEvent({ time })], now: NOW + 119 * MINUTE });
  expect([later(at(60 * MINUTE)), later(at(60 * MINUTE + 1))]).toEqual([[], ['once release.drifted']]);
  expect([0, 1].map((more) => run({ tracking: { seen }, now: NOW + 120 * MINUTE + more }).seen.length)).toEqual([1, 0]);
});

describe('the status is bounded', () => {
  const told = (objects) => objects.map((object) => aProblem({ object }));
  const retrying = (objects) => objects.map((object) => subject(UNKNOWN, { object }));
  const withMany = (objects, more: Given = {}) =>
    run({ tracking: { problems: told(objects) }, subjects: [...retrying(objects), ...broken], ...more });

  test('50 problems wait, and the others follow as those are told', () => {
    const subjects = numbered(60).map((object) => subject(failing(), { object }));
    const { problems, isFull } = run({ subjects, events: [failure({ object: subjects[59].object })] });
    expect([problems.length, isFull]).toEqual([50, undefined]);
    const next = run({
      subjects,
      tracking: { problems: problems.map((each) => ({ ...each, isDue: false, isTold: true })) },
    });
    expect(next.problems.filter(({ isDue }) => isDue)).toHaveLength(10);
  });

  test('another failure of a known problem needs room to wait too', () => {
    const known = aProblem({ reported: { generation: 1, digest: '', reasons: [] } });
    const others = (count) => numbered(count).map((object) => aProblem({ object, end: anEnd() }));
    const isDue = (count) =>
      run({ tracking: { problems: [known, ...others(count)] }, subjects: broken }).problems[0].isDue;
    expect([isDue(49), isDue(50)]).toEqual([true, false]);
  });

  test('a problem that is followed in silence needs no room to wait', () => {
    const objects = numbered(50);
    const problems = objects.map((object) => aProblem({ object, end: anEnd() }));
    const tracking = { problems: [...problems, aProblem({ cause: 'WorkloadFailed' })] };
    expect(run({ tracking, subjects: degraded('WorkloadFailed') }).problems).toHaveLength(52);
    expect(run({ tracking: { problems }, subjects: [subject(well(NOW))], events: [failure()] }).problems).toEqual(
      problems,
    );
  });

  test('500 are followed, and 250 of a namespace that is not its own', () => {
    const platform = { home: 'belay-system', spec: { allNamespaces: true } };
    const cases = [
      withMany(numbered(499)),
      withMany(numbered(500)),
      withMany(numbered(249), platform),
      withMany(numbered(250), platform),
      withMany(numbered(250, { ...WEB, namespace: 'bank' }), platform),
    ];
    expect(cases.map(({ problems, isFull }) => `${problems.length} ${isFull}`)).toEqual([
      '500 undefined',
      '500 true',
      '250 undefined',
      '250 true',
      '251 undefined',
    ]);
  });

  test('of a flood of events, the warnings and the newest stay, and none comes back', () => {
    const deployed = (count) =>
      numbered(count).map((object) => anEvent({ type: 'release.deployed', object, message: '<'.repeat(4096) }));
    const flood = (count) =>
      run({ spec: { events: ['release.orphaned', 'release.deployed'] }, events: [orphan, ...deployed(count)] });
    const { events, dropped, seen, since, tracking } = flood(300);
    expect([events.length, dropped, events[0].type, events.at(-1).object.name]).toEqual([
      50,
      251,
      'release.orphaned',
      'web-299',
    ]);
    expect([seen.length, since]).toEqual([150, at(0)]);
    expect(storedBytes(tracking)).toBeLessThan(110_000);
    expect(flood(299)).toMatchObject({ since: aTracking().since, seen: { length: 300 } });
  });
});
