import {
  ACCEPT_ANNOTATION,
  AWAITING_STAGE_ANNOTATION,
  REDEPLOY_ANNOTATION,
  RETRY_ANNOTATION,
  ROLLBACK_ANNOTATION,
  STOP_HOOKS_ANNOTATION,
  type Release,
} from '@belay/api';
import { isExactVersion } from '@belay/charts';
import { describeObject } from '@belay/helm';
import { isTerminating, type ObjectRef } from '@belay/k8s';
import { currentCause, reportedRollback, rollbackAfterEdit } from '@belay/releases';
import { isHeld } from '@belay/rollout';
import type { Session } from '../cluster';
import { wordsForSetOf } from '../rollouts/target';
import { hasCurrentStatus, summarizeRelease } from '../status/summary';
import { afterDeploy, afterRetry, type Judge } from './outcomes';
import { annotated, assertNotDeleted, commandOn, untilRollbackEnds, type Patched } from './request';

export interface Asked {
  session: Session;
  /** The user gave this Release's name, and did not select it among others. */
  isByName: boolean;
}

/** One small change to a Release. */
export interface Steering {
  verb: string;
  description: string;
  examples: Record<string, string>;
  takesMany: boolean;
  /** With this, the command also takes a ReleaseSet or a CatalogEntry, and suspends or resumes that. */
  suspends?: boolean;
  change(live: Release, asked: Asked): Release | undefined;
  /** Ends a sentence that starts with the Release. */
  outcome(patched: Patched, asked: Asked): string;
  /** With this, the command takes `--wait`. */
  judge?: (after: Release) => Judge;
}

const retry: Steering = {
  verb: 'retry',
  description:
    'try a failed install, upgrade, rollback or uninstall again now, and look for a new chart version in range; for a Release given by name, accept inputs that are held back, and stop a hook that is still running',
  examples: {
    'After fixing what made it fail': 'belay retry web -n shop --wait',
    "After an outage, all of a team's": 'belay retry -A -l team=shop',
  },
  takesMany: true,
  change(live, { isByName }) {
    const held = live.status.heldInputs ?? [];
    return annotated(live, {
      [RETRY_ANNOTATION]: new Date().toISOString(),
      ...(isByName && stoppableHook(live) && { [STOP_HOOKS_ANNOTATION]: String(live.status.revision) }),
      ...(isByName && held.length > 0 && { [ACCEPT_ANNOTATION]: held.map(({ id }) => id).join(',') }),
    });
  },
  outcome: ({ before }, asked) => describeRetry(before, asked) + describeConsent(before, asked),
  judge: afterRetry,
};

function describeRetry(release: Release, { session, isByName }: Asked): string {
  const { state, suspended, deleting } = summarizeRelease(release);
  const { cause, differingCrds, heldInputs = [] } = release.status;
  if (deleting) return 'will be tried again now.';
  if (reportedRollback(release)) {
    return cause?.type === 'RolledBack'
      ? `is rolled back, and a retry deploys nothing. It stays there ${untilRollbackEnds(session, release)}`
      : 'will have its rollback tried again now.';
  }
  if (suspended) return 'is suspended: it is tried afresh once it is resumed.';
  if (currentCause(release) === 'AwaitingApproval')
    return 'will have its plan made again now, and still needs an approval.';
  const upgrade = describeLookUp(release);
  if (state !== 'ready' || (isByName && heldInputs.length > 0)) return `will be tried again now.${upgrade}`;
  if (differingCrds || cause?.type === 'CrdConflict') return `will have its CRDs checked again now.${upgrade}`;
  return upgrade ? `is in sync.${upgrade}` : 'is in sync: there is nothing to try again.';
}

/** A retry asks the chart's source again, which for a range may give a new version. */
function describeLookUp({ spec: { chart, approval } }: Release): string {
  if (chart.configMapRef || chart.digest || isExactVersion(chart.version ?? '')) return '';
  // Only its entry's rollout, or another pin, gives an instance a new version.
  if (chart.catalogRef?.revision ?? chart.catalogRef?.version) return '';
  const range = chart.catalogRef ? `the range of CatalogEntry ${chart.catalogRef.name}` : `the range ${chart.version}`;
  const gate = approval === 'Automatic' ? '' : ', after any approval that it needs';
  return ` Belay asks the chart's source now, and upgrades if a new version is in ${range}${gate}.`;
}

/** Accepting held inputs or stopping a hook can do harm, so it takes a Release's name. */
function describeConsent(release: Release, { session, isByName }: Asked): string {
  if (reportedRollback(release) && currentCause(release) === 'RolledBack') return '';
  const hook = stoppableHook(release);
  const effects = [
    ...(release.status.heldInputs ?? []).map(({ change }) => `accepts that ${change}`),
    ...(hook ? [`stops its hook ${describeObject(hook)}, if that is still running`] : []),
  ];
  if (isByName || effects.length === 0) return effects.map((effect) => ` This ${effect}.`).join('');
  return ` Only a retry by name ${effects.join(', and ')}: ${commandOn(session, 'retry', release)}`;
}

