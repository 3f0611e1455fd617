import { milliseconds, type CauseType } from '@belay/api';
import { reportedRollback } from '@belay/releases';
import { isHeld } from '@belay/rollout';
import { named } from '../command-lines';
import { wordsForSetOf } from '../rollouts/target';
import { awaitsOtherFinalizers, hasCurrentStatus } from '../status/summary';
import { counted } from '../terminal/text';
import { roughly } from '../terminal/time';
import { conflict } from './conflict';
import { KEEPS_CHECKING, suggestion, type Advice, type Suggestion } from './explanation';
import type { ReleaseView } from './facts';
import * as suggest from './suggestions';

/** What Belay does next, and what the user can do. A new type of cause does not compile until it has an entry. */
const ADVICE: Record<CauseType, (view: ReleaseView) => Advice> = {
  OwnedByAnother: conflict,
  NotAdopted: (view) => ({
    next: 'Nothing. Belay leaves the Helm release alone until this Release may adopt it, or it is gone.',
    actions: [...suggest.lookAtHistory(view, 'See what is there'), ...suggest.adopt(view), ...suggest.withdraw(view)],
  }),

  ChartUnavailable: chartUnavailable,
  ChartSlow: (view) => ({
    next: `Belay goes on when the chart has arrived, and gives a download 5m. An edit of the chart or a deletion ends the wait.${deployedStays(view)}`,
    actions: [...suggest.watch(view), ...suggest.editChart(view)],
  }),
  ChartChanged: chartUnavailable,
  SourcePending: noArtifact,
  SourceNotReady: noArtifact,
  SourceForbidden: (view) => ({
    next: `${KEEPS_CHECKING} once the access is granted.${deployedStays(view)}`,
    actions: [...suggest.shareSource(view), ...suggest.editChart(view)],
  }),
  InvalidValues: invalidValues,
  ValuesMissing: invalidValues,
  PermissionMissing: accessDenied,
  TargetForbidden: accessDenied,
  InvalidKubeConfig: (view) => ({
    next: `${KEEPS_CHECKING} once the Secret holds a kubeconfig that it can use.`,
    actions: suggest.replaceKubeconfig(view, 'Store a self-contained kubeconfig from FILE'),
  }),

  ClusterUnreachable: (view) => ({
    next: `${KEEPS_CHECKING} once the cluster answers. Releases in other clusters are not slowed.`,
    actions: suggest.replaceKubeconfig(
      view,
      'If its address or credentials have changed, store a new kubeconfig from FILE',
    ),
  }),

  ClusterChanged: (view) => ({
    next: `Belay touches neither cluster. It goes on by itself once the kubeconfig reaches the first one again.`,
    actions: [
      ...suggest.replaceKubeconfig(view, 'Put the old kubeconfig back from FILE'),
      suggestion(
        'Or leave the old release behind, and then create this Release again',
        ...suggest.giveUp(view).flatMap(({ commands }) => commands),
        view.run.onRelease('delete', view.key),
      ),
    ],
  }),

  DependencyNotReady: awaitingDependencies,
  DependencyCycle: awaitingDependencies,
  AwaitingApproval: (view) => ({
    next: 'Nothing is upgraded until the plan is approved. Other inputs get a plan of their own.',
    actions: suggest.approve(view),
  }),
  RolledBack: (view) => ({
    next: "Nothing is upgraded, whatever changes in the chart's source or in Secrets, until the spec is edited.",
    actions: [endRollback(view)],
  }),
  RepairPending: awaitingRepair,
  HookRunning: (view) => (view.cause?.isForeign ? awaitingRepair(view) : hookRunning(view)),
  HookFailed: workloadFailed,
  WorkloadNotReady: (view) => withActions(progressing(view), suggest.ignoreHealth(view)),
  WorkloadFailed: (view) => withActions(workloadFailed(view), suggest.ignoreHealth(view)),
  ImmutableField: (view) => withActions(failed(view), suggest.recreate(view)),
  ObjectExists: (view) =>
    withActions(failed(view), suggest.patch(view, 'Take it over, unless a live release lists it', { takeOver: true })),
  CrdConflict: (view) =>
    withActions(failed(view), suggest.patch(view, 'Leave the CRDs that exist as they are', { crds: 'Create' })),
  MissingApi: failed,
  InvalidSpec: failed,
  RenderFailed: failed,
  RenderLimit: failed,
  ReleaseTooLarge: failed,
  NamespaceMissing: failed,
  ObjectRefused: failed,
  RequestFailed: failed,
  HelmFailed: failed,
  ObjectTerminating: (view) => withActions(failed(view), suggest.lookAtBlocker(view)),
  DependentRemains: deletionBlocked,
  SuccessorUnknown: deletionBlocked,
};

