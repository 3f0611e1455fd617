import { isOfSameRequest } from '@belay/runtime';
import { RETRY_ANNOTATION, STOP_HOOKS_ANNOTATION } from '@belay/api';
import { engineOptions, retryOf } from '@belay/runtime';
import { expect, test } from 'vitest';
import { decide, lockFor, mustMakeWay, underOwnLock } from './decide';
import { attempts, BEHIND, down, factsOf, FAILED, failure, inputs, NOW, releaseOf, SYNCED } from './facts.fixture';

const RETRIED = { annotations: { [RETRY_ANNOTATION]: '1' } };
const PENDING = [...BEHIND, ['pending-upgrade', 'new']];
const ROLLING_BACK = [...FAILED, ['pending-rollback', 'old']];
const NEWER = { desired: { inputs: { ...inputs, digest: 'newer' }, digest: 'newer' } };
const COUNTED = { failure: { cause: { type: 'HookFailed' }, message: 'no' }, isCounted: true };
const rollingBack = { rollback: { to: 1, revision: 3, phase: 'Running' } };

/** The facts of an owner whose newest revision the engine stored, and has a journal of. */
function withJournal({ journal = {}, metadata, ...scene }) {
  const facts = factsOf(scene);
  const newest = facts.history.at(-1);
  newest.labels = { ...newest.labels, 'belay.dev/engine': String(newest.number) };
  facts.record.spec.journal = journal && { operation: 'upgrade', revision: newest.number, hooks: [], ...journal };
  return { ...facts, release: releaseOf('web', scene.spec, metadata) };
}

// prettier-ignore
test.each([
  ['a revision was interrupted', { revisions: PENDING }, 'resume'],
  ['its source is down', { revisions: PENDING, desired: { ...down, digest: 'newer' } }, 'resume'],
  ['its journal is lost', { revisions: PENDING, journal: null }, 'OperationInProgress'],
  ['the journal is that of another revision', { revisions: PENDING, journal: { revision: 1 } }, 'OperationInProgress'],
  ['the Release is suspended', { revisions: PENDING, spec: { suspend: true } }, 'Suspended'],
  ['there are newer inputs', { revisions: PENDING, ...NEWER }, 'upgrade'],
  ['they wait for a dependency', { revisions: PENDING, ...NEWER, dependencies: { unmet: ['db'] } }, 'resume'],
  ['they were refused a moment ago', { revisions: PENDING, ...NEWER, record: attempts(1, 'newer') }, 'resume'],
  ['they were refused a while ago', { revisions: PENDING, ...NEWER, record: attempts(0, 'newer') }, 'upgrade'],
  ['a retry was asked for', { revisions: PENDING, metadata: RETRIED }, 'upgrade'],
  ['the revision was made for that retry', { revisions: PENDING, metadata: RETRIED, journal: { retry: retryOf({ metadata: RETRIED }) } }, 'resume'],
  ['the annotation of that retry was removed', { revisions: PENDING, journal: { retry: 'earlier' } }, 'resume'],
  ['a rollback was interrupted', { ...failure({}, ROLLING_BACK, rollingBack), journal: { operation: 'rollback' } }, 'resume'],
  ['there are newer inputs than those that it undoes', { ...failure({}, ROLLING_BACK, rollingBack), journal: { operation: 'rollback' }, ...NEWER }, 'upgrade'],

  ['a revision was deployed unseen', { revisions: SYNCED }, 'record outcome'],
  ['a revision failed unseen', { revisions: FAILED, journal: { ...COUNTED, isCounted: undefined } }, 'record outcome'],
  ['a retry is due', { ...failure({}, FAILED), journal: COUNTED }, 'resume'],
  ['it is not due yet', { revisions: FAILED, record: attempts(1), journal: COUNTED }, 'UpgradeFailed'],
  ['a person asks for it', { ...failure({}, FAILED), journal: COUNTED, metadata: RETRIED }, 'upgrade'],
  ['the inputs have changed since the failure', { ...failure({}, FAILED), journal: COUNTED, ...NEWER }, 'upgrade'],
  ['a rollback failed', { ...failure({}, [...FAILED, ['failed', 'new']]), journal: { ...COUNTED, operation: 'rollback' } }, 'upgrade'],
  ['only one attempt is wanted', { ...failure({ remediation: { retries: 0, whenExhausted: 'Stop' } }, FAILED), journal: COUNTED }, 'UpgradeFailed'],
  ['attempts are to go on after a rollback', { ...failure({ remediation: { retries: 0, rollback: true, whenExhausted: 'Continue' } }, [['superseded', 'old'], ['failed', 'new'], ['deployed', 'old']], { rollback: { phase: 'Succeeded' } }), journal: null }, 'upgrade'],
])('when %s', (_, scene, expected) => {
  const { action, status } = decide(withJournal(scene));
  expect(action?.type ?? status.reason).toBe(expected);
});

test.each([
  [500, 500],
  [-500, 7000],
])('refused inputs that are due in %i ms behind a rollout are reconciled again in %i ms', (dueIn, after) => {
  const lock = lockFor({ type: 'upgrade', revision: 2, inputs });
  const desired = { ...NEWER.desired, nextAt: Infinity };
  const { status } = decide(withJournal({ revisions: PENDING, lock, desired, record: attempts(dueIn, 'newer') }));
  expect(status).toMatchObject({ reason: 'UpgradeFailed', result: { next: 'requeue', after } });
});

const checkedIn = (ms) => ({ crds: { policy: 'Upgrade', nextAt: new Date(NOW + ms).toISOString() } });

