import { LOCAL_CLUSTER, Releases, WAITED_AS_ANNOTATION, type OwnerRef } from '@belay/api';
import { awaitingAcceptance, deleteArguments, describeOwner, wasRestoredWhileWaiting } from '@belay/releases';
import { CommandLines, named } from '../command-lines';
import { editEntry, onInstance } from './catalog';
import { action, type Action } from './explanation';
import { splitGrant } from './grant';
import type { Scene } from './scene';

// What a user can do about a Release. Each returns nothing where it does not apply.

export function retry({ run, key }: Scene, purpose = 'Try again now, once the cause is mended'): Action[] {
  return [action(purpose, run.belay('retry', ...named(key)))];
}

export function accept(scene: Scene): Action[] {
  const changes = awaitingAcceptance(scene.release).map(({ change }) => change);
  return changes.length > 0 ? retry(scene, `Accept that ${changes.join(', and that ')}`) : [];
}

export function watch({ run, key }: Scene): Action[] {
  return [action('Follow it', run.belay('status', ...named(key), '--watch'))];
}

export function resume({ run, key }: Scene): Action[] {
  return [action('End the suspension', run.belay('resume', ...named(key)))];
}

export function edit(scene: Scene, purpose: string): Action[] {
  return [action(purpose, onInstance(scene, 'edit') ?? scene.run.onRelease('edit', scene.key))];
}

export function editChart(scene: Scene): Action[] {
  return scene.release.spec.chart.catalogRef
    ? editEntry(scene, "Correct the entry's spec.chart")
    : edit(scene, 'Correct spec.chart');
}

export function editAccount(scene: Scene): Action[] {
  const purpose = 'Name another ServiceAccount in spec.serviceAccountName';
  return onInstance(scene, 'edit') ? editEntry(scene, purpose) : edit(scene, purpose);
}

export function patch({ run, key }: Scene, purpose: string, spec: object): Action[] {
  return [action(purpose, run.onRelease('patch', key, '--type=merge', '-p', JSON.stringify({ spec })))];
}

export function adopt(scene: Scene): Action[] {
  const { run, key, claim } = scene;
  const purpose = "Take it over, and upgrade it to this Release's chart and values";
  return claim.adopt && wasRestoredWhileWaiting(claim)
    ? [action(purpose, run.onRelease('annotate', key, `${WAITED_AS_ANNOTATION}-`))]
    : patch(scene, purpose, { adopt: true });
}

/** A stale status may still call a Release a claimant that has become the owner, whose deletion would uninstall. */
export function withdraw(scene: Scene): Action[] {
  const { run, key, claim, own } = scene;
  if (claim.hasFinalizer || own) return [];
  return [
    action(
      'Withdraw this Release, which leaves the workload alone',
      onInstance(scene, 'delete') ?? run.onRelease('delete', key),
    ),
  ];
}

export function ask({ run }: Scene, other: OwnerRef | undefined, purpose: (other: string) => string): Action[] {
  return other?.kind === Releases.kind
    ? [action(purpose(describeOwner(other)), run.belay('why', ...named(other)))]
    : [];
}

export function askDependencies({ run, release: { metadata, spec } }: Scene): Action[] {
  const commands = (spec.dependsOn ?? []).map(({ name, namespace = metadata.namespace }) =>
    run.belay('why', ...named({ namespace, name })),
  );
  return commands.length > 0 ? [action('See what its dependencies wait for', ...commands)] : [];
}

export function displace({ run }: Scene, holder: OwnerRef | undefined, purpose: (holder: string) => string): Action[] {
  return holder?.kind === Releases.kind
    ? [action(purpose(describeOwner(holder)), run.onRelease('delete', holder))]
    : [];
}

export function grant({ summary, release, run }: Scene): Action[] {
  const { commands } = splitGrant(summary.message, release);
  if (commands.length === 0) return [];
  return release.spec.kubeConfig
    ? [action("Grant the missing right, as an administrator of the kubeconfig's cluster", ...commands)]
    : [action('Grant the missing right, as an administrator', ...commands.map((command) => run.aimed(command)))];
}

export function removeKept({ release, run }: Scene): Action[] {
  const { kept = [] } = release.status;
  if (kept.length === 0) return [];
  const purpose = 'Remove what was kept, with all that it holds';
  // This run's kubeconfig and context are for the Release's cluster.
  const [where, target] = release.spec.kubeConfig ? [", in the kubeconfig's cluster", new CommandLines([])] : ['', run];
  return [action(purpose + where, ...kept.map((ref) => target.kubectl(...deleteArguments(ref))))];
}

export function lookAtWorkload({ run, claim, release }: Scene, purpose: string): Action[] {
  if (release.spec.kubeConfig) return [];
  return [action(purpose, run.kubectl('events', '-n', claim.storage.namespace, '--types=Warning'))];
}

export function lookAtHistory({ run, claim }: Scene, purpose: string): Action[] {
  return claim.cluster === LOCAL_CLUSTER ? [action(purpose, run.helm('history', ...named(claim.storage)))] : [];
}

export function replaceKubeconfig({ run, key, release }: Scene, purpose: string): Action[] {
  const secret = release.spec.kubeConfig?.secretRef;
  if (!secret) return [];
  const where = named({ namespace: key.namespace, name: secret.name });
  const create = run.kubectl(
    'create',
    'secret',
    'generic',
    ...where,
    `--from-file=${secret.key}=FILE`,
    '--dry-run=client',
    '-o',
    'yaml',
  );
  // Server-side, so that no copy of the kubeconfig ends up in an annotation.
  return [action(purpose, `${create} | ${run.kubectl('apply', '--server-side', '--force-conflicts', '-f', '-')}`)];
}

export function giveUp(scene: Scene): Action[] {
  if (scene.release.spec.deletion.policy === 'Orphan') return [];
  return patch(scene, 'Give up: end the deletion, and put what is left on record', { deletion: { policy: 'Orphan' } });
}
