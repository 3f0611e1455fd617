import { RETRY_ANNOTATION, ROLLBACK_ANNOTATION } from '@belay/api';
import { requestsOf, rollbackAnnotation } from '@belay/releases';
import { expect, test } from 'vitest';
import { release } from '../why/facts.fixture';
import { afterApproval, afterRetry, afterRollback } from './outcomes';

const DEPLOYED = { state: 'ready', reason: 'Deployed' };
const RETRIED = { metadata: { annotations: { [RETRY_ANNOTATION]: 'now' } } };
const answered = (fields) => release({ ...fields, observedRequests: requestsOf(release(fields)) });

test.each([
  ['the failure from before it', release({ ...RETRIED, reason: 'UpgradeFailed' }), undefined],
  ['a wait for dependencies', answered({ ...RETRIED, reason: 'DependencyNotReady' }), undefined],
  ['a new failure', answered({ ...RETRIED, reason: 'UpgradeFailed' }), false],
  ['a suspension', answered({ ...RETRIED, state: 'paused', reason: 'Suspended' }), false],
  ['a deletion', undefined, false],
  ['a deploy', answered({ ...RETRIED, ...DEPLOYED }), true],
])('the outcome of a retry, given %s', (_, live, isSuccess) => {
  expect(afterRetry(release(RETRIED))(live)?.isSuccess).toBe(isSuccess);
});

test('the retry of a deletion has worked once the Release is gone', () => {
  const blocked = { ...RETRIED, terminating: true, reason: 'UninstallBlocked', cause: { type: 'HookFailed' } };
  const judge = afterRetry(release(blocked));
  expect([release(blocked), answered(blocked), undefined].map((live) => judge(live)?.isSuccess)).toEqual([
    undefined,
    false,
    true,
  ]);
});

test('a rollback that an edit has ended has not worked, though the Release is deployed', () => {
  const annotations = { [ROLLBACK_ANNOTATION]: rollbackAnnotation(release(), 1, 0) };
  const judge = afterRollback(release({ metadata: { annotations } }));
  expect(judge(answered({ ...DEPLOYED, metadata: { annotations, generation: 2 } })).isSuccess).toBe(false);
});

test('an approval has worked only if a new revision is deployed', () => {
  const held = (id) =>
    release({ state: 'paused', reason: 'AwaitingApproval', revision: 1, plan: { id, changes: [], hooks: [] } });
  const judge = afterApproval(held('a'), held('a').status.plan);
  const versions = [held('a'), held('b'), release({ ...DEPLOYED, revision: 1 }), release({ ...DEPLOYED, revision: 2 })];
  expect(versions.map((live) => judge(live)?.isSuccess)).toEqual([undefined, false, false, true]);
});
