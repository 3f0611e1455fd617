import { REDEPLOY_ANNOTATION, REDEPLOY_LABEL, RETRY_ANNOTATION, ROLLBACK_ANNOTATION } from '@belay/api';
import { expect, test } from 'vitest';
import {
  isRedeployDue,
  redeployOf,
  reportedRollback,
  requestedRollback,
  requestsOf,
  rollbackAfterEdit,
  rollbackAnnotation,
  rollbackLabel,
  rollbackRequestOf,
} from './requests';

const release = (uid: string, generation: number, annotations?: object): any => ({
  metadata: { uid, generation, annotations },
});
const asked = { [ROLLBACK_ANNOTATION]: rollbackAnnotation(release('a', 7), 3, 0) };
const { id } = requestedRollback(release('a', 7, asked), []);
const revision = (number: number, labels = {}): any => ({ number, labels });
const DONE = [revision(4), revision(5, rollbackLabel(id, 5))];

test.each([
  ['the spec is as it was', release('a', 7, asked), [], 3],
  ['the spec has been edited', release('a', 8, asked), DONE, undefined],
  ['it was restored from a backup', release('b', 1, asked), DONE, 3],
  ['it was restored, and edited up to the same generation', release('b', 7, asked), DONE, undefined],
  [
    'it was restored after the rollback had ended',
    release('b', 1, asked),
    [...DONE, revision(6, DONE[1].labels)],
    undefined,
  ],
  ['the annotation was copied to a new Release', release('b', 1, asked), [], undefined],
  ['there is no annotation', release('a', 7), DONE, undefined],
  ['the annotation is not a request', release('a', 7, { [ROLLBACK_ANNOTATION]: '3' }), DONE, undefined],
])('the rollback that holds a Release if %s', (_case, subject, history, to) => {
  expect(requestedRollback(subject, history)?.to).toBe(to);
});

test('the same revision, asked for again later, is another request', () => {
  const again = release('a', 7, { [ROLLBACK_ANNOTATION]: rollbackAnnotation(release('a', 7), 3, 1) });
  expect(requestedRollback(again, DONE).id).not.toBe(rollbackRequestOf(DONE[1]));
});

test('a redeploy is due until a revision has answered it, and removing the annotation asks for nothing', () => {
  const asking = release('a', 1, { [REDEPLOY_ANNOTATION]: 'now' });
  const answer = revision(2, { [REDEPLOY_LABEL]: redeployOf(asking) });
  expect([undefined, revision(1), answer].map((each) => isRedeployDue(asking, each))).toEqual([true, true, false]);
  expect(isRedeployDue(release('a', 1, { [REDEPLOY_ANNOTATION]: 'later' }), answer)).toBe(true);
  expect(isRedeployDue(release('a', 1), answer)).toBe(false);
});

test.each([
  ['RolledBack', 3],
  ['HookFailed', undefined],
])('a restored Release whose status has the cause %s reports a rollback to %s', (type, to) => {
  const status = { observedGeneration: 1, cause: { type } };
  expect(reportedRollback({ ...release('b', 1, asked), status })?.to).toBe(to);
});

test.each([
  ['0123456789ab', { id: '0123456789ab', to: 3 }],
  [id, { id, to: 3 }],
  ['0123456789abc', undefined],
])('a rollback with the id %s that is kept through an edit reads as %j', (given, expected) => {
  const kept = { [ROLLBACK_ANNOTATION]: rollbackAfterEdit(release('a', 7), { id: given, to: 3 }) };
  expect(requestedRollback(release('a', 8, kept), [])).toEqual(expected);
});

test('each request, and each new value of one, is observed as another', () => {
  const observed = [RETRY_ANNOTATION, ROLLBACK_ANNOTATION, REDEPLOY_ANNOTATION].flatMap((key) =>
    ['now', 'later'].map((value) => requestsOf(release('a', 1, { [key]: value }))),
  );
  expect([...new Set(observed)]).toEqual(Array(6).fill(expect.stringMatching(/^[\da-f]{12}$/)));
  expect(requestsOf(release('a', 1, { other: 'now' }))).toBeUndefined();
});
