import { named } from '../command-lines';
import { age } from '../terminal/time';
import { suggestion, type Advice, type Suggestion } from './explanation';
import type { ReleaseView } from './facts';
import * as suggest from './suggestions';

/** It leaves out the commands that grant a permission, which the actions have. */
export function describeHealth({ summary: { health }, release, now }: ReleaseView): string | undefined {
  if (!health) return undefined;
  const label = { True: 'Healthy', False: 'Not healthy', Unknown: 'Unknown' }[health.status];
  return `${label} for ${age(health.since, now)}. ${release.status.health?.cause?.summary ?? health.message}`;
}

/** Adds what helps an unhealthy workload. While a Release is not ready, the cause of that comes first. */
export function adviseOnHealth(view: ReleaseView, advice: Advice): Advice {
  const { health, state } = view.summary;
  if (!health || health.status === 'True') return advice;
  const known = new Set(advice.actions.map(({ commands }) => commands.join()));
  const actions = actionsFor(view).filter(({ commands }) => !known.has(commands.join()));
  const isLeftAlone = health.status === 'False' && state === 'ready';
  return {
    next: isLeftAlone ? `${advice.next} ${whatFollows(view)}` : advice.next,
    actions: [...advice.actions, ...actions],
  };
}

function whatFollows(view: ReleaseView): string {
  const { driftDetection, interval } = view.release.spec;
  return driftDetection.mode === 'enabled' && isAnythingMissing(view)
    ? `Drift correction makes missing objects again within ${interval}.`
    : 'Bad health causes no upgrade and no rollback.';
}

function actionsFor(view: ReleaseView): Suggestion[] {
  const { run, key, summary, release } = view;
  const { cause, objects = [] } = release.status.health ?? {};
  if (cause?.type === 'InvalidSpec') return suggest.edit(view, 'Correct spec.health');
  if (summary.health?.status !== 'False') return suggest.grant({ ...view, cause });
  // A redeploy would also carry out a change that is being held back.
  const redeploy =
    isAnythingMissing(view) && summary.state === 'ready'
      ? [suggestion('Make what is missing again', run.belay('redeploy', ...named(key)))]
      : [];
  const look = objects.some(({ missing }) => !missing)
    ? suggest.lookAtWorkload(view, 'See what ails the workload')
    : [];
  const first = { ...view, cause: { type: 'WorkloadFailed', object: objects[0] } } as const;
  return [...redeploy, ...look, ...suggest.ignoreHealth(first, 'If that is as it should be, leave the object out')];
}

function isAnythingMissing({ release }: ReleaseView): boolean {
  return release.status.health?.objects?.some(({ missing }) => missing) ?? false;
}
