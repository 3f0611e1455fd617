import { expect, test } from 'vitest';
import { anEnd, anEvent, aProblem, at, failing, NOW, WEB, well } from '../../fixtures';
import { follow, problemOfEvent, problemOfFinding } from './problem';

const subjectWith = (finding, type = 'release.failed') => ({ object: WEB, findings: { [type]: finding } });
const first = problemOfFinding(subjectWith(failing()), 'release.failed', failing(), NOW - 5000);
const told = { ...first, isDue: false, isTold: true };
const usual = { isCovered: true, isAlert: false, hasRoom: () => true, now: NOW };
const next = (problem, finding, more = {}) =>
  follow(problem, subjectWith(finding, problem.type), { ...usual, ...more });
const edited = failing({ generation: 2, summary: 'Other.', message: 'Other.' });

test('a new problem is due', () => {
  expect(first).toMatchObject({
    isDue: true,
    isTold: false,
    time: at(-5000),
    reported: { reasons: ['UpgradeFailed'] },
  });
  expect(problemOfEvent(subjectWith(well()), { ...anEvent(), source: '' })).toEqual({
    ...anEvent(),
    isDue: true,
    isTold: false,
  });
});

test.each<[string, object, object | undefined, object?]>([
  ['a retry runs', told, { state: 'unknown' }],
  ['its kind no longer has such a problem', told, undefined],
  ['a retry fails in other words', told, failing({ summary: 'Other.' })],
  [
    'an edit changes nothing of the failure',
    told,
    failing({ generation: 2, message: 'It failed. No retries are left.' }),
  ],
  [
    'a reason comes back',
    { ...told, reported: { ...told.reported, reasons: ['TestFailed', 'UpgradeFailed'] } },
    failing({ reason: 'TestFailed' }),
  ],
  ['an unhealthy workload is unhealthy in another way', { ...told, type: 'release.degraded' }, edited],
  ['too much waits already', told, edited, { hasRoom: () => false }],
  ['it has ended already', { ...told, end: anEnd(-1) }, well()],
])('nothing changes if %s', (_, problem, finding, more) => {
  expect(next(problem, finding, more)).toBe(problem);
});

test.each([
  ['an edit fails differently', told, edited, ['UpgradeFailed']],
  ['it fails for a new reason', told, failing({ reason: 'InvalidValues' }), ['UpgradeFailed', 'InvalidValues']],
  ['it is back before its end was told', { ...told, end: anEnd() }, failing(), ['UpgradeFailed']],
])('it is told again if %s', (_, problem, finding, reasons) => {
  const again = next(problem, finding);
  expect(again).toMatchObject({ isDue: true, isTold: true, message: finding.message, reported: { reasons } });
  expect([again.end, again.id === told.id]).toEqual([undefined, false]);
});

test('the status that follows an event is no second message', () => {
  const caughtUp = next(aProblem({ reason: 'RollbackFailed' }), failing({ cause: 'HookFailed' }));
  expect(caughtUp).toEqual(aProblem({ reason: 'RollbackFailed', cause: 'HookFailed', reported: told.reported }));
});

test('a problem ends with a message, unless the receiver never was to know of it', () => {
  expect(next(told, well())).toEqual({ ...told, end: anEnd() });
  expect(next(first, well())).toEqual({ ...first, end: anEnd() });
  expect(next({ ...told, isTold: false }, well())).toBeUndefined();
  expect(follow(told, undefined, usual).end).toMatchObject({ isRecovery: false, reason: 'Deleted' });
});

test('an alert is resolved when it is no longer selected, and never before its start', () => {
  expect(next(told, failing(), { isCovered: false })).toBeUndefined();
  const { end } = next(told, failing(), { isCovered: false, isAlert: true, now: NOW - 9000 });
  expect(end).toMatchObject({ isRecovery: false, reason: 'Unselected', time: told.time });
});
