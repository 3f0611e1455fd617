import {
  REDEPLOY_ANNOTATION,
  REDEPLOY_LABEL,
  RETRY_ANNOTATION,
  ROLLBACK_ANNOTATION,
  STOP_HOOKS_ANNOTATION,
} from '@belay/api';
import { redeployOf, requestedRollback, rollbackAnnotation, rollbackLabel } from '@belay/releases';
import { awaitedPlan, needsApproval, planFor } from '@belay/runtime';
import { describe, expect, test } from 'vitest';
import { decide, mustMakeWay } from './decide';
import { isDriftCheckDue } from './drifts';
import { BEHIND, down, factsOf, FAILED, failure, lock, NOW, ROLLBACK, SYNCED } from './facts.fixture';
import { attemptKey } from './rules/remediation';
import { syncOf } from './rules/sync';

function outcome(facts: any): string {
  const { action, status } = decide(facts);
  if (!action) return `${status.state} ${status.reason}`;
  if (action.type === 'sync record') return `sync: ${action.reason}`;
  return action.type === 'roll back' ? `roll back to ${action.to} as ${action.revision}` : action.type;
}

const annotated = (facts: any, annotations: object) => ({
  ...facts,
  release: { ...facts.release, metadata: { ...facts.release.metadata, generation: 1, annotations } },
});
const onRecord = (facts: any, spec: object) => ({ ...facts, record: { spec: { ...facts.record.spec, ...spec } } });
const edited = (facts: any, spec: object) => ({
  ...facts,
  release: { ...facts.release, spec: { ...facts.release.spec, ...spec } },
});

/** Makes the newest revision a pending one of the engine's, with its journal. */
function pending(facts: any, operation: string) {
  const newest = facts.history.at(-1);
  Object.assign(newest, { uid: 'newest', labels: { ...newest.labels, 'belay.dev/engine': String(newest.number) } });
  return onRecord(facts, { journal: { operation, revision: newest.number, uid: 'newest', step: 'wait' } });
}

describe('approval', () => {
  const object = { apiVersion: 'v1', kind: 'ConfigMap', name: 'a' };
  const summary = (...actions: any[]) => ({
    changes: actions.map((action) => ({ action, object })),
    hooks: [],
    isPartial: false,
  });
  const behind = (approval: string, scene = {}) => factsOf({ spec: { approval }, revisions: BEHIND, ...scene });
  const planned = (facts: any) => onRecord(facts, { plan: planFor(facts, summary('Change'), '1.0.0', 'id') });
  const held = planned(behind('Manual'));

  test.each([
    ['Automatic', summary('Delete'), false],
    ['Manual', summary(), true],
    ['Deletions', summary('Create', 'Change', 'TakeOver', 'Keep'), false],
    ['Deletions', summary('Change', 'Delete'), true],
    ['Deletions', summary('Recreate'), true],
    ['Deletions', { ...summary('Create'), isPartial: true }, true],
  ])('%s and %j', (approval, plan, expected) => {
    expect(needsApproval(behind(approval), plan)).toBe(expected);
  });

  test.each([
    ['a first install', [], false],
    ['a first install that failed', [['failed', 'old']], false],
    [
      'an install over a kept history',
      [
        ['superseded', 'old'],
        ['uninstalled', 'old'],
      ],
      false,
    ],
    ['the inputs that Belay deployed last', SYNCED, false],
    ["those inputs, after a person's rollback", [['superseded', 'new'], ['deployed']], false],
    ['those inputs, after others have failed', [...SYNCED, ['failed', 'other']], false],
    ['inputs that were deployed once, but not last', [['superseded', 'new'], ...BEHIND], true],
    ['inputs that have only failed', FAILED, true],
    ["the upgrade of a person's release", [['deployed']], true],
  ])('whether it is needed for %s', (_case, revisions, expected) => {
    expect(needsApproval(behind('Manual', { revisions }), summary())).toBe(expected);
  });

  test.each([
    ['nothing is planned yet', behind('Manual'), 'upgrade'],
    ['the plan waits', held, 'paused AwaitingApproval'],
    ['another plan is approved', { ...held, approvedPlan: 'other' }, 'paused AwaitingApproval'],
    ['it is approved', { ...held, approvedPlan: 'id' }, 'upgrade'],
    ['approval is switched off', edited(held, { approval: 'Automatic' }), 'upgrade'],
    ['only deletions need one now', edited(held, { approval: 'Deletions' }), 'upgrade'],
    ['a retry asks for a new plan', annotated(held, { [RETRY_ANNOTATION]: '1' }), 'upgrade'],
    ['the source is down', { ...held, desired: { ...down, digest: 'new' } }, 'paused AwaitingApproval'],
    [
      'the change is taken back',
      onRecord(behind('Manual', { revisions: SYNCED }), held.record.spec),
      'sync: the plan no longer matters',
    ],
  ])('if %s', (_case, facts, expected) => {
    expect(outcome(facts)).toBe(expected);
  });

  test.each([
    ['the inputs', { ...held, desired: { ...held.desired, digest: 'newer' } }],
    ['recreate', edited(held, { recreate: [{ kind: 'Job' }] })],
    ['takeOver', edited(held, { takeOver: true })],
    ['crds', edited(held, { crds: 'CreateReplace' })],
  ])('an approval does not cover a change of %s', (_case, facts) => {
    expect(needsApproval({ ...facts, approvedPlan: 'id' }, summary())).toBe(true);
    expect(needsApproval(facts, summary())).toBe(true);
    expect(planFor(facts, summary(), '1.0.0', 'new id').id).toBe('new id');
  });

  test('a plan is made again after another revision, and keeps its id', () => {
    const later = { ...held, history: factsOf({ revisions: [['superseded', 'old'], ['deployed']] }).history };
    expect(awaitedPlan(held)).toEqual({
      id: 'id',
      chartVersion: '1.0.0',
      summary: 'changes 1 object',
      ...{ changes: summary('Change').changes, hooks: [] },
    });
    expect(awaitedPlan(later)).toBeUndefined();
    expect(planFor(later, summary(), '1.0.0', 'new id').id).toBe('id');
  });

  test('a plan that waits ends no rollout, and shows while that goes on', () => {
    const rollout = planned(
      pending(behind('Manual', { revisions: [...BEHIND, ['pending-upgrade', 'other']] }), 'upgrade'),
    );
    expect(outcome(rollout)).toBe('resume');
    expect(outcome({ ...rollout, approvedPlan: 'id' })).toBe('upgrade');
    expect(outcome({ ...rollout, lock: { ...lock, digest: 'other' } })).toBe('paused AwaitingApproval');
    expect(outcome({ ...held, lock: { ...lock, digest: 'new' } })).toBe('working Progressing');
  });

  test.each([
    [summary(), 'changes no object'],
    [{ ...summary('Create', 'Delete', 'Create'), hooks: [object] }, 'deletes 1 object, creates 2, and runs 1 hook'],
    [
      { ...summary('Create', 'Create'), isPartial: true },
      'creates 2 objects and does more that can be known only once its CRDs exist',
    ],
  ])('%j in words', (plan, words) => {
    expect(planFor(held, plan, '1.0.0', 'id')).toMatchObject({ summary: words });
    expect(planFor(held, plan, '1.0.0', 'id').isPartial).toBe(plan.isPartial || undefined);
  });
});

