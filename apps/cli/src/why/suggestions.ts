import { CatalogEntries, crdName, INSTANCE_LABEL, LOCAL_CLUSTER, WAITED_AS_ANNOTATION } from '@belay/api';
import { CHART_SOURCE_KINDS, SOURCE_GROUP } from '@belay/flux';
import { isNeverDeleted, isVolume } from '@belay/helm';
import { parseKey } from '@belay/k8s';
import {
  awaitingAcceptance,
  deleteArguments,
  dependenciesOf,
  grantCommands,
  linkOf,
  shareCommands,
  sourceOf,
  wasRestoredWhileWaiting,
} from '@belay/releases';
import { CommandLines, named } from '../command-lines';
import { wordsForSetOf } from '../rollouts/target';
import { suggestion, type Suggestion } from './explanation';
import type { ReleaseView } from './facts';

// What a user can do about a Release. Each function returns an empty list where it does not apply.

export function retry({ run, key }: ReleaseView, purpose = 'Try again now, once the cause is fixed'): Suggestion[] {
  return [suggestion(purpose, run.belay('retry', ...named(key)))];
}

export function accept(view: ReleaseView): Suggestion[] {
  const changes = awaitingAcceptance(view.release).map(({ change }) => change);
  return changes.length > 0 ? retry(view, `Accept that ${changes.join(', and that ')}`) : [];
}

export function watch({ run, key }: ReleaseView): Suggestion[] {
  return [suggestion('Follow it', run.belay('status', ...named(key), '--watch'))];
}

export function resume({ run, key }: ReleaseView): Suggestion[] {
  return [suggestion('End the suspension', run.belay('resume', ...named(key)))];
}

export function approve({ run, key, release }: ReleaseView): Suggestion[] {
  const plan = release.status.plan ? ['--plan', release.status.plan.id] : [];
  return [
    suggestion('See what it changes', run.belay('diff', ...named(key))),
    suggestion('Let it go ahead', run.belay('approve', ...named(key), ...plan)),
  ];
}

export function edit(view: ReleaseView, purpose: string): Suggestion[] {
  return [suggestion(purpose, onInstance(view, 'edit') ?? editSet(view) ?? view.run.onRelease('edit', view.key))];
}

export function editChart(view: ReleaseView): Suggestion[] {
  return view.release.spec.chart.catalogRef
    ? editEntry(view, "Correct the entry's spec.chart")
    : edit(view, 'Correct spec.chart');
}

export function onSource({ release, run }: ReleaseView, verb: 'describe' | 'edit', purpose: string): Suggestion[] {
  const source = sourceOf(release);
  if (!source) return [];
  const resource = `${CHART_SOURCE_KINDS[source.kind].plural}.${SOURCE_GROUP}`;
  return [suggestion(purpose, run.kubectl(verb, resource, ...named(source)))];
}

export function shareSource({ cause, release, run }: ReleaseView): Suggestion[] {
  const source = sourceOf(release);
  if (cause?.type !== 'SourceForbidden' || cause.user === undefined || !source) return [];
  const commands = shareCommands(cause.user, source).map((command) => run.aimed(command));
  return [suggestion(`Let it get the source, as an administrator of ${source.namespace}`, ...commands)];
}

export function editAccount(view: ReleaseView): Suggestion[] {
  const purpose = 'Name another ServiceAccount in spec.serviceAccountName';
  return onInstance(view, 'edit') ? editEntry(view, purpose) : edit(view, purpose);
}

/** A set or an entry undoes a patch of its Release, except of `adopt` and `deletion`, so others go into its template. */
export function patch(view: ReleaseView, purpose: string, spec: object): Suggestion[] {
  if (!('adopt' in spec || 'deletion' in spec)) {
    const inTemplate = `${purpose}, with ${JSON.stringify(spec)} in spec.template.spec`;
    const set = editSet(view);
    if (set) return [suggestion(inTemplate, set)];
    if (onInstance(view, 'edit')) return editEntry(view, inTemplate);
  }
  return [suggestion(purpose, view.run.onRelease('patch', view.key, '--type=merge', '-p', JSON.stringify({ spec })))];
}

