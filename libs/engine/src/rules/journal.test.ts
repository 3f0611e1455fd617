import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { forRetry, isJournalOf, isRolloutOf, isRunnable, newJournal } from './journal';

const job = (name) => ({ apiVersion: 'batch/v1', kind: 'Job', namespace: 'shop', name });
const configMap = { apiVersion: 'v1', kind: 'ConfigMap', namespace: 'shop', name: 'config' };
const entry = (object, phase) => ({ event: 'pre-upgrade', index: 0, object, phase, startedAt: 1, deadline: 2 });
const journalOf = (fields) => ({ operation: 'upgrade', revision: 2, step: 'pre hooks', hooks: [], ...fields });

describe('a new journal', () => {
  test('holds nothing but its operation if no hook was left running', () => {
    const before = journalOf({ step: 'done', isRetry: true, hooks: [entry(job('a'), 'Succeeded')] });
    const fresh = { operation: 'test', revision: 3, step: 'pre hooks', hooks: [] };
    expect([newJournal('test', 3, undefined), newJournal('test', 3, before)]).toStrictEqual([fresh, fresh]);
  });

  test('lists each Job that may still run once, however many journals ago it began', () => {
    const hooks = [job('a'), job('b'), configMap].map((object) => entry(object, 'Running'));
    const before = journalOf({ earlierHooks: [job('old'), job('a')], hooks: [...hooks, entry(job('c'), 'Failed')] });
    const { earlierHooks } = newJournal('delete', 3, newJournal('upgrade', 3, before));
    expect(earlierHooks).toEqual([job('old'), job('a'), job('b')]);
  });

  test('lists a test that may still run only for an uninstall', () => {
    const before = journalOf({ hooks: [{ ...entry(job('a'), 'Running'), event: 'test' }] });
    const listed = ['upgrade', 'delete'].map((operation) => newJournal(operation, 3, before).earlierHooks);
    expect(listed).toEqual([undefined, [job('a')]]);
  });
});

describe('a journal belongs to a revision', () => {
  const revision = { number: 2, uid: 'u' };

  test.each([
    ['with its number and UID', journalOf({ uid: 'u' }), revision, true],
    ['with its number, if it was saved before the revision', journalOf(), revision, true],
    ['not with another UID', journalOf({ uid: 'earlier' }), revision, false],
    ['not with another number', journalOf({ revision: 3 }), revision, false],
    ['not if it is lost', undefined, revision, false],
    ['not if that is lost', journalOf(), undefined, false],
  ])('%s', (_, journal, stored, expected) => expect(isJournalOf(journal, stored)).toBe(expected));

  test.each([
    ['install', true],
    ['upgrade', true],
    ['rollback', true],
    ['test', false],
    ['delete', false],
  ])('as its rollout if it is the newest, and the operation %s: %s', (operation, expected) => {
    const journal = journalOf({ operation });
    expect(isRolloutOf(journal, [{ number: 0 }, { number: 1 }, revision])).toBe(expected);
    expect(isRolloutOf(journal, [revision, { number: 3 }])).toBe(false);
  });
});

describe('a retry', () => {
  test.each([
    ['pre hooks', 'pre hooks'],
    ['apply', 'apply'],
    ['wait', 'apply'],
    ['post hooks', 'post hooks'],
  ])('of the step %s starts at %s, with no deadline and no failure', (step, next) => {
    const failed = journalOf({ step, deadline: 5, failure: { message: 'failed' }, completedJobs: ['seed'] });
    expect(forRetry(failed)).toEqual(journalOf({ step: next, isRetry: true, completedJobs: ['seed'] }));
  });

  test.each([
    ['pre hooks', 'pre hooks'],
    ['post hooks', 'apply'],
  ])('of the step %s starts at %s if what the revision created was cleaned up', (step, next) => {
    expect(forRetry(journalOf({ step, created: [0] })).step).toBe(next);
  });

  test('forgets the hooks that failed and no others, and can be prepared twice', () => {
    fc.assert(
      fc.property(fc.array(fc.constantFrom('Running', 'Succeeded', 'Failed')), (phases) => {
        const retried = forRetry(journalOf({ hooks: phases.map((phase) => entry(job('a'), phase)) }));
        expect(retried.hooks.map(({ phase }) => phase)).toEqual(phases.filter((phase) => phase !== 'Failed'));
        expect(retried.hooks.filter(({ deadline }) => deadline)).toEqual([]);
        expect(forRetry(retried)).toEqual(retried);
      }),
    );
  });
});

test.each([
  ['batch/v1', 'Job', true],
  ['v1', 'Pod', true],
  ['batch/v1', 'CronJob', false],
  ['batch.volcano.sh/v1alpha1', 'Job', false],
])('a hook of %s %s has an outcome: %s', (apiVersion, kind, expected) => {
  expect(isRunnable({ apiVersion, kind })).toBe(expected);
});