describe('a rollback on request', () => {
  const TWO: any[] = [
    ['superseded', 'old'],
    ['deployed', 'new'],
  ];
  /** `made` are the numbers of the revisions that the request has made. */
  function asked(revisions: any[], made: number[] = [], scene = {}) {
    const base = annotated(factsOf({ revisions, ...scene }), {});
    const facts = annotated(base, { [ROLLBACK_ANNOTATION]: rollbackAnnotation(base.release, 1, NOW) });
    for (const number of made) Object.assign(facts.history[number - 1].labels, rollbackLabel(idOf(facts), number));
    return facts;
  }
  const idOf = ({ release, history }: any) => requestedRollback(release, history).id;
  const failing = (facts: any, dueIn: number) =>
    onRecord(facts, {
      attempts: {
        of: attemptKey(facts.release, idOf(facts)),
        reason: 'RollbackFailed',
        message: 'no',
        nextAt: new Date(NOW + dueIn).toISOString(),
      },
    });
  const DONE: any[] = [
    ['superseded', 'old'],
    ['superseded', 'new'],
    ['deployed', 'old'],
  ];
  const waiting = pending(asked([...BEHIND, ['pending-upgrade', 'new']]), 'upgrade');
  const running = pending(asked([...TWO, ['pending-rollback', 'old']], [3]), 'rollback');
  const failed = (made: number[]) => {
    const facts = pending(asked([...TWO, ['failed', 'old']], made), 'rollback');
    return onRecord(facts, { journal: { ...facts.record.spec.journal, isCounted: true } });
  };
  const stopping = (facts: any, revision: string) =>
    annotated(facts, { ...facts.release.metadata.annotations, [STOP_HOOKS_ANNOTATION]: revision });

  test.each([
    ['it has not begun', asked(TWO), 'roll back to 1 as 3'],
    ['the Release is suspended', asked(TWO, [], { spec: { suspend: true } }), 'roll back to 1 as 3'],
    ['the source is down', asked(TWO, [], { desired: down }), 'roll back to 1 as 3'],
    ['it is done, and the inputs differ', asked(DONE, [3]), 'paused RolledBack'],
    ['an earlier request made the newest revision', asked(DONE), 'roll back to 1 as 4'],
    [
      "a person's helm has undone it",
      asked([...DONE.slice(0, 2), ['superseded', 'old'], ['deployed']], [3]),
      'roll back to 3 as 5',
    ],
    ["a person's helm is at work", asked([...TWO, ['pending-upgrade']]), 'working OperationInProgress'],
    [
      'a late write has left two revisions deployed',
      asked([...TWO, ['deployed', 'old']], [3]),
      'working OperationInProgress',
    ],
    ['an upgrade is pending', waiting, 'roll back to 1 as 3'],
    ['an upgrade is pending, and the rollback was just refused', failing(waiting, 1), 'resume'],
    ['an upgrade is pending, and another try is due', failing(waiting, 0), 'roll back to 1 as 3'],
    ['it was interrupted', running, 'resume'],
    ['it has just failed', failing(failed([3]), 1), 'retrying RollbackFailed'],
    ['another try is due', failing(failed([3]), 0), 'resume'],
    ['a retry stops the hook that it waits for', stopping(running, '3'), 'roll back to 1 as 4'],
    ['a retry stops the hook that has failed it', stopping(failed([3]), '3'), 'roll back to 1 as 4'],
    ['it was made for such a retry', stopping(running, '2'), 'resume'],
    ['another rollback has failed', failed([]), 'roll back to 1 as 4'],
  ])('if %s', (_case, facts, expected) => {
    expect(outcome(facts)).toBe(expected);
  });

  test.each([
    ['the wait of an upgrade', waiting, { ...lock, digest: 'new' }, true],
    ['the render of an upgrade', asked(BEHIND), { ...lock, digest: 'new' }, true],
    [
      'another rollback',
      pending(asked([...TWO, ['pending-rollback', 'old']]), 'rollback'),
      { operation: 'rollback', revision: 3 },
      true,
    ],
    ['itself, before it has stored its revision', asked(TWO), { operation: 'rollback', revision: 3 }, false],
    ['itself', running, { operation: 'rollback', revision: 3 }, false],
  ])('whether it ends %s', (_case, facts, lock, expected) => {
    expect(mustMakeWay({ ...facts, lock }, facts.release)).toBe(expected);
  });

  test('one that nobody asked for lets the failed upgrade come to its end', () => {
    const facts = factsOf(failure(ROLLBACK, FAILED));
    expect(outcome(facts)).toBe('roll back to 1 as 3');
    expect(mustMakeWay({ ...facts, lock }, facts.release)).toBe(false);
  });

  test.each([
    ['it has not begun', asked(TWO), 'behind'],
    ['the history has gone', asked([]), 'behind'],
    ['it is done', asked(DONE, [3]), 'rolled back'],
  ])('how the release compares with it if %s', (_case, facts, expected) => {
    expect(syncOf(facts)).toBe(expected);
  });
});

