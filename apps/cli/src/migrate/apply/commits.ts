import { isObserved, type HelmRelease } from '@belay/flux';
import { formatKey } from '@belay/k8s';
import { listSome } from '@belay/releases';
import { named, type CommandLines } from '../../command-lines';
import type { Applier } from './applier';

export interface CommitFacts {
  helmRelease: HelmRelease;
  applier: Applier;
  /** The keys of the HelmReleases that depend on it. */
  dependents: readonly string[];
  /** The keys of those that it depends on. */
  dependencies: readonly string[];
}

/**
 * The way to move a HelmRelease whose truth is elsewhere. One commit would not do: the HelmRelease would be pruned
 * while it is not suspended, and Flux would uninstall it.
 */
export function commitsFor(facts: CommitFacts, run: CommandLines): string[] {
  const { helmRelease, applier, dependents, dependencies } = facts;
  const { metadata, spec } = helmRelease;
  const migrate = (...flags: string[]): string => run.belay('migrate', ...named(metadata), ...flags);
  const place = applier.isChart ? "the chart's template" : 'its file';
  const progress = !spec.suspend
    ? `Wait until it is applied, and Flux has seen it. This says so: ${migrate('--apply')}`
    : isObserved(helmRelease)
      ? 'This is done, if the suspension came from a commit: Flux has seen it.'
      : 'It is suspended, but Flux has not seen that yet, and may still be upgrading.';
  const conversion = applier.isChart
    ? `This prints it: ${migrate()}`
    : `This converts the file, with its comments and variables: ${run.belay('migrate', '-f', 'FILE')}`;
  return [
    `${applier.name} applies HelmRelease ${formatKey(metadata)}, and would make it again. Move it with two commits:`,
    `  1. Set spec.suspend: true in ${place}. Without that, its removal uninstalls the release.`,
    `     ${progress}`,
    '  2. Put the Release in place of the HelmRelease, without spec.suspend.',
    `     ${conversion}`,
    ...(dependents.length > 0
      ? [`     Move these in the same commits, since Flux would stop deploying them: ${listSome(dependents, 20)}.`]
      : []),
    ...(dependencies.length > 0
      ? [
          `     It depends on ${listSome(dependencies, 20)}. For each that stays a HelmRelease, add apiVersion and kind to its entry in dependsOn.`,
        ]
      : []),
    ...(applier.checksHealth ? [`     Have the healthChecks of ${applier.name} name the Release.`] : []),
    `Once that is applied, this waits for the Release and removes what Flux left: ${migrate('--apply')}`,
    `If nothing applies the HelmRelease any more, remove its ${applier.sign} instead.`,
  ];
}