test.each([
  ['the policy has changed', { record: { crds: { policy: 'Create' } } }, true],
  [
    'the first release deployed it, and its policy is the same',
    { spec: { crds: 'Create' }, record: { crds: undefined } },
    false,
  ],
  ['its record names no policy, and it has switched to Upgrade', { record: { crds: undefined } }, true],
  [
    'its record names none, and it replaces CRDs',
    { spec: { crds: 'CreateReplace' }, record: { crds: undefined } },
    false,
  ],
  [
    'it has switched to replacing them',
    { spec: { crds: 'CreateReplace' }, record: { crds: { policy: 'Create' } } },
    true,
  ],
  ['some differ, and it is time to look again', { record: checkedIn(0) }, true],
  ['some differ, and it is not', { record: checkedIn(1) }, false],
  ['some differ, and a retry was asked for', { record: checkedIn(1), release: releaseOf('web', {}, RETRIED) }, true],
  ['none differs, and a retry was asked for', { release: releaseOf('web', {}, RETRIED) }, false],
  ['the chart is unavailable', { record: checkedIn(0), desired: { ...down, digest: 'new' } }, false],
])('whether CRDs are updated with no revision when %s', (_, scene, isDue) => {
  expect(decide(factsOf({ revisions: SYNCED, ...scene })).action?.type).toBe(isDue ? 'update CRDs' : undefined);
});

const STORED = { revisions: PENDING };
/** The operation waits for new CRDs, and has stored no revision yet. */
const UNSTORED = { revisions: BEHIND, journal: null };
const INSTALLING = { revisions: [['pending-install', 'new']], journal: { operation: 'install' }, revision: 1 };

test.each([
  ['nothing has changed', STORED, false],
  ['the interval has', { ...STORED, spec: { interval: '1h' } }, false],
  ['the Release was suspended', { ...STORED, ...NEWER, spec: { suspend: true } }, false],
  ['the inputs have', { ...STORED, ...NEWER }, true],
  ['they have during an install', { ...INSTALLING, ...NEWER }, true],
  ['they have before it stored its revision', { ...UNSTORED, ...NEWER }, true],
  ['nothing has changed before it stored its revision', UNSTORED, false],
  ['the revision that it is to replace could be resumed', { ...STORED, revision: 3 }, false],
  ['it was started for another revision than is due', { ...UNSTORED, revision: 1 }, true],
  ['a retry was asked for', { ...STORED, metadata: RETRIED }, true],
  ['health.ignore has changed', { ...STORED, spec: { health: { ignore: [{ kind: 'Job' }] } } }, true],
])('whether a wait ends when %s', (_, { revision = 2, ...scene }, ends) => {
  const lock = lockFor({ type: 'upgrade', revision, inputs });
  expect(mustMakeWay(withJournal({ lock, record: { lock }, ...scene }), releaseOf('web'))).toBe(ends);
});

test.each([
  ['those inputs', { digest: 'new' }, 'Progressing'],
  ['a rollback', {}, 'Progressing'],
  ['older inputs', { digest: 'old' }, 'UpgradeFailed'],
])('inputs that have failed, under the lock of %s', (_, of, reason) => {
  const lock = { operation: 'upgrade', revision: 2, ...of };
  expect(decide(withJournal({ ...STORED, lock, record: attempts(1) })).status.reason).toBe(reason);
});

const STOP = { annotations: { [STOP_HOOKS_ANNOTATION]: '1' } };

test.each([
  ['a running test', { operation: 'test' }, STOP, 'upgrade'],
  ['a running test, of no revision', { operation: 'test' }, {}, 'test'],
  ['a test that has ended', { operation: 'test', step: 'done' }, STOP, 'test'],
  ['something else', { operation: 'delete' }, STOP, 'test'],
])('a request to stop the hooks of %s', (_, journal, metadata, expected) => {
  const scene = { revisions: SYNCED, spec: { test: { enable: true } }, journal, metadata };
  expect(decide(withJournal(scene)).action.type).toBe(expected);
});

test('the lock of a resumed revision names its inputs, unless it is a rollback', () => {
  const revision = withJournal(STORED).history.at(-1);
  const lockOf = (operation) => lockFor({ type: 'resume', operation, revision });
  expect(lockOf('upgrade')).toStrictEqual({ operation: 'upgrade', revision: 2, digest: 'new' });
  expect(lockOf('rollback')).toStrictEqual({ operation: 'rollback', revision: 2 });
  expect(lockFor({ type: 'update CRDs', inputs })).toEqual({ operation: 'CRD update' });
});

test("a retry that is asked for before there is a journal or a record is not taken for that revision's", () => {
  const facts = withJournal({ ...STORED, journal: null, metadata: RETRIED });
  for (const record of [facts.record, undefined])
    expect(isOfSameRequest({ ...facts, record }, facts.history.at(-1))).toBe(false);
});

test('a revision with no digest is not taken for inputs that are not known', () => {
  expect(isOfSameRequest(factsOf({ desired: down }), { number: 1, labels: {} })).toBe(false);
});

test('the holder of the lock sees none, neither live nor on record', () => {
  const lock = { operation: 'upgrade' };
  const facts = underOwnLock(factsOf({ lock, record: { lock } }));
  expect([facts.lock, facts.record.spec.lock]).toEqual([undefined, undefined]);
});

test('a request to stop hooks counts only for the revision that it names', () => {
  const release = releaseOf('web', {}, { annotations: { [STOP_HOOKS_ANNOTATION]: '2' } });
  expect([2, 3].map((after) => engineOptions(release, after, 'upgrade').stopHooks)).toEqual([
    'all',
    'those that cannot start',
  ]);
  expect(engineOptions(releaseOf('web'), 2, 'upgrade').stopHooks).toBe('those that cannot start');
});
