import { addFinalizer, isTerminating, removeFinalizer } from '@belay/k8s';
import { annotated, type HelmRelease } from './helm-release';
import {
  COZYSTACK,
  PLUNGER_MANAGER,
  PROCESSED_REVISION,
  REPAIR_FINALIZER,
  REPAIR_NOTE,
  SUSPENDED_MARKER,
  UNLISTED,
} from './names';
import { woken } from './wake';

export type Suspension =
  | 'none'
  | 'ours'
  /** Cozystack's flux-plunger made it, and we finish its work. */
  | 'inherited'
  | "operator's";

/**
 * A marker outlives a resume and a new suspension that we did not see; `managedFields` does not. An operator
 * who applies `suspend: true` on top of ours shares the field, and wants it to stay.
 */
export function suspensionOf({ metadata: { annotations = {}, managedFields = [] }, spec }: HelmRelease): Suspension {
  if (!spec.suspend) return 'none';
  const holders = managedFields.filter(({ fieldsV1 }) => 'f:spec' in fieldsV1);
  const isOurField = holders.length > 0 && holders.every(({ manager }) => manager === PLUNGER_MANAGER);
  if (annotations[SUSPENDED_MARKER] === 'true' && isOurField) return 'ours';
  return annotations[COZYSTACK.suspended] === 'true' ? 'inherited' : "operator's";
}

// Each edit below is for `client.patch`: it checks the live object, and gives undefined where it does not apply.

/** One patch, so that no crash leaves a suspension that is unmarked or unguarded. */
export function suspended(live: HelmRelease): HelmRelease | undefined {
  if (live.spec.suspend || isTerminating(live)) return undefined;
  const marked = annotated(live, { [SUSPENDED_MARKER]: 'true', [COZYSTACK.suspended]: undefined });
  return addFinalizer({ ...marked, spec: { ...live.spec, suspend: true } }, REPAIR_FINALIZER);
}

/** Never lifts an operator's suspension. The finalizer stays. */
export function resumed(live: HelmRelease, now: number): HelmRelease | undefined {
  const suspension = suspensionOf(live);
  if (suspension !== 'ours' && suspension !== 'inherited') return undefined;
  const { suspend: _, ...spec } = live.spec;
  return woken(annotated({ ...live, spec }, { [SUSPENDED_MARKER]: undefined, [COZYSTACK.suspended]: undefined }), now);
}

/** Takes a marker off that stands for no suspension of ours. */
export function reaped(live: HelmRelease, marker: string = SUSPENDED_MARKER): HelmRelease | undefined {
  const standsFor = marker === SUSPENDED_MARKER ? 'ours' : 'inherited';
  const isStale = live.metadata.annotations?.[marker] !== undefined && suspensionOf(live) !== standsFor;
  return isStale ? annotated(live, { [marker]: undefined }) : undefined;
}

/** With nothing of the plunger's left on it. Cozystack's marks are not Belay's to remove. */
export function detached(live: HelmRelease, now: number): HelmRelease {
  const free = (suspensionOf(live) === 'ours' && resumed(live, now)) || live;
  const marks = [SUSPENDED_MARKER, PROCESSED_REVISION, REPAIR_NOTE, UNLISTED];
  const unmarked = annotated(free, Object.fromEntries(marks.map((mark) => [mark, undefined])));
  return removeFinalizer(unmarked, REPAIR_FINALIZER);
}

/** The revision that a plunger, ours or Cozystack's, last set out to delete. It says nothing of a suspension. */
export function processedRevision({ metadata: { annotations = {} } }: HelmRelease): number | undefined {
  const value = [annotations[PROCESSED_REVISION], annotations[COZYSTACK.processed]].find((one) =>
    /^[1-9]\d{0,8}$/.test(one ?? ''),
  );
  return value === undefined ? undefined : Number(value);
}