/** Only a hook of Belay's own revisions is ever stopped, and an uninstall's only by `skipHooks`. */
function stoppableHook(release: Release): ObjectRef | undefined {
  const { cause } = release.status;
  const isHook = cause?.type === 'HookRunning' || cause?.type === 'HookFailed';
  return isHook && !isTerminating(release) && !cause.isForeign ? cause.object : undefined;
}

const redeploy: Steering = {
  verb: 'redeploy',
  description: 'run one more upgrade with the same inputs: render again, run the hooks, and apply every object',
  examples: { 'After an object was deleted by hand, or an API was installed': 'belay redeploy web -n shop --wait' },
  takesMany: false,
  change(live) {
    assertNotDeleted(live);
    return annotated(live, { [REDEPLOY_ANNOTATION]: new Date().toISOString() });
  },
  outcome({ before }, { session }) {
    if (reportedRollback(before))
      return `is rolled back, which holds the redeploy back ${untilRollbackEnds(session, before)}`;
    if (before.spec.suspend)
      return `is suspended, which holds the redeploy back until you run: ${commandOn(session, 'resume', before)}`;
    const { state, reason } = summarizeRelease(before);
    if (reason === 'AwaitingApproval')
      return `has an upgrade that waits for approval, which holds the redeploy back until you run: ${commandOn(session, 'approve', before)}`;
    const isUnhindered = state === 'ready' || state === 'working' || reason.endsWith('Failed');
    return isUnhindered
      ? 'will be deployed again now.'
      : `is at ${reason}, and is deployed again once that is fixed. See: ${commandOn(session, 'why', before)}`;
  },
  judge: () => afterDeploy,
};

const suspend: Steering = {
  verb: 'suspend',
  description: 'start no deploy and no repair of a Release; it keeps its Helm release',
  examples: {
    'Before working on it by hand': 'belay suspend web -n shop',
    'Freeze a namespace': 'belay suspend --all -n shop',
    'Stop a rollout where it is': 'belay suspend releaseset/web -n shop',
  },
  suspends: true,
  takesMany: true,
  change(live, { isByName }) {
    // Without the annotation the suspension is a person's, which no rollout ends.
    if (isHeld(live) && isByName) return annotated(live, { [AWAITING_STAGE_ANNOTATION]: undefined });
    if (live.spec.suspend) return undefined;
    const rollback = reportedRollback(live);
    const suspended = { ...live, spec: { ...live.spec, suspend: true } };
    // Any other edit of the spec ends a rollback.
    return rollback ? annotated(suspended, { [ROLLBACK_ANNOTATION]: rollbackAfterEdit(live, rollback) }) : suspended;
  },
  outcome({ before, isWritten }, { session }) {
    const { deleting, state } = summarizeRelease(before);
    if (deleting) return 'is suspended, but its deletion goes on.';
    const set = isHeld(before) && wordsForSetOf(before);
    if (set && !isWritten)
      return `is suspended only until its stage. To stop the rollout, run: ${session.run.belay('suspend', ...set)}`;
    if (!isWritten) return 'was already suspended.';
    const rollback = reportedRollback(before);
    if (rollback) return `is suspended. Its rollback to revision ${rollback.to} stands.`;
    const { cause } = before.status;
    const isProgressing =
      state === 'working' && hasCurrentStatus(before) && !cause?.isForeign && cause?.type !== 'RepairPending';
    return isProgressing ? 'is suspended. The operation that is running is left to finish.' : 'is suspended.';
  },
};

const resume: Steering = {
  verb: 'resume',
  description: 'end the suspension of a Release, and its rollback',
  examples: {
    'Deploy what was held back': 'belay resume web -n shop',
    'End a freeze': 'belay resume --all -n shop',
    'Go on with a rollout': 'belay resume releaseset/web -n shop',
  },
  suspends: false,
  takesMany: true,
  change(live, { isByName }) {
    // The end of a freeze must not deploy every later stage of a rollout, unapproved.
    if (isHeld(live) && !isByName) return undefined;
    // Removed, not set to false, so that a tool that applies the Release owns no field that it did not write.
    const resumed = { ...live, spec: { ...live.spec, suspend: undefined } };
    return annotated(resumed, { [ROLLBACK_ANNOTATION]: undefined, [AWAITING_STAGE_ANNOTATION]: undefined });
  },
  outcome({ before, isWritten }, { session }) {
    if (isHeld(before))
      return isWritten
        ? 'is resumed ahead of its stage.'
        : `waits for its stage. Only a resume by name deploys it sooner: ${commandOn(session, 'resume', before)}`;
    const rollback = reportedRollback(before);
    if (rollback) return `is resumed. This ends its rollback to revision ${rollback.to}, so its spec counts again.`;
    return before.spec.suspend ? 'is resumed.' : 'was not suspended.';
  },
};

export const STEERINGS = [redeploy, retry, suspend, resume];
