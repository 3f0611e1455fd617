import { describeRelease, listSome, type OperationResult } from '@belay/releases';
import { decide } from '../decide';
import { observeLocked, type Job } from './job';

/** Puts drifted objects right, with no helm run and so no revision. The lock keeps it apart from an upgrade. */
export function correct(job: Job): void {
  const { deployer, key, record, log } = job;
  deployer.operations.start({
    record,
    note: { operation: 'drift correction' },
    log,
    work: ({ signal }) => correctLocked(job, signal),
    onEnd: () => deployer.loop.nudge(key),
  });
}

async function correctLocked(job: Job, signal: AbortSignal): Promise<OperationResult | undefined> {
  const locked = await observeLocked(job);
  if (!locked || decide({ ...locked.facts, now: job.facts.now }).action !== 'correct') return undefined;
  const { facts, record, cluster } = locked;
  const { deviations } = await job.deployer.drifts.inspect(facts, { cluster, correct: true, signal });
  const corrected = deviations.filter(({ state }) => state === 'corrected').map(({ what }) => what);
  if (corrected.length === 0) return undefined;
  const message = `Corrected drift in ${describeRelease(facts.claim.storage)}: ${listSome(corrected)}.`;
  job.log.info({ reason: 'DriftCorrected' }, message);
  const about = { object: facts.claim.owner, release: record.spec.release };
  return { events: [{ type: 'release.drifted', ...about, reason: 'DriftCorrected', message }] };
}
