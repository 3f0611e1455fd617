import { asksToBeKept, isNeverDeleted, isVolume } from '@belay/helm';
import { isRunnable, type HookEvent, type Journal } from './journal';
import { mapAt, type ChartObject } from './object';

/** One object of a hook. */
export interface HookStep extends ChartObject {
  /** The position of its hook in the stored revision. */
  position: number;
  events: readonly string[];
  weight: number;
  deletePolicies: readonly string[];
}

/** The hooks of an event, in the order in which they run. Helm has stored them by kind, which breaks the last ties. */
export function hooksFor(
  hooks: readonly HookStep[],
  event: HookEvent,
  journal: Pick<Journal, 'skipsInstallOnlyHooks'>,
): HookStep[] {
  // What these made, such as a random password, may be in use by the objects of the install that failed.
  const isSkipped = ({ events }: HookStep): boolean =>
    event === 'pre-install' && journal.skipsInstallOnlyHooks === true && !events.includes('pre-upgrade');
  return hooks
    .filter((hook) => hook.events.includes(event) && !isSkipped(hook))
    .sort((a, b) => a.weight - b.weight || Number(a.ref.name > b.ref.name) - Number(a.ref.name < b.ref.name));
}

/** A hook that holds data, or asks to be kept, is updated in place and never deleted. */
export function isDeletedBy(
  { ref, body, deletePolicies }: HookStep,
  policy: 'before-hook-creation' | 'hook-succeeded' | 'hook-failed',
): boolean {
  if (isVolume(ref) || isNeverDeleted(ref) || asksToBeKept(mapAt(body, 'metadata.annotations'))) return false;
  // A finished Job or Pod cannot run again, so it is replaced whatever its policy.
  if (policy === 'before-hook-creation' && (isRunnable(ref) || deletePolicies.length === 0)) return true;
  return deletePolicies.includes(policy);
}