export function advise(view: ReleaseView): Advice {
  const { suspended, deleting, state } = view.summary;
  const advice = adviceFor(view);
  // A deletion overrides a suspension, a rollback and an approval.
  if (deleting) return advice;
  if (reportedRollback(view.release)) return underRollback(view, advice);
  const set = isHeld(view.release) && wordsForSetOf(view.release);
  if (set)
    return {
      next: 'Nothing is deployed until the rollout of its ReleaseSet reaches it.',
      actions: [...advice.actions, suggestion('See what the rollout waits for', view.run.belay('why', ...set))],
    };
  if (!suspended)
    return mayNeedApproval(view)
      ? { ...advice, next: `${advice.next} ${APPROVAL[view.release.spec.approval]}` }
      : advice;
  const next =
    state === 'working'
      ? `${advice.next} After that, nothing until it is resumed.`
      : 'Nothing is deployed or repaired until it is resumed.';
  return { next, actions: [...advice.actions, ...suggest.resume(view)] };
}

const APPROVAL = {
  Automatic: '',
  Manual: 'An upgrade with new inputs waits for an approval first.',
  Deletions: 'An upgrade that deletes or recreates an object waits for an approval first.',
};

function mayNeedApproval({ release, summary: { revision, reason } }: ReleaseView): boolean {
  const isPast = ['AwaitingApproval', 'Progressing', 'InstallFailed'].includes(reason);
  return release.spec.approval !== 'Automatic' && revision !== undefined && !isPast;
}

/** A requested rollback goes on during a suspension, and no change of the chart's source or of Secrets ends it. */
function underRollback(view: ReleaseView, advice: Advice): Advice {
  const { summary, cause, run, key } = view;
  if (cause?.type === 'RolledBack')
    return summary.suspended ? { ...advice, next: 'Nothing is deployed or repaired until it is resumed.' } : advice;
  if (summary.reason === 'Progressing')
    return {
      ...advice,
      next: 'Belay goes on with the rollback, and then stays there until the spec is edited or it is resumed.',
    };
  if (summary.reason !== 'RollbackFailed') return advice;
  return {
    next: summary.nextAttemptAt ? nextAttempt(view) : 'Nothing until you ask for a retry or another rollback.',
    actions: [
      suggestion('Choose another revision to roll back to', run.belay('history', ...named(key))),
      ...suggest.retry(view),
      endRollback(view),
    ],
  };
}

function endRollback({ run, key }: ReleaseView): Suggestion {
  return suggestion('Deploy what the Release asks for again', run.belay('resume', ...named(key)));
}

