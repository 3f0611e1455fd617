import { runTests as engineRunTests } from '@belay/engine';
import { asAccessDenied, describeRelease, sentence, type SpecChange } from '@belay/releases';
import { engineOptions, type OperationResult } from '@belay/runtime';
import type { Locked } from '../context';
import type { RunTests } from '../decide';
import { eventSubject, failedAttempt, failIfUndecodable, withChange } from './outcome';

export async function runTests(locked: Locked, { revision, digest }: RunTests): Promise<OperationResult> {
  const { facts, engine, log } = locked;
  const { claim, release, history } = facts;
  const { number } = revision;
  const damaged = await failIfUndecodable(locked, revision, 'TestFailed');
  if (damaged) return damaged;
  log.info({ revision: number }, 'running the tests');
  const again = engine.state.journal?.isCounted;
  const result = await engineRunTests(engine, { ...engineOptions(release, number - 1, 'test'), again });

  const subject = `The tests of revision ${number} of ${describeRelease(claim.storage)}`;
  const withResult: SpecChange = ({ tests = [] }) => ({
    tests: [
      ...tests.filter((old) => history.some((each) => each.number === old.revision)),
      { revision: number, passed: result.ok },
    ],
  });
  if (result.ok) {
    const message = `${subject} passed.`;
    return {
      record: (spec) => ({ ...withResult(spec), attempts: undefined, journal: undefined }),
      events: [{ type: 'release.deployed', ...eventSubject(locked), revision: number, reason: 'TestsPassed', message }],
    };
  }
  if (result.isUnfinished) throw new Error(result.message);

  const { cause, message } = result;
  const counted: SpecChange = ({ journal }) => ({ journal: journal && { ...journal, isCounted: true } });
  // Tests that could not start say nothing about the revision. Taking that for a failed test would replace a sound one.
  if (cause.type !== 'HookFailed') {
    const failure = {
      reason: 'TestFailed',
      cause,
      message: `${subject} could not be run: ${sentence(message)}`,
    } as const;
    return withChange(await failedAttempt(locked, digest, asAccessDenied(cause, release) ?? failure), counted);
  }
  const failure = { reason: 'TestFailed', cause, message: `${subject} failed: ${sentence(message)}` } as const;
  return withChange(await failedAttempt(locked, digest, failure, number), (spec) => ({
    ...counted(spec),
    ...withResult(spec),
  }));
}
