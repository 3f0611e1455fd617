import { milliseconds, type Reason } from '@belay/api';
import { counted } from '../terminal/text';
import { roughly } from '../terminal/time';
import { conflict } from './conflict';
import { action, KEEPS_LOOKING, type Advice } from './explanation';
import * as move from './moves';
import type { Scene } from './scene';

/** The reasons that `summarizeRelease` gives where the status has none that is true today. */
type OwnReason = 'Pending' | 'Terminating';

/** What Belay does next, and what the user can do. A new reason does not compile until it has an entry. */
const ADVICE: Record<Reason | OwnReason, (scene: Scene) => Advice> = {
  Deployed: (scene) => {
    const { spec, status } = scene.release;
    const canCorrect = status.drift && spec.driftDetection.mode === 'warn';
    return {
      next: `Nothing until the chart or the values change. The chart's source is checked every ${spec.interval}.`,
      actions: canCorrect ? move.patch(scene, 'Have the drift corrected', { driftDetection: { mode: 'enabled' } }) : [],
    };
  },

  Progressing: (scene) => ({
    next: scene.own?.spec.lock
      ? `Belay reports the result when helm ends. Helm gives each hook and each wait up to ${scene.release.spec.timeout}.`
      : 'Belay goes on by itself.',
    actions: [...move.watch(scene), ...move.lookAtWorkload(scene, 'If it takes long, see what the workload waits for')],
  }),

  Suspended: () => ({ next: 'Nothing until it is resumed.', actions: [] }),

  OwnershipConflict: conflict,

  NotAdopted: (scene) => ({
    next: 'Nothing. Belay leaves the Helm release alone until this Release may adopt it, or it is gone.',
    actions: [...move.lookAtHistory(scene, 'See what is there'), ...move.adopt(scene), ...move.withdraw(scene)],
  }),

  ChartUnavailable: (scene) => ({
    next: `${nextAttempt(scene)}${scene.summary.revision ? ' What is deployed stays as it is.' : ''}`,
    actions: [
      ...move.editChart(scene),
      ...(scene.release.status.heldInputs ? [] : move.retry(scene, 'Try again now, if the source is back')),
    ],
  }),

  InvalidValues: (scene) => ({
    next: `Belay goes on as soon as the values or their source change.${scene.summary.revision ? ' What is deployed stays as it is.' : ''}`,
    actions: move.edit(scene, 'If the fault is not in a Secret or a ConfigMap, correct the values'),
  }),

  AccessDenied: (scene) => {
    const grant = move.grant(scene);
    return {
      next: `${KEEPS_LOOKING} once the access is granted. It never falls back to a stronger identity.`,
      actions: grant.length > 0 ? grant : move.editAccount(scene),
    };
  },

  InvalidKubeConfig: (scene) => ({
    next: `${KEEPS_LOOKING} once the Secret holds a kubeconfig that it can use.`,
    actions: move.replaceKubeconfig(scene, 'Store a self-contained kubeconfig from FILE'),
  }),

  ClusterUnreachable: (scene) => ({
    next: `${KEEPS_LOOKING} once the cluster answers. Releases in other clusters are not slowed.`,
    actions: move.replaceKubeconfig(
      scene,
      'If its address or credentials have changed, store a new kubeconfig from FILE',
    ),
  }),

  ClusterChanged: (scene) => ({
    next: `Belay touches neither cluster. It goes on by itself once the kubeconfig reaches the first one again.`,
    actions: [
      ...move.replaceKubeconfig(scene, 'Put the old kubeconfig back from FILE'),
      action(
        'Or leave the old release behind, and then create this Release again',
        ...move.giveUp(scene).flatMap(({ commands }) => commands),
        scene.run.onRelease('delete', scene.key),
      ),
    ],
  }),

  OperationInProgress: (scene) => ({
    next: "Belay waits, in case someone else's helm is still running. Once no hook has run for BELAY_STUCK_AFTER it presumes that dead, and repairs the release.",
    actions: move.lookAtHistory(scene, 'See the unfinished revision'),
  }),

  DependencyNotReady: (scene) => ({
    next: 'Belay deploys it the moment that every dependency is Ready.',
    actions: [...move.askDependencies(scene), ...move.edit(scene, 'Correct spec.dependsOn')],
  }),

  InstallFailed: failed,
  UpgradeFailed: failed,
  TestFailed: failed,

  Uninstalling: (scene) => ({
    next: `Belay ends the deletion by itself, and then the Release goes.${deadline(scene)}`,
    actions: move.watch(scene),
  }),

  UninstallBlocked: (scene) => {
    const { summary, release } = scene;
    const isHook = /\bhooks?\b/.test(summary.message) && !release.spec.deletion.skipHooks;
    return {
      next: `${nextAttempt(scene)}${deadline(scene) || ''}`,
      actions: [
        ...move.grant(scene),
        ...(summary.nextAttemptAt ? move.retry(scene) : []),
        ...(isHook ? move.patch(scene, "Uninstall without the chart's hooks", { deletion: { skipHooks: true } }) : []),
        ...move.giveUp(scene),
      ],
    };
  },

  Pending: (scene) => ({
    next: 'Belay normally reports within seconds. If this lasts, it may not be running.',
    actions: move.watch(scene),
  }),

  Terminating: (scene) => ({
    next: 'Nothing. Belay removes no finalizer but its own.',
    actions: move.edit(scene, "If a finalizer's controller is gone for good, remove it from metadata.finalizers"),
  }),
};

