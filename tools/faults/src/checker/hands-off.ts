import { isDeepStrictEqual } from 'node:util';
import {
  AWAITING_STAGE_ANNOTATION,
  ROLLOUT_ANNOTATION,
  SET_ANNOTATION,
  SET_LABEL,
  UNINSTALL_FINALIZER,
  WAITED_AS_ANNOTATION,
} from '@belay/api';
import {
  FLUX_FINALIZER,
  PROCESSED_REVISION,
  REPAIR_FINALIZER,
  PROGRESS_ANNOTATION,
  REQUESTED_AT,
  RESET_AT,
  SUSPENDED_MARKER,
  TO_PRUNE_ANNOTATION,
} from '@belay/flux';
import type { AnyObject } from '@belay/k8s';
import * as z from 'zod';
import { describe, type Invariant, type TimelineStep, type ReleaseTimeline } from './timeline';

export const handsOff: Invariant[] = [keepsMetadata, keepsSuspensions];

const OWN_ANNOTATIONS = [
  WAITED_AS_ANNOTATION,
  AWAITING_STAGE_ANNOTATION,
  ROLLOUT_ANNOTATION,
  SET_ANNOTATION.digest,
  PROCESSED_REVISION,
  PROGRESS_ANNOTATION,
  SUSPENDED_MARKER,
  TO_PRUNE_ANNOTATION,
  REQUESTED_AT,
  RESET_AT,
];
const OWN = [
  ...[UNINSTALL_FINALIZER, REPAIR_FINALIZER].map((name) => `finalizer ${name}`),
  ...OWN_ANNOTATIONS.map((name) => `annotation ${name}`),
];

const specSchema = z.object({ spec: z.looseObject({ suspend: z.boolean().optional() }) });

/** Belay's own writes must change nothing of another's. The guard must let no full replace drop anything. */
function* keepsMetadata({ steps }: ReleaseTimeline): Iterable<string> {
  for (const step of steps.filter(isOfUsersObject)) {
    if (!step.before || !step.after) continue;
    const [before, after] = [metadataOf(step.before), metadataOf(step.after)];
    const changed = [...new Set([...before.keys(), ...after.keys()])].filter((item) => {
      if (!step.app) return step.isRebuilt && !after.has(item);
      const isRestored = item === `finalizer ${FLUX_FINALIZER}` && after.has(item);
      return !OWN.includes(item) && !isRestored && before.get(item) !== after.get(item);
    });
    if (changed.length > 0) yield `${describe(step)}, and did not keep its ${changed.join(', ')}`;
  }
}

function* keepsSuspensions({ steps }: ReleaseTimeline): Iterable<string> {
  const suspendedByBelay = new Set<string>();
  for (const step of steps.filter(isOfUsersObject)) {
    if (!step.before || !step.after) continue;
    // The spec of a set's Release is the fleet app's to write.
    if (step.app === 'fleet' && step.before.metadata.labels?.[SET_LABEL.set]) continue;
    const { uid } = step.after.metadata;
    const { suspend: was, ...before } = specSchema.parse(step.before).spec;
    const { suspend: is, ...after } = specSchema.parse(step.after).spec;
    if (step.app && !isDeepStrictEqual(before, after)) yield `${describe(step)}, and edited its spec`;
    if (was === is) continue;
    const isOwn = suspendedByBelay.delete(uid);
    if (step.app && is && step.is?.role === 'helm release') suspendedByBelay.add(uid);
    else if (step.app ? !isOwn : step.isRebuilt && is === undefined) {
      yield `${describe(step)}, and did not keep its spec.suspend`;
    }
  }
}

function isOfUsersObject({ is }: TimelineStep): boolean {
  return is?.role === 'claimant' || is?.role === 'helm release';
}

function metadataOf({ metadata }: AnyObject): Map<string, string> {
  const { finalizers = [], ownerReferences = [], labels = {}, annotations = {} } = metadata;
  return new Map([
    ...finalizers.map((name) => [`finalizer ${name}`, ''] as const),
    ...ownerReferences.map((owner) => [`owner reference ${owner.name}`, JSON.stringify(owner)] as const),
    ...Object.entries(labels).map(([key, value]) => [`label ${key}`, value] as const),
    ...Object.entries(annotations).map(([key, value]) => [`annotation ${key}`, value] as const),
  ]);
}
