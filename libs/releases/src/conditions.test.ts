import { expect, test } from 'vitest';
import { isStatusCurrent, statusFor } from './conditions';

const [EARLIER, LATER] = ['2030-01-01T00:00:00Z', '2030-01-02T00:00:00Z'];
const fresh = { metadata: { generation: 3 }, status: { conditions: [] } };
const report = (state, fields = {}) => ({ state, reason: 'Progressing', message: 'text', ...fields });
const after = (release, said, time = EARLIER) => ({ ...release, status: statusFor(release, said, Date.parse(time)) });

test.each([
  ['ready', ['Ready True']],
  ['working', ['Ready Unknown', 'Reconciling True']],
  ['leaving', ['Ready False', 'Reconciling True']],
  ['retrying', ['Ready False', 'Reconciling True']],
  ['stalled', ['Ready False', 'Stalled True']],
  ['paused', ['Ready False']],
])('%s reads as %j, whatever came before', (state, expected) => {
  for (const before of ['working', 'stalled']) {
    const { status } = after(after(fresh, report(before)), report(state));
    expect(status.conditions.map(({ type, status }) => `${type} ${status}`)).toEqual(expected);
    expect(status.observedGeneration).toBe(3);
  }
});

test("a condition's time moves only when its status does", () => {
  const { status } = after(after(fresh, report('working')), report('retrying'), LATER);
  expect(status.conditions.map(({ lastTransitionTime }) => lastTransitionTime)).toEqual([LATER, EARLIER]);
});

test("another writer's condition stays, and a field that is no longer reported goes", () => {
  const otherNamespaces = { type: 'Audited', status: 'True' };
  const { status } = after({ ...fresh, status: { revision: 1, conditions: [otherNamespaces] } }, report('ready'));
  expect(status.conditions).toContainEqual(otherNamespaces);
  expect(status).not.toHaveProperty('revision');
});

test('a report needs no second write, until it or the generation differs', () => {
  const said = report('ready', { revision: 1, chartName: undefined });
  const stored = JSON.parse(JSON.stringify(after(fresh, said)));
  expect(isStatusCurrent(stored, said)).toBe(true);
  expect(isStatusCurrent(stored, { ...said, revision: 2 })).toBe(false);
  expect(isStatusCurrent({ ...stored, metadata: { generation: 4 } }, said)).toBe(false);
});