export function ignoreHealth(
  view: ReleaseView,
  purpose = 'If it is not meant to be ready yet, do not wait for it',
): Suggestion[] {
  const ignore = withTarget(view, view.release.spec.health?.ignore);
  return ignore ? patch(view, purpose, { health: { ignore } }) : [];
}

export function recreate(view: ReleaseView): Suggestion[] {
  const targets = withTarget(view, view.release.spec.recreate);
  const holdsData = view.cause?.object && (isVolume(view.cause.object) || isNeverDeleted(view.cause.object));
  return targets && !holdsData ? patch(view, 'Have it deleted and made again', { recreate: targets }) : [];
}

/** Adds the object of the cause. A patch replaces the whole list, and a target's fields are regular expressions. */
function withTarget({ cause }: ReleaseView, targets: readonly object[] = []): object[] | undefined {
  const object = cause?.object;
  return object && [...targets, { kind: object.kind, name: object.name.replaceAll('.', '\\.') }];
}

export function adopt(view: ReleaseView): Suggestion[] {
  const { run, key, claim } = view;
  const purpose = "Take it over, and upgrade it to this Release's chart and values";
  return claim.adopt && wasRestoredWhileWaiting(claim)
    ? [suggestion(purpose, run.onRelease('annotate', key, `${WAITED_AS_ANNOTATION}-`))]
    : patch(view, purpose, { adopt: true });
}

/** A stale status may still call a Release a claimant that has become the owner, whose deletion would uninstall. */
export function withdraw(view: ReleaseView): Suggestion[] {
  const { run, key, claim, own } = view;
  if (claim.hasFinalizer || own) return [];
  const set = editSet(view);
  const purpose = 'Take the cluster out of its ReleaseSet, and withdraw this Release, which leaves the workload alone';
  if (set) return [suggestion(purpose, set, run.onRelease('delete', key))];
  return [
    suggestion(
      'Withdraw this Release, which leaves the workload alone',
      onInstance(view, 'delete') ?? run.onRelease('delete', key),
    ),
  ];
}

export function askDependencies({ run, release }: ReleaseView): Suggestion[] {
  const commands = dependenciesOf(release).map((key) =>
    run.belay('why', ...named({ namespace: '', ...parseKey(key) })),
  );
  return commands.length > 0 ? [suggestion('See what its dependencies wait for', ...commands)] : [];
}

/** A chart, or anyone who may write the status, can forge a cause. So its fields only ever become quoted arguments. */
export function grant({ cause, release, run }: ReleaseView): Suggestion[] {
  if (cause?.type !== 'PermissionMissing' || cause.user === undefined || !cause.permission) return [];
  const commands = grantCommands(cause.user, cause.permissions ?? [cause.permission], release);
  const purpose = 'Grant the missing permission, as an administrator';
  return release.spec.kubeConfig
    ? [suggestion(`${purpose} of the kubeconfig's cluster`, ...commands)]
    : [suggestion(purpose, ...commands.map((command) => run.aimed(command)))];
}

/** Until a Release is ready, a revision may be taking a kept object back. While it is suspended, a person may have. */
export function removeKept({ release, summary, run }: ReleaseView): Suggestion[] {
  const { kept = [] } = release.status;
  if (kept.length === 0 || summary.state !== 'ready' || release.spec.suspend) return [];
  const purpose = 'Remove what was kept, with all that it holds';
  // This run's kubeconfig and context are for the Release's cluster.
  const [where, target] = release.spec.kubeConfig ? [", in the kubeconfig's cluster", new CommandLines([])] : ['', run];
  return [suggestion(purpose + where, ...kept.map((ref) => target.kubectl(...deleteArguments(ref))))];
}

