import { expect, test } from 'vitest';
import { currentCause, currentReadiness, isStatusCurrent, readyCondition, statusFor } from './conditions';

const [EARLIER, LATER] = ['2030-01-01T00:00:00Z', '2030-01-02T00:00:00Z'];
const fresh = { metadata: { generation: 3 }, status: { conditions: [] } };
const update = (state, fields = {}) => ({ state, reason: 'Progressing', message: 'text', ...fields });
const after = (release, given, time = EARLIER) => ({ ...release, status: statusFor(release, given, Date.parse(time)) });

test.each([
  ['ready', ['Ready True']],
  ['working', ['Ready Unknown', 'Reconciling True']],
  ['leaving', ['Ready False', 'Reconciling True']],
  ['retrying', ['Ready False', 'Reconciling True']],
  ['stalled', ['Ready False', 'Stalled True']],
  ['paused', ['Ready False']],
])('%s reads as %j, whatever came before', (state, expected) => {
  for (const before of ['working', 'stalled']) {
    const { status } = after(after(fresh, update(before)), update(state));
    expect(status.conditions.map(({ type, status }) => `${type} ${status}`)).toEqual(expected);
    expect(status.observedGeneration).toBe(3);
  }
});

test("a condition's time moves only when its status does", () => {
  const { status } = after(after(fresh, update('working')), update('retrying'), LATER);
  expect(status.conditions.map(({ lastTransitionTime }) => lastTransitionTime)).toEqual([LATER, EARLIER]);
});

test("another writer's condition stays, and a field that is no longer reported goes", () => {
  const audited = { type: 'Audited', status: 'True' };
  const { status } = after({ ...fresh, status: { revision: 1, conditions: [audited] } }, update('ready'));
  expect(status.conditions).toContainEqual(audited);
  expect(status).not.toHaveProperty('revision');
});

test('an update needs no second write, until it or the generation differs', () => {
  const given = update('ready', { revision: 1, chartName: undefined });
  const stored = JSON.parse(JSON.stringify(after(fresh, given)));
  expect(isStatusCurrent(stored, given)).toBe(true);
  expect(isStatusCurrent(stored, { ...given, revision: 2 })).toBe(false);
  expect(isStatusCurrent({ ...stored, metadata: { generation: 4 } }, given)).toBe(false);
});

test('the Ready condition is found among others', () => {
  const conditions = [{ type: 'Audited' }, { type: 'Ready' }];
  expect(readyCondition({ status: { conditions } })).toBe(conditions[1]);
});

test.each([
  [3, { type: 'HookFailed' }, 'HookFailed'],
  [2, { type: 'HookFailed' }, undefined],
  [3, undefined, undefined],
])('at generation 3, a status of generation %i with the cause %j has %s', (observedGeneration, cause, expected) => {
  expect(currentCause({ ...fresh, status: { observedGeneration, cause } })).toBe(expected);
});

test('each condition has the generation, and takes its time from no condition of another type', () => {
  const { status } = after(after(fresh, update('ready')), update('stalled'), LATER);
  expect(status.conditions).toMatchObject(Array(2).fill({ observedGeneration: 3, lastTransitionTime: LATER }));
});

test.each([
  [2, [{ type: 'Ready', status: 'False' }], 'False'],
  [1, [{ type: 'Ready', status: 'True' }], undefined],
  [2, [], undefined],
])(
  'at generation 2, a status of generation %i with %j has the readiness %s',
  (observedGeneration, conditions, expected) => {
    expect(currentReadiness({ metadata: { generation: 2 }, status: { observedGeneration, conditions } })).toBe(
      expected,
    );
  },
);

test.each([
  ['True', 'one', EARLIER],
  ['True', 'two', LATER],
  ['True', undefined, LATER],
  ['False', 'two', EARLIER],
])('Healthy, which was %s of revision one and is so of %s, dates from %s', (status, revisionUid, time) => {
  const of = (uid) => update('ready', { healthy: { status }, health: uid && { revisionUid: uid } });
  expect(after(after(fresh, of('one')), of(revisionUid), LATER).status.conditions.slice(1)).toEqual([
    { type: 'Healthy', status, observedGeneration: 3, lastTransitionTime: time },
  ]);
});

const HEALTHY = { status: 'True', reason: 'Healthy' };
const SCALING = { status: 'Unknown', reason: 'Progressing' };
test.each([
  ['stays healthy', 'one', HEALTHY, { firstHealthyAt: EARLIER }],
  ['is in a scale-up again', 'one', SCALING, { firstHealthyAt: EARLIER }],
  ['has failed', 'one', { status: 'False', reason: 'WorkloadFailed' }, {}],
  ['cannot be read', 'one', { status: 'Unknown', reason: 'Unreadable' }, {}],
  ['has no condition', 'one', undefined, {}],
  ['is healthy at a new revision', 'two', HEALTHY, { firstHealthyAt: LATER }],
  ['is not yet ready at a new revision', 'two', SCALING, {}],
])('when a workload was first healthy, if after a scale-up it %s', (_, revisionUid, healthy, time) => {
  const of = (uid, condition) => update('ready', { healthy: condition, health: { revisionUid: uid } });
  const scaling = after(after(fresh, of('one', HEALTHY)), of('one', SCALING));
  expect(after(scaling, of(revisionUid, healthy), LATER).status.health).toStrictEqual({ revisionUid, ...time });
});
