// The status of a Release that is deployed, and what drift adds to any status.
import type { CrdState } from '@belay/api';
import { isExactVersion } from '@belay/charts';
import { resyncAfter } from '@belay/controller';
import { describeKept, describeRelease, listSome } from '@belay/releases';
import type { Observed } from '../facts';
import { aboutCycle } from './held';
import { untilChange, type StatusMessage } from './message';

export function deployed(facts: Observed): StatusMessage {
  const { release, claim, history, dependencies, kept } = facts;
  const { problem } = facts.desired;
  const drift = lastingDrift(facts);
  const message = `${describeRelease(claim.storage)} is deployed at revision ${history.at(-1)?.number}.`;
  // An outage hides no change from a Release that names its version, and must not rewrite the status of all of them.
  const isExact = isExactVersion(release.spec.chart.version ?? '');
  const matters = problem && !problem.harmless && (problem.permanent || !isExact || problem.cause.type === 'ChartSlow');
  const caveat = matters
    ? `${problem.isHold || problem.reason === 'Progressing' ? '' : ' Its source cannot be checked for changes:'} ${problem.message}`
    : '';
  const cycle = aboutCycle(dependencies?.cycle);
  const crds = facts.record?.spec.crds;
  // Either may end with a command to paste, so only one is shown.
  const last = caveat || (kept ? ` ${describeKept(kept, claim.access)}` : '');
  return {
    state: 'ready',
    reason: 'Deployed',
    message: message + aboutDriftCheck(facts) + aboutCrds(crds) + cycle + last,
    cause: matters ? problem.cause : cycle ? { type: 'DependencyCycle', summary: cycle.trim() } : crds?.cause,
    drift,
    hold: problem?.isHold ? problem : undefined,
    result: untilChange(facts),
  };
}

function aboutCrds(crds: CrdState | undefined): string {
  if (crds?.message) return ` Its CRDs are not up to date: ${crds.message}`;
  if (!crds?.differing) return '';
  const wayOut = crds.policy === 'Create' ? 'Set spec.crds to Upgrade' : 'Grant the permission to patch CRDs';
  return ` These CRDs differ from the chart's: ${listSome(crds.differing)}. ${wayOut}, or update them by hand.`;
}

/** Adds what the last check for drift found to the status of a change that is held back. */
export function withDrift(facts: Observed, status: StatusMessage): StatusMessage {
  if (!facts.drift) return status;
  const due = Math.max(facts.drift.nextAt - facts.now, 0);
  const { result } = status;
  return {
    ...status,
    // The message may end with a command to paste.
    message: `${aboutDriftCheck(facts)} ${status.message}`.trimStart(),
    drift: lastingDrift(facts),
    result: result.next === 'done' ? resyncAfter(due) : { ...result, after: Math.min(result.after, due) },
  };
}

/** Leaves out the drift that is about to be corrected, or has been. */
function lastingDrift({ release, drift }: Observed): string[] | undefined {
  const isCorrecting = release.spec.driftDetection.mode === 'enabled';
  const lasting = drift?.deviations.filter(
    ({ state }) => state === 'unknown' || (state === 'drifted' && !isCorrecting),
  );
  return lasting?.length ? lasting.slice(0, 20).map(({ what }) => what) : undefined;
}

function aboutDriftCheck(facts: Observed): string {
  const drift = lastingDrift(facts);
  const unchecked = facts.drift?.deviations.filter(({ state }) => state === 'unchecked').map(({ what }) => what);
  return (
    (drift ? ` ${aboutDrift(drift)}` : '') +
    (unchecked?.length ? ` Belay could not check ${listSome(unchecked)} for drift, and tries again.` : '')
  );
}

export function aboutDrift(drift: readonly string[]): string {
  return `Drift detection found that ${listSome(drift)}.`;
}
