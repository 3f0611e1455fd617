import { revisionsOf, timelinesOf, type Evidence, type TimelineStep } from '../checker/timeline';

const WHAT_HAPPENED: Record<string, (step: TimelineStep) => boolean> = {
  'successful revisions': (step) => becomes(step, 'deployed'),
  hooks: ({ was, is }) => !was && is?.role === 'hook',
  'uninstalls begun': (step) => becomes(step, 'uninstalling'),
  repairs: (step) => step.app === 'plunger' && revisionsOf(step).was !== undefined,
  'hand-overs': ({ is, snapshot }) =>
    is?.role === 'record' && !snapshot.record?.spec.previousOwner && !!is.record.spec.previousOwner,
  orphanings: ({ is, snapshot }) =>
    is?.role === 'record' && snapshot.record?.spec.phase !== 'Orphaned' && is.record.spec.phase === 'Orphaned',
  'locks taken after a Lease expired': ({ takesLockFrom }) => takesLockFrom !== undefined,
  'late writes': ({ isLate }) => isLate,
};

/** Counts what Belay did during a random fault run, since a run in which nothing happened proves nothing. */
export function countActivity(evidence: Evidence): Record<string, number> {
  const steps = timelinesOf(evidence).flatMap((timeline) => timeline.steps);
  return Object.fromEntries(Object.entries(WHAT_HAPPENED).map(([what, is]) => [what, steps.filter(is).length]));
}

function becomes(step: TimelineStep, status: string): boolean {
  const { was, is } = revisionsOf(step);
  return is?.status === status && was?.status !== status;
}