function adviceFor(view: ReleaseView): Advice {
  const { release, summary, cause } = view;
  if (awaitsOtherFinalizers(release)) {
    return {
      next: 'Nothing. Belay removes no finalizer but its own.',
      actions: suggest.edit(view, "If a finalizer's controller is gone for good, remove it from metadata.finalizers"),
    };
  }
  if (!hasCurrentStatus(release)) {
    return {
      next: 'Belay normally reports within seconds. If this lasts, it may not be running.',
      actions: suggest.watch(view),
    };
  }
  if (summary.deleting) return summary.state === 'working' ? uninstalling(view) : deletionBlocked(view);
  if (summary.state === 'ready') return deployed(view);
  // A newer Belay has types of cause that this CLI does not know, and the first release wrote no cause at all.
  if (cause && Object.hasOwn(ADVICE, cause.type)) return ADVICE[cause.type](view);
  if (summary.state === 'working') return progressing(view);
  if (summary.state === 'paused') return { next: 'Nothing until it is resumed.', actions: [] };
  return summary.nextAttemptAt
    ? { next: nextAttempt(view), actions: [...suggest.watch(view), ...suggest.retry(view)] }
    : { next: 'Nothing until the cause is fixed.', actions: suggest.watch(view) };
}

function deployed(view: ReleaseView): Advice {
  const { spec, status } = view.release;
  const canCorrect = status.drift && spec.driftDetection.mode === 'warn';
  const how = spec.chart.sourceRef ? 'watched for a new artifact' : `checked every ${spec.interval}`;
  return {
    next: `Nothing until the chart or the values change. The chart's source is ${how}.`,
    actions: [
      ...suggest.shareSource(view),
      ...lookAtSource(view),
      ...(canCorrect ? suggest.patch(view, 'Have the drift corrected', { driftDetection: { mode: 'enabled' } }) : []),
    ],
  };
}

/** Suggests nothing unless the cause lies with a Flux source that exists. */
function lookAtSource(view: ReleaseView): Suggestion[] {
  const { cause, source } = view;
  if (!source) return [];
  if (cause?.type === 'ChartChanged') return suggest.onSource(view, 'edit', 'Choose another version in the source');
  const isAboutSource = ['SourcePending', 'SourceNotReady', 'ChartUnavailable'].includes(cause?.type ?? '');
  return isAboutSource ? suggest.onSource(view, 'describe', 'See what Flux says of the source') : [];
}

function noArtifact(view: ReleaseView): Advice {
  return {
    next: `Belay goes on as soon as the source has an artifact for its spec.${deployedStays(view)}`,
    actions: [...lookAtSource(view), ...suggest.editChart(view)],
  };
}

function progressing(view: ReleaseView): Advice {
  const { install, upgrade, rollback, test, timeout } = view.release.spec;
  const actions: Record<string, { timeout?: string } | undefined> = { install, upgrade, rollback, test };
  const limit = actions[view.own?.spec.lock?.operation ?? '']?.timeout ?? timeout;
  return {
    next: view.own?.spec.lock
      ? `Belay gives each hook and each wait up to ${limit}. A change of the chart or the values ends the wait.`
      : 'Belay goes on by itself.',
    actions: [
      ...suggest.watch(view),
      ...suggest.lookAtWorkload(view, 'If it takes long, see what the workload waits for'),
    ],
  };
}

function hookRunning(view: ReleaseView): Advice {
  return {
    next: 'Belay waits for the hook to end, and never deletes one that is running.',
    actions: [...suggest.watch(view), ...suggest.retry(view, 'If it hangs, stop it and start afresh')],
  };
}

function withActions({ next, actions }: Advice, more: Suggestion[]): Advice {
  return { next, actions: [...actions, ...more] };
}

function uninstalling(view: ReleaseView): Advice {
  return {
    next: `Belay ends the deletion by itself, and then the Release goes.${deadline(view)}`,
    actions: suggest.watch(view),
  };
}

function deletionBlocked(view: ReleaseView): Advice {
  const { summary, release, cause } = view;
  const isHook = (cause?.type === 'HookFailed' || cause?.type === 'HookRunning') && !release.spec.deletion.skipHooks;
  return {
    next: nextAttempt(view) + deadline(view),
    actions: [
      ...suggest.grant(view),
      ...suggest.lookAtBlocker(view),
      ...(summary.nextAttemptAt ? suggest.retry(view) : []),
      ...(isHook ? suggest.patch(view, "Uninstall without the chart's hooks", { deletion: { skipHooks: true } }) : []),
      ...suggest.giveUp(view),
    ],
  };
}

