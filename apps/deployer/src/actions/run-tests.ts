import { milliseconds } from '@belay/api';
import { readPayload, readStoredInputs, type HelmResult, type Revision } from '@belay/helm';
import { denial, describeRelease, helmTarget, sentence, type OperationResult, type SpecChange } from '@belay/releases';
import { isDeepStrictEqual } from 'node:util';
import { decide, type RunTests } from '../decide';
import { observeLocked, startHelm, type Job, type Locked } from './job';
import { concludeFailure } from './outcome';

export function runTests(job: Job, plan: RunTests): void {
  startHelm(job, {
    note: { operation: 'test', revision: plan.revision },
    work: ({ signal }) => testLocked(job, plan, signal),
  });
}

async function testLocked(job: Job, plan: RunTests, signal: AbortSignal): Promise<OperationResult | undefined> {
  const locked = await observeLocked(job);
  const newest = locked?.facts.history.at(-1);
  if (!locked || !newest || !isDeepStrictEqual(decide(locked.facts), plan)) return undefined;
  const { claim, history } = locked.facts;
  const { revision, digest } = plan;

  const result = (await storedResult(locked, newest)) ?? (await runHelm(job, locked, newest, signal));
  if (!result.ok && result.aborted) return undefined;
  // Tests that were not allowed to start say nothing about the revision.
  const denied = !result.ok && denial(claim.access, result, locked.facts.release);
  if (denied) return concludeFailure(job, locked, digest, denied);
  const subject = `The tests of revision ${revision} of ${describeRelease(claim.storage)}`;
  // Nor does a helm that broke off by itself. Taking that for a failed test would replace a sound revision.
  if (!result.ok && !(await hasFailedTest(locked, newest))) {
    const message = `${subject} could not be run: ${sentence(result.message)}`;
    return concludeFailure(job, locked, digest, { reason: 'TestFailed', message });
  }

  const noted: SpecChange = ({ tests = [] }) => ({
    tests: [
      ...tests.filter((old) => history.some(({ number }) => number === old.revision)),
      { revision, passed: result.ok },
    ],
  });
  if (result.ok) {
    const about = { object: claim.owner, release: locked.record.spec.release, revision };
    return {
      record: (spec) => ({ ...noted(spec), attempts: undefined }),
      events: [{ type: 'release.deployed', ...about, reason: 'TestsPassed', message: `${subject} passed.` }],
    };
  }
  const failure = { reason: 'TestFailed', message: `${subject} failed: ${sentence(result.message)}` } as const;
  const conclusion = await concludeFailure(job, locked, digest, failure, revision);
  return { ...conclusion, record: (spec) => ({ ...conclusion.record?.(spec), ...noted(spec) }) };
}

/** Helm notes each test's end in the revision, so a run that ended is not repeated even if its result was lost. */
async function storedResult({ cluster, record }: Locked, revision: Revision): Promise<HelmResult | undefined> {
  const read = await readPayload(cluster.storage, revision);
  if (read.state !== 'read') return undefined;
  const tests = read.payload.hooks.filter(({ events }) => events.includes('test'));
  // The phase of a hook with several events may be that of another.
  if (tests.some(({ events }) => events.length > 1)) return undefined;
  if (tests.every(({ phase }) => phase === 'Succeeded')) return { ok: true };
  const failed = tests.find(({ phase }) => phase === 'Failed');
  if (!failed || record.spec.attempts?.reason === 'AccessDenied') return undefined;
  return { ok: false, aborted: false, message: `${failed.kind} ${failed.name} did not succeed` };
}

async function hasFailedTest({ cluster }: Locked, revision: Revision): Promise<boolean> {
  const read = await readPayload(cluster.storage, revision);
  return (
    read.state === 'read' &&
    read.payload.hooks.some(({ events, phase }) => events.includes('test') && phase === 'Failed')
  );
}

async function runHelm(
  { deployer, log }: Job,
  { facts, cluster }: Locked,
  revision: Revision,
  signal: AbortSignal,
): Promise<HelmResult> {
  log.info({ revision: revision.number }, 'running helm test');
  return deployer.helm.test(await helmTarget(deployer.app, cluster, facts.claim.storage, signal, log), {
    timeout: milliseconds(facts.release.spec.timeout),
    secrets: facts.wanted.secrets,
    values: facts.wanted.inputs?.values,
    stored: await readStoredInputs(cluster.storage, revision),
  });
}