export function advise(scene: Scene): Advice {
  const { reason, suspended, deleting, state } = scene.summary;
  // A newer Belay has reasons that this CLI has not heard of.
  const advice = Object.hasOwn(ADVICE, reason) ? ADVICE[reason as Reason](scene) : unknown(scene);
  // A deletion overrides a suspension.
  if (!suspended || deleting) return advice;
  const next =
    state === 'working'
      ? `${advice.next} After that, nothing until it is resumed.`
      : 'Nothing is deployed or repaired until it is resumed.';
  return { next, actions: [...advice.actions, ...move.resume(scene)] };
}

function unknown(scene: Scene): Advice {
  const next = scene.summary.state === 'stalled' ? 'Nothing until the cause is mended.' : nextAttempt(scene);
  return { next, actions: move.watch(scene) };
}

function failed(scene: Scene): Advice {
  const failures = scene.own?.spec.attempts?.failures;
  const count = failures ? ` ${counted(failures, 'attempt')} in a row ${failures === 1 ? 'has' : 'have'} failed.` : '';
  const hasWaited = /timed out|deadline exceeded|not ready|hook/i.test(scene.summary.message);
  const hasStopped = scene.summary.state === 'stalled' && !scene.summary.nextAttemptAt;
  const next = hasStopped
    ? 'Nothing until the chart or the values change, or you ask for a retry.'
    : nextAttempt(scene);
  return {
    next: `${next}${count}`,
    actions: [
      ...(hasWaited ? move.lookAtWorkload(scene, 'See what the workload lacks') : []),
      ...move.edit(scene, 'Correct the values or the chart; a change is deployed at once'),
      ...move.retry(scene, 'Try again now, if the cause was elsewhere'),
    ],
  };
}

function nextAttempt({ summary: { nextAttemptAt }, now }: Scene): string {
  if (!nextAttemptAt) return `${KEEPS_LOOKING} once the cause is mended.`;
  const wait = Date.parse(nextAttemptAt) - now;
  if (wait >= 1000) return `Belay tries again in ${roughly(wait)}.`;
  return wait > -60_000 ? 'Belay tries again now.' : `The next attempt was due ${roughly(-wait)} ago.`;
}

function deadline({ release: { metadata, spec }, now }: Scene): string {
  const { orphanAfter } = spec.deletion;
  if (orphanAfter === undefined || !metadata.deletionTimestamp) return '';
  const wait = Date.parse(metadata.deletionTimestamp) + milliseconds(orphanAfter) - now;
  return ` If it is still blocked ${wait > 0 ? `in ${roughly(wait)}` : 'now'}, Belay gives up and records what is left.`;
}
