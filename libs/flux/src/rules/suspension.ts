import { addFinalizer, isTerminating, removeFinalizer, withAnnotations } from '@belay/k8s';
import type { HelmRelease } from '../helm-release';
import {
  COZYSTACK,
  PLUNGER_MANAGER,
  PROCESSED_REVISION,
  PROGRESS_ANNOTATION,
  REPAIR_FINALIZER,
  SUSPENDED_MARKER,
  TO_PRUNE_ANNOTATION,
} from '../names';
import { requestReconcile } from '../reconcile-request';

export type Suspension =
  | 'none'
  | 'ours'
  /** Cozystack's flux-plunger made it, and we finish its work. */
  | 'inherited'
  | "operator's";

/**
 * Who suspended a HelmRelease. Our marker survives an operator's resume and new suspension, so `managedFields` must
 * agree. An operator who applies `suspend: true` on top of ours shares the field, and wants it to stay.
 */
export function suspensionOf({ metadata: { annotations = {}, managedFields = [] }, spec }: HelmRelease): Suspension {
  if (!spec.suspend) return 'none';
  const holders = managedFields.filter(({ fieldsV1 }) => 'f:spec' in fieldsV1);
  const isOurField = holders.length > 0 && holders.every(({ manager }) => manager === PLUNGER_MANAGER);
  if (annotations[SUSPENDED_MARKER] === 'true' && isOurField) return 'ours';
  return annotations[COZYSTACK.suspended] === 'true' ? 'inherited' : "operator's";
}

// Each edit below is for `client.patch`: it checks the live object, and gives undefined where it does not apply.

/** The marker and the finalizer go in the same patch, so that no crash leaves a suspension without them. */
export function suspendForRepair(live: HelmRelease): HelmRelease | undefined {
  if (live.spec.suspend || isTerminating(live)) return undefined;
  const marked = withAnnotations(live, { [SUSPENDED_MARKER]: 'true', [COZYSTACK.suspended]: undefined });
  return addFinalizer({ ...marked, spec: { ...live.spec, suspend: true } }, REPAIR_FINALIZER);
}

/** Lifts a plunger's suspension, never an operator's. The finalizer stays. */
export function liftSuspension(live: HelmRelease, now: number): HelmRelease | undefined {
  const suspension = suspensionOf(live);
  if (suspension !== 'ours' && suspension !== 'inherited') return undefined;
  const { suspend: _, ...spec } = live.spec;
  return requestReconcile(
    withAnnotations({ ...live, spec }, { [SUSPENDED_MARKER]: undefined, [COZYSTACK.suspended]: undefined }),
    now,
  );
}

/** Removes a marker whose suspension has ended or has been taken over. */
export function removeStaleMarker(live: HelmRelease, marker: string = SUSPENDED_MARKER): HelmRelease | undefined {
  const standsFor = marker === SUSPENDED_MARKER ? 'ours' : 'inherited';
  const isStale = live.metadata.annotations?.[marker] !== undefined && suspensionOf(live) !== standsFor;
  return isStale ? withAnnotations(live, { [marker]: undefined }) : undefined;
}

/** Removes the plunger's suspension, annotations and finalizer. Cozystack's annotations are not Belay's to remove. */
export function detachPlunger(live: HelmRelease, now: number): HelmRelease {
  const free = (suspensionOf(live) === 'ours' && liftSuspension(live, now)) || live;
  const ours = [SUSPENDED_MARKER, PROCESSED_REVISION, PROGRESS_ANNOTATION, TO_PRUNE_ANNOTATION];
  const bare = withAnnotations(free, Object.fromEntries(ours.map((name) => [name, undefined])));
  return removeFinalizer(bare, REPAIR_FINALIZER);
}

/** The revision that a plunger, ours or Cozystack's, last set out to delete. It says nothing of a suspension. */
export function processedRevision({ metadata: { annotations = {} } }: HelmRelease): number | undefined {
  const value = [annotations[PROCESSED_REVISION], annotations[COZYSTACK.processed]].find((one) =>
    /^[1-9]\d{0,8}$/.test(one ?? ''),
  );
  return value === undefined ? undefined : Number(value);
}