export function lookAtWorkload({ run, claim, release }: ReleaseView, purpose: string): Suggestion[] {
  if (release.spec.kubeConfig) return [];
  return [suggestion(purpose, run.kubectl('events', '-n', claim.storage.namespace, '--types=Warning'))];
}

export function lookAtHistory({ run, claim, cause }: ReleaseView, purpose: string): Suggestion[] {
  if (claim.cluster !== LOCAL_CLUSTER) return [];
  const isInConfigMaps = cause?.type === 'NotAdopted' && cause.object?.kind === 'ConfigMap';
  const driver = isInConfigMaps ? 'HELM_DRIVER=configmap ' : '';
  return [suggestion(purpose, driver + run.helm('history', ...named(claim.storage)))];
}

export function replaceKubeconfig({ run, key, release }: ReleaseView, purpose: string): Suggestion[] {
  const secret = release.spec.kubeConfig?.secretRef;
  if (!secret) return [];
  const where = named({ namespace: key.namespace, name: secret.name });
  const flags = [`--from-file=${secret.key}=FILE`, '--dry-run=client', '-o', 'yaml'];
  const create = run.kubectl('create', 'secret', 'generic', ...where, ...flags);
  // Server-side, so that no copy of the kubeconfig ends up in an annotation.
  return [suggestion(purpose, `${create} | ${run.kubectl('apply', '--server-side', '--force-conflicts', '-f', '-')}`)];
}

export function giveUp(view: ReleaseView): Suggestion[] {
  if (view.release.spec.deletion.policy === 'Orphan') return [];
  return patch(view, 'Give up: end the deletion, and put what is left on record', { deletion: { policy: 'Orphan' } });
}

export function lookAtBlocker({ cause, release, run }: ReleaseView): Suggestion[] {
  if (!cause?.object) return [];
  const { object } = cause;
  // A forged kind or name must not pass for a flag.
  if (object.kind.startsWith('-') || object.name.startsWith('-')) return [];
  if (cause.type === 'ObjectTerminating' && !release.spec.kubeConfig) {
    const type = [object.kind.toLowerCase(), ...object.apiVersion.split('/').slice(0, -1)].join('.');
    return [suggestion('See which finalizer holds it', run.kubectl('get', type, ...named(object), '-o', 'yaml'))];
  }
  if (cause.type !== 'SuccessorUnknown' && cause.type !== 'DependentRemains') return [];
  const purpose =
    cause.type === 'SuccessorUnknown'
      ? 'See what that Release lacks, and fix or delete it'
      : 'See how that Release is doing';
  return [suggestion(purpose, run.belay('why', ...named(object)))];
}

/**
 * A kubectl command on the Release's instance, if it has one that still drives it. Advice aims at the instance, because
 * the catalog writes the spec of its Releases, and makes one again that is deleted.
 */
function onInstance({ release, run, summary }: ReleaseView, verb: string): string | undefined {
  const link = linkOf(release);
  if (!link || summary.deleting || release.metadata.labels?.[INSTANCE_LABEL.missing]) return undefined;
  const { namespace } = release.metadata;
  return run.kubectl(verb, `${link.kind.toLowerCase()}.${link.group}`, ...named({ namespace, name: link.name }));
}

/** The command that edits the Release's set, which writes its spec as the catalog does. */
function editSet({ release, run, summary }: ReleaseView): string | undefined {
  const set = wordsForSetOf(release);
  return set && !summary.deleting ? run.kubectl('edit', ...set) : undefined;
}

/** Returns no suggestion if the Release has no `catalogRef`. */
function editEntry({ release, run }: ReleaseView, purpose: string): Suggestion[] {
  const entry = release.spec.chart.catalogRef?.name;
  return entry
    ? [suggestion(`${purpose}, as an administrator`, run.kubectl('edit', crdName(CatalogEntries), entry))]
    : [];
}
