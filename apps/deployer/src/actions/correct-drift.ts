import { describeRelease, listSome } from '@belay/releases';
import type { OperationResult } from '@belay/runtime';
import type { Locked } from '../context';
import { eventSubject } from './outcome';

/** Applies the drifted objects again, with no new revision. The lock keeps it apart from an upgrade. */
export async function correctDrift(locked: Locked): Promise<OperationResult> {
  const { deployer, facts, engine, log } = locked;
  const { deviations } = await deployer.drifts.inspect(facts, engine);
  const corrected = deviations.filter(({ state }) => state === 'corrected').map(({ what }) => what);
  if (corrected.length === 0) return {};
  const message = `Corrected drift in ${describeRelease(facts.claim.storage)}: ${listSome(corrected)}.`;
  log.info({ reason: 'DriftCorrected' }, message);
  return { events: [{ type: 'release.drifted', ...eventSubject(locked), reason: 'DriftCorrected', message }] };
}