test('a redeploy makes one upgrade, and takes the place of a pending revision of the same inputs', () => {
  const ask = (facts: any) => annotated(facts, { [REDEPLOY_ANNOTATION]: 'now' });
  const facts = ask(factsOf({ revisions: SYNCED }));
  expect(syncOf(facts)).toBe('behind');
  expect(outcome(facts)).toBe('upgrade');
  facts.history[0].labels[REDEPLOY_LABEL] = redeployOf(facts.release);
  expect(outcome(facts)).toBe('ready Deployed');
  const rollout = pending(factsOf({ revisions: [...BEHIND, ['pending-upgrade', 'new']] }), 'upgrade');
  expect([rollout, ask(rollout)].map(outcome)).toEqual(['resume', 'upgrade']);
});

describe('drift while a change is held back', () => {
  const spec = { driftDetection: { mode: 'enabled' } };
  const dependencies = { unmet: ['Release shop/db is not ready'] };
  const drift = (state: string) => ({ deviations: [{ state, what: 'Service shop/web is missing' }], nextAt: NOW + 5 });
  const held = (scene = {}): any => factsOf({ spec, revisions: BEHIND, dependencies, ...scene });

  test.each([
    ['it waits for a dependency', held(), true],
    ['it waits for its chart', held({ dependencies: undefined, desired: down }), true],
    ['the upgrade is due', held({ dependencies: undefined }), false],
    ['the newest revision has failed', held({ revisions: FAILED }), false],
    ['it is suspended', held({ spec: { ...spec, suspend: true } }), false],
    ['it has not adopted the release', held({ revisions: [['deployed']] }), false],
  ])('whether it is looked for if %s', (_case, facts, expected) => {
    expect(isDriftCheckDue(facts)).toBe(expected);
  });

  test('it is corrected, and the status goes on saying what holds the change back', () => {
    const status = { reason: 'DependencyNotReady', result: { after: 5 } };
    expect(decide(held({ drift: drift('drifted') }))).toMatchObject({ action: { type: 'correct drift' }, status });
    expect(decide(held({ drift: drift('drifted'), lock: { operation: 'drift correction' } }))).toMatchObject({
      status,
    });
    expect(outcome(held({ drift: drift('drifted'), dependencies: undefined }))).toBe('upgrade');
  });

  test('a check that met trouble is no drift', () => {
    const { action, status } = decide(held({ drift: drift('unchecked') }));
    expect([action, status.drift]).toEqual([undefined, undefined]);
    expect(status.message).toMatch(/^Belay could not check .* Waiting for its dependencies/);
  });
});
