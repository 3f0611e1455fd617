import { expect, test } from 'vitest';
import { FAILED, factsOf, failure, releaseOf } from '../facts.fixture';
import { attemptKey, retryStateOf, rollbackTarget } from './remediation';

test.each([
  [{ keepLastFailure: true }, { failedRevisions: 1 }, 1],
  [{ keepLastFailure: true }, { failedRevisions: 2 }, undefined],
  [{ keepLastFailure: false }, { failedRevisions: 2 }, 1],
  [{ keepLastFailure: true, whenExhausted: 'Continue' }, { failedRevisions: 2 }, 1],
  [{ keepLastFailure: true }, { failedRevisions: 2, rollback: { phase: 'Running' } }, 1],
])('with %j, the attempts %j are rolled back to %s', (terms, attempts, to) => {
  const facts = factsOf(failure({ remediation: { retries: 1, rollback: true, ...terms } }, FAILED, attempts));
  expect(rollbackTarget(facts, facts.record.spec.attempts)?.number).toBe(to);
});

test.each([
  [{ remediation: { retries: 1 } }, [['failed', 'new']], 'retrying'],
  [{ remediation: { retries: 0 } }, [['failed', 'new']], 'slowed'],
  [{ remediation: { retries: 1 } }, FAILED, 'stopped'],
  [{}, [['failed', 'new']], 'stopped'],
  [undefined, [['failed', 'new']], 'stopped'],
])('with spec.install %j and the revisions %j, attempts are %s', (install, revisions, state) => {
  const facts = factsOf(failure({ install, remediation: { retries: 0, rollback: true } }, revisions));
  expect(retryStateOf(facts, facts.record.spec.attempts)).toBe(state);
});

test.each([
  [{ skipSchemaValidation: true }, true],
  [{ skipSchemaValidation: false }, false],
  [{ install: { timeout: '1h' } }, true],
  [{ install: { remediation: { retries: 9 } } }, false],
  [{ upgrade: { skipHooks: true } }, true],
  [{ rollback: { wait: false } }, true],
  [{ test: { timeout: '1h' } }, true],
])('the edit %j ends the back-off: %s', (spec, ends) => {
  expect(attemptKey(releaseOf('web', spec), 'new') !== attemptKey(releaseOf('web'), 'new')).toBe(ends);
});
