import { revisionsOf, storiesOf, type Evidence, type Step } from '../checker/story';

const WHAT_HAPPENED: Record<string, (step: Step) => boolean> = {
  'successful revisions': (step) => becomes(step, 'deployed'),
  'uninstalls begun': (step) => becomes(step, 'uninstalling'),
  repairs: (step) => step.app === 'plunger' && revisionsOf(step).was !== undefined,
  'hand-overs': ({ is, scene }) =>
    is?.role === 'record' && !scene.record?.spec.previousOwner && !!is.record.spec.previousOwner,
  orphanings: ({ is, scene }) =>
    is?.role === 'record' && scene.record?.spec.phase !== 'Orphaned' && is.record.spec.phase === 'Orphaned',
  'locks taken from silent replicas': ({ ousts }) => ousts !== undefined,
  'late writes': ({ isLate }) => isLate,
};

/** How far a storm got. One in which nothing happened proves nothing. */
export function reachOf(evidence: Evidence): Record<string, number> {
  const steps = storiesOf(evidence).flatMap((story) => story.steps);
  return Object.fromEntries(Object.entries(WHAT_HAPPENED).map(([what, is]) => [what, steps.filter(is).length]));
}

function becomes(step: Step, status: string): boolean {
  const { was, is } = revisionsOf(step);
  return is?.status === status && was?.status !== status;
}