function chartUnavailable(view: ReleaseView): Advice {
  const retry = view.release.status.heldInputs ? [] : suggest.retry(view, 'Try again now, if the source is back');
  return {
    next: nextAttempt(view) + deployedStays(view),
    actions: [...lookAtSource(view), ...suggest.editChart(view), ...retry],
  };
}

function invalidValues(view: ReleaseView): Advice {
  return {
    next: `Belay goes on as soon as the values or their source change.${deployedStays(view)}`,
    actions: suggest.edit(view, 'If the fault is not in a Secret or a ConfigMap, correct the values'),
  };
}

function deployedStays({ summary }: ReleaseView): string {
  return summary.revision ? ' What is deployed stays as it is.' : '';
}

function accessDenied(view: ReleaseView): Advice {
  const grant = suggest.grant(view);
  return {
    next: `${KEEPS_CHECKING} once the access is granted. It never falls back to a stronger identity.`,
    actions: grant.length > 0 ? grant : suggest.editAccount(view),
  };
}

function awaitingDependencies(view: ReleaseView): Advice {
  return {
    next: 'Belay goes on the moment that every dependency is Ready.',
    actions: [...suggest.askDependencies(view), ...suggest.edit(view, 'Correct spec.dependsOn')],
  };
}

function awaitingRepair(view: ReleaseView): Advice {
  return {
    next: "Belay waits, in case someone else's helm is still running. Once no hook has run for BELAY_STUCK_AFTER it presumes that dead, and repairs the release.",
    actions: suggest.lookAtHistory(view, 'See the unfinished revision'),
  };
}

function workloadFailed(view: ReleaseView): Advice {
  const { next, actions } = failed(view);
  return { next, actions: [...suggest.lookAtWorkload(view, 'See what the workload lacks'), ...actions] };
}

function failed(view: ReleaseView): Advice {
  const failures = view.own?.spec.attempts?.failures;
  const count = failures ? ` ${counted(failures, 'attempt')} in a row ${failures === 1 ? 'has' : 'have'} failed.` : '';
  const { spec } = view.release;
  const isAtOnce = !spec.suspend && spec.approval === 'Automatic' && !wordsForSetOf(view.release);
  const hasStopped = view.summary.state === 'stalled' && !view.summary.nextAttemptAt;
  const next = hasStopped ? 'Nothing until the chart or the values change, or you ask for a retry.' : nextAttempt(view);
  return {
    next: `${next}${count}`,
    actions: [
      ...suggest.edit(view, `Correct the values or the chart${isAtOnce ? '; a change is deployed at once' : ''}`),
      ...suggest.retry(view, 'Try again now, if the cause was elsewhere'),
    ],
  };
}

function nextAttempt({ summary: { nextAttemptAt }, now }: ReleaseView): string {
  if (!nextAttemptAt) return `${KEEPS_CHECKING} once the cause is fixed.`;
  const wait = Date.parse(nextAttemptAt) - now;
  if (wait >= 1000) return `Belay tries again in ${roughly(wait)}.`;
  return wait > -60_000 ? 'Belay tries again now.' : `The next attempt was due ${roughly(-wait)} ago.`;
}

function deadline({ release: { metadata, spec }, now }: ReleaseView): string {
  const { orphanAfter } = spec.deletion;
  if (orphanAfter === undefined || !metadata.deletionTimestamp) return '';
  const wait = Date.parse(metadata.deletionTimestamp) + milliseconds(orphanAfter) - now;
  return ` If it is still blocked ${wait > 0 ? `in ${roughly(wait)}` : 'now'}, Belay gives up and records what is left.`;
}
