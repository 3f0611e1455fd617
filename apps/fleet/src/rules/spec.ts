// What a write to a set's Release says, given what a person has set on it.
import { isDeepStrictEqual } from 'node:util';
import {
  AWAITING_STAGE_ANNOTATION,
  deletionSchema,
  ROLLBACK_ANNOTATION,
  SET_ANNOTATION,
  type Release,
  type ReleaseSet,
} from '@belay/api';
import { withAnnotations, type Draft } from '@belay/k8s';
import { reportedRollback, rollbackAfterEdit } from '@belay/releases';
import { deletionDigestOf, isHeld, stampAnnotation, type Cluster, type Stamp } from '@belay/rollout';
import { specHashOf, type MemberRelease } from '../facts';

const STRICTNESS: readonly Release['spec']['approval'][] = ['Automatic', 'Deletions', 'Manual'];

/** The Release with the template's `deletion`, if that has changed since it was written. A person's edit stays otherwise. */
export function withDeletion({ spec }: ReleaseSet, release: MemberRelease): MemberRelease {
  const digest = deletionDigestOf(spec);
  if (release.metadata.annotations?.[SET_ANNOTATION.deletion] === digest) return release;
  const deletion = deletionSchema.parse(spec.template.spec.deletion ?? {});
  return withAnnotations(withSpec(release, { deletion }), { [SET_ANNOTATION.deletion]: digest });
}

/** The Release of a selected cluster, with all that does not wait for a stage. Returns the same object if it has that. */
export function withUnstaged(set: ReleaseSet, { uid }: Cluster, release: MemberRelease): MemberRelease {
  let wanted = withDeletion(set, release);
  if (set.spec.template.spec.adopt && !release.spec.adopt) wanted = withSpec(wanted, { adopt: true });
  const notes = release.metadata.annotations ?? {};
  if (notes[SET_ANNOTATION.clusterUid] !== uid) wanted = withAnnotations(wanted, { [SET_ANNOTATION.clusterUid]: uid });
  // A person has resumed it before its stage. With the mark left on, their next suspension would count as ours.
  if (AWAITING_STAGE_ANNOTATION in notes && !isHeld(release))
    wanted = withAnnotations(wanted, { [AWAITING_STAGE_ANNOTATION]: undefined });
  return wanted;
}

export function asOrphaning(release: MemberRelease): MemberRelease {
  return withSpec(release, { deletion: { ...release.spec.deletion, policy: 'Orphan' } });
}

/** A new Release. */
export function stamped(rendered: Draft<Release>, stamp: Stamp | undefined, isToHold: boolean): Draft<Release> {
  const annotations = {
    ...rendered.metadata.annotations,
    ...(stamp && stampAnnotation(stamp)),
    ...(isToHold && { [AWAITING_STAGE_ANNOTATION]: 'true' }),
  };
  return {
    metadata: { ...rendered.metadata, annotations },
    spec: { ...rendered.spec, ...(isToHold && { suspend: true }) },
  };
}

/** What replaces a Release. `live` has been through `withUnstaged`, and `read` has not. */
export function replacement(draft: Draft<Release>, live: MemberRelease, read: MemberRelease): Draft<Release> {
  const { adopt, deletion } = live.spec;
  // Only an approver may loosen `approval`, and a set may do no more than its editor.
  const strictness = Math.max(...[draft, live].map(({ spec }) => STRICTNESS.indexOf(spec.approval)));
  const approval = STRICTNESS[strictness] as Release['spec']['approval'];
  const suspend = draft.spec.suspend ?? (isHeld(read) ? undefined : read.spec.suspend);
  const kept = { adopt, deletion, approval, suspend };
  const isSame =
    specHashOf(draft) === read.specHash &&
    Object.entries(kept).every(([field, value]) => isDeepStrictEqual(read.spec[field as keyof typeof kept], value));
  const annotations = { ...draft.metadata.annotations, ...(!isSame && keptRollback(read)) };
  return { metadata: { ...draft.metadata, annotations }, spec: { ...draft.spec, ...kept } };
}

/** Any edit of the spec ends a rollback, unless the same write renews the request. */
function keptRollback(release: Release): Record<string, string> {
  const rollback = reportedRollback(release);
  return rollback ? { [ROLLBACK_ANNOTATION]: rollbackAfterEdit(release, rollback) } : {};
}

/** The patch from `read` to `wanted`, with a person's rollback kept. */
export function patched(read: MemberRelease, wanted: MemberRelease): MemberRelease {
  return isDeepStrictEqual(read.spec, wanted.spec) ? wanted : withAnnotations(wanted, keptRollback(read));
}

function withSpec(release: MemberRelease, change: Partial<Release['spec']>): MemberRelease {
  return { ...release, spec: { ...release.spec, ...change } };
}
