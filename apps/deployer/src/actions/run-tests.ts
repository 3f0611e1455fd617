import { causeOfAttempts, milliseconds } from '@belay/api';
import { readPayload, readStoredInputs, type HelmResult, type Payload, type Revision } from '@belay/helm';
import { asAccessDenied, describeRelease, sentence, type SpecChange } from '@belay/releases';
import { helmTarget, type OperationResult } from '@belay/runtime';
import type { Locked } from '../context';
import type { RunTests } from '../decide';
import { eventSubject, failedAttempt } from './outcome';

export async function runTests(locked: Locked, { revision, digest }: RunTests): Promise<OperationResult> {
  const { claim, release, history } = locked.facts;
  const { number } = revision;
  const result = (await storedResult(locked, revision)) ?? (await runHelm(locked, revision));
  if (!result.ok && result.aborted) return {};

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
      record: (spec) => ({ ...withResult(spec), attempts: undefined }),
      events: [{ type: 'release.deployed', ...eventSubject(locked), revision: number, reason: 'TestsPassed', message }],
    };
  }

  // Tests that were not allowed to start, or whose helm failed by itself, say nothing about the revision. Taking that
  // for a failed test would replace a sound revision.
  const { cause } = result;
  const denied = asAccessDenied(cause, release);
  if (denied) return failedAttempt(locked, digest, denied);
  if (!(await readTests(locked, revision))?.some(({ phase }) => phase === 'Failed')) {
    const message = `${subject} could not be run: ${sentence(result.message)}`;
    return failedAttempt(locked, digest, { reason: 'TestFailed', cause, message });
  }
  const message = `${subject} failed: ${sentence(result.message)}`;
  const failure = { reason: 'TestFailed', cause: { ...cause, type: 'HookFailed' }, message } as const;
  const failed = await failedAttempt(locked, digest, failure, number);
  return { ...failed, record: (spec) => ({ ...failed.record?.(spec), ...withResult(spec) }) };
}

/** Helm notes each test's end in the revision, so a run that ended is not repeated even if its result was lost. */
async function storedResult(locked: Locked, revision: Revision): Promise<HelmResult | undefined> {
  const tests = await readTests(locked, revision);
  // The phase of a hook with several events may be that of another.
  if (!tests || tests.some(({ events }) => events.length > 1)) return undefined;
  if (tests.every(({ phase }) => phase === 'Succeeded')) return { ok: true };
  const failed = tests.find(({ phase }) => phase === 'Failed');
  const { attempts } = locked.record.spec;
  // Helm also marks a test as failed that it was not allowed to create.
  if (!failed || (attempts && causeOfAttempts(attempts).type === 'PermissionMissing')) return undefined;
  const message = `${failed.kind} ${failed.name} did not succeed`;
  return { ok: false, aborted: false, message, cause: { type: 'HookFailed' } };
}

/** The revision's test hooks. Undefined if it cannot be read. */
async function readTests({ cluster }: Locked, revision: Revision): Promise<Payload['hooks'] | undefined> {
  const read = await readPayload(cluster.storage, revision);
  return read.state === 'read' ? read.payload.hooks.filter(({ events }) => events.includes('test')) : undefined;
}

async function runHelm({ deployer, facts, cluster, held, log }: Locked, revision: Revision): Promise<HelmResult> {
  log.info({ revision: revision.number }, 'running helm test');
  return deployer.helm.test(await helmTarget(deployer.app, cluster, facts.claim.storage, held.signal, log), {
    timeout: milliseconds(facts.release.spec.timeout),
    secrets: facts.desired.secrets,
    values: facts.desired.inputs?.values,
    stored: await readStoredInputs(cluster.storage, revision),
  });
}
