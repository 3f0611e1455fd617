import { formatKey, isTerminating } from '@belay/k8s';
import { dependenciesOf, describeRelease } from '@belay/releases';
import { named } from '../../command-lines';
import { layOut } from '../../diff/layout';
import { asText } from '../../diff/print';
import { print, say, warn } from '../../terminal/output';
import { screenOf } from '../../terminal/screen';
import { commitsFor } from './commits';
import type { Move, MoveContext } from './move';
import { isHeld } from './objects';

/** Prints the plan of a move, and then its steps or, if something applies the HelmRelease, the commits to make. */
export function showMove({ options, helmReleases, run }: MoveContext, move: Move): void {
  const { key, diff, helmRelease, applier, wanted, live, storedAt, release } = move;
  if (diff && applier?.mayFillInSecrets && !options.showSecrets) {
    // The diff takes a HelmRelease's inline values to be no secrets.
    say(layOut(diff, false).title);
    say(`The changes are shown only with --show-secrets, since ${applier.name} may have filled in Secrets.`);
  } else if (diff) print([...asText(layOut(diff, options.full ?? false), screenOf()), '']);
  for (const warning of move.warnings) warn(`${formatKey(key)}: ${warning}`);
  if (move.refusals.length > 0 && !diff) return;
  if (helmRelease && applier) {
    const dependents = [...helmReleases].filter(([, each]) => each.dependsOn.includes(formatKey(key)));
    const dependencies = dependenciesOf(release).filter((each) => helmReleases.has(each));
    const facts = { helmRelease, applier, dependents: dependents.map(([each]) => each), dependencies };
    for (const line of commitsFor(facts, run)) say(line);
    return;
  }
  if (move.refusals.length > 0) return;
  const isApart = storedAt.namespace !== (release.spec.targetNamespace ?? key.namespace);
  const steps = [
    ...(wanted && !live ? [...wanted.sources, wanted.release] : []).map(
      ({ kind, metadata }) => `create ${kind} ${formatKey(metadata)}`,
    ),
    ...(helmRelease ? [`suspend and delete HelmRelease ${formatKey(key)}`] : []),
    `wait until Release ${formatKey(key)} is Ready`,
    ...(isApart ? [`delete the old history of ${describeRelease(storedAt)}`] : []),
    ...(!isApart && live && !helmRelease ? ['delete any history and HelmChart that Flux left'] : []),
  ];
  say(`The move will ${new Intl.ListFormat('en-GB').format(steps)}.`);
}

/** For a move that an earlier run began, and that is refused now. */
export function wayBack({ run }: MoveContext, { key, live, helmRelease }: Move): string[] {
  if (!live || !isHeld(live)) return [];
  if (!helmRelease || isTerminating(helmRelease))
    return [
      'An earlier run has deleted the HelmRelease. The workload runs, and nothing deploys it until the move is finished.',
    ];
  const resume = run.flux('resume', 'helmrelease', ...named(key));
  return [`An earlier run began this move. To call it off, run: ${resume} && ${run.onRelease('delete', key)}`];
}
