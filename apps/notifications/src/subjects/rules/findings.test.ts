import { FLUX_FINALIZER } from '@belay/flux';
import { expect, test } from 'vitest';
import { at, NOW } from '../../fixtures';
import { findingsOfHelmRelease, findingsOfRelease, findingsOfRollout } from './findings';

const condition = (type, status, reason = 'Why', observedGeneration = 2) => ({
  type,
  status,
  reason,
  observedGeneration,
  message: 'Words.',
  lastTransitionTime: at(0),
});
const ready = (status, reason, generation?) => condition('Ready', status, reason, generation);
const ofRelease = (conditions, status = {}) =>
  findingsOfRelease({ metadata: { generation: 2 }, status: { conditions, ...status } } as any);
const stateOf = (finding) => (finding.state === 'absent' ? (finding.isRecovery ? 'well' : 'closed') : finding.state);
const stalled = condition('Stalled', 'True');
const [deployed, cause] = [ready('True', 'Deployed'), (type) => ({ cause: { type } })];

test.each<[string, object[], object, string, string]>([
  ['no status', [], {}, 'unknown', 'unknown'],
  ['a failure of an earlier generation', [ready('False', 'UpgradeFailed', 1)], {}, 'unknown', 'unknown'],
  ['a conflict of an earlier generation', [ready('False', 'NotAdopted', 1)], {}, 'unknown', 'unknown'],
  ['deployed', [deployed], {}, 'well', 'well'],
  ['deployed, with a source that is down', [deployed], cause('ChartUnavailable'), 'well', 'well'],
  ['deployed, with a source that is slow', [deployed], cause('ChartSlow'), 'well', 'well'],
  ['deployed, with a Flux source that is at work', [deployed], cause('SourcePending'), 'unknown', 'unknown'],
  ['deployed, with a Flux source that is stalled', [deployed], cause('SourceNotReady'), 'present', 'well'],
  [
    'deployed, with inputs held back',
    [deployed],
    { ...cause('ChartUnavailable'), heldInputs: [{}] },
    'present',
    'well',
  ],
  ['deployed, with CRDs that cannot be updated', [deployed], cause('CrdConflict'), 'present', 'well'],
  ['an attempt runs', [ready('Unknown', 'Progressing')], {}, 'unknown', 'unknown'],
  ['failed', [ready('False', 'UpgradeFailed')], {}, 'present', 'closed'],
  ['a blocked uninstall', [ready('False', 'UninstallBlocked')], {}, 'present', 'closed'],
  ['rolled back by a person', [ready('False', 'RolledBack')], {}, 'closed', 'closed'],
  ['a cycle of dependencies', [ready('False', 'DependencyNotReady'), stalled], {}, 'present', 'closed'],
  ...['DependencyNotReady', 'Uninstalling', 'Suspended', 'AwaitingStage', 'AwaitingApproval'].map((reason): any => [
    reason,
    [ready('False', reason)],
    {},
    'unknown',
    'unknown',
  ]),
  ...['OwnershipConflict', 'NotAdopted'].map((reason): any => [
    reason,
    [ready('False', reason), stalled],
    {},
    'unknown',
    'present',
  ]),
])('%s', (_, conditions, status, failed, conflicted) => {
  const findings = ofRelease(conditions, status);
  expect([findings['release.failed'], findings['ownership.conflicted']].map(stateOf)).toEqual([failed, conflicted]);
});

test('a finding has the words and the time of its condition', () => {
  const words = { state: 'present', since: NOW, generation: 2, message: 'Words.' };
  const failed = ofRelease([ready('False', 'UpgradeFailed')], { cause: { type: 'HookFailed', summary: 'Short.' } });
  expect(failed['release.failed']).toEqual({
    ...words,
    reason: 'UpgradeFailed',
    cause: 'HookFailed',
    summary: 'Short.',
  });
  const held = ofRelease([deployed], cause('ChartChanged'));
  expect(held['release.failed']).toEqual({
    ...words,
    reason: 'ChartChanged',
    cause: 'ChartChanged',
    summary: 'Words.',
  });
  expect(ofRelease([deployed])).toMatchObject({
    'release.failed': { overBefore: NOW, reason: 'Deployed', message: 'Words.' },
    'ownership.conflicted': { overBefore: Infinity },
  });
});

test.each([
  [[], 'unknown'],
  [[condition('Healthy', 'Unknown')], 'unknown'],
  [[condition('Healthy', 'False')], 'present'],
  [[condition('Healthy', 'True')], 'well'],
])('the health in %j is %s', (conditions, state) => {
  expect(stateOf(ofRelease(conditions)['release.degraded'])).toBe(state);
});

test.each<[string | undefined, object[], object]>([
  ['Halted', [stalled, ready('False', 'Halted')], { state: 'present', reason: 'Halted', message: 'Words.' }],
  ['Halted', [ready('False', 'ChartUnavailable')], { reason: 'Halted', message: 'The rollout is halted by a, b.' }],
  ['Halted', [], { state: 'unknown' }],
  ['Suspended', [deployed], { state: 'unknown' }],
  [undefined, [deployed], { state: 'unknown' }],
  ['Progressing', [deployed], { state: 'absent', isRecovery: true }],
])('a rollout that is %s, with %j', (phase, conditions, finding) => {
  const status: any = { conditions, rollout: phase && { phase, failed: ['a', 'b'] } };
  expect(findingsOfRollout({ status })['rollout.halted']).toMatchObject(finding);
});

test.each([
  [{}, {}, 'well'],
  [{ finalizers: [] }, {}, 'unknown'],
  [{ deletionTimestamp: at(0) }, {}, 'unknown'],
  [{ generation: 3 }, {}, 'unknown'],
  [{}, { conditions: [ready('False', 'UpgradeFailed')] }, 'unknown'],
  [{}, { conditions: [] }, 'unknown'],
])('a HelmRelease with %j and %j is %s', (metadata, status, state) => {
  const release: any = {
    metadata: { generation: 2, finalizers: [FLUX_FINALIZER], ...metadata },
    status: { observedGeneration: 2, conditions: [deployed], ...status },
  };
  expect(stateOf(findingsOfHelmRelease(release)['release.failed'])).toBe(state);
});

test("a HelmRelease's recovery says what is well again", () => {
  const release: any = {
    metadata: { generation: 2, finalizers: [FLUX_FINALIZER] },
    status: { observedGeneration: 2, conditions: [deployed] },
  };
  const words = { reason: 'Ready', message: expect.stringContaining('has its finalizer') };
  expect(findingsOfHelmRelease(release)['release.failed']).toMatchObject(words);
});

test('a halt whose status lists no member names none', () => {
  const status: any = { conditions: [ready('False', 'ChartUnavailable')], rollout: { phase: 'Halted' } };
  expect(findingsOfRollout({ status })['rollout.halted']).toMatchObject({ message: 'The rollout is halted.' });
});
