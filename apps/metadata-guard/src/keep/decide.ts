import { isDeepStrictEqual } from 'node:util';
import { SKIP_GUARD_ANNOTATION } from '@belay/api';
import { carryOver, type CarryOverPolicy, type Kept } from '@belay/k8s';
import type { Admitted, PatchOperation } from '../admission/review';
import { reassign, type FieldPath } from './managed-fields';
import { isRebuilt } from './rebuilt';

export interface Decision {
  /** What becomes of a `belay.dev/skip-guard` in the write. It is removed in every case. */
  skip: 'absent' | 'honoured' | 'declined' | 'echoed' | 'needless';
  kept: Kept[];
  /** The object as it is to be stored. */
  admitted: Admitted;
  /** False if it now equals the stored one, in which case the server will write nothing. */
  changes: boolean;
}

const SKIP_FIELD = ['f:metadata', 'f:annotations', `f:${SKIP_GUARD_ANNOTATION}`];

/** `stored` is undefined for a create. */
export function decide(sent: Admitted, stored: Admitted | undefined, policy: CarryOverPolicy): Decision {
  const replaced = stored && isRebuilt(sent, stored) ? stored : undefined;
  const skip = readSkip(sent, replaced);
  const desired = withoutSkip(sent);
  const { object, kept } =
    replaced && skip !== 'honoured' ? carryOver(desired, withoutSkip(replaced), policy) : { object: desired, kept: [] };
  const changes = !stored || !isDeepStrictEqual(contentOf(object), contentOf(stored));
  if (kept.length === 0 && skip === 'absent') return { skip, kept, admitted: sent, changes };

  // If `managedFields` differed by a timestamp, a tool that repeats one PUT would cause a write each time.
  const managedFields = changes
    ? reassign(
        { sent: sent.metadata.managedFields ?? [], stored: stored?.metadata.managedFields ?? [] },
        { restored: kept.flatMap((one) => fieldsOf(one, sent, object)), removed: [SKIP_FIELD] },
      )
    : stored.metadata.managedFields;
  return { skip, kept, admitted: { ...object, metadata: { ...object.metadata, managedFields } }, changes };
}

/** The patch never carries a value of the spec but `suspend`: numbers that pass through JavaScript can lose digits. */
export function patchOf(sent: Admitted, { admitted, kept }: Decision): PatchOperation[] {
  const patch: PatchOperation[] = [];
  for (const field of ['finalizers', 'ownerReferences', 'labels', 'annotations', 'managedFields'] as const) {
    const [path, value] = [`/metadata/${field}`, admitted.metadata[field]];
    if (isDeepStrictEqual(value, sent.metadata[field])) continue;
    patch.push(value === undefined ? { op: 'remove', path } : { op: 'add', path, value });
  }
  if (kept.some(({ field }) => field === 'suspend')) {
    const { suspend } = admitted.spec as { suspend: unknown };
    patch.push(
      sent.spec
        ? { op: 'add', path: '/spec/suspend', value: suspend }
        : { op: 'add', path: '/spec', value: { suspend } },
    );
  }
  return patch;
}

/** `replaced` is the stored object, if the write was made from scratch. */
function readSkip(sent: Admitted, replaced: Admitted | undefined): Decision['skip'] {
  const value = sent.metadata.annotations?.[SKIP_GUARD_ANNOTATION];
  if (value === undefined) return 'absent';
  if (value === 'false') return 'declined';
  if (!replaced) return 'needless';
  // An annotation that was stored while the guard was away comes back with every tool that copies annotations.
  return value === replaced.metadata.annotations?.[SKIP_GUARD_ANNOTATION] ? 'echoed' : 'honoured';
}

function withoutSkip(object: Admitted): Admitted {
  const { [SKIP_GUARD_ANNOTATION]: skip, ...annotations } = object.metadata.annotations ?? {};
  return skip === undefined ? object : { ...object, metadata: { ...object.metadata, annotations } };
}

/** What a write to the object itself can change. The server stores an empty map or list as none. */
function contentOf({ status, metadata, ...rest }: Admitted): object {
  const { labels = {}, annotations = {}, finalizers = [], ownerReferences = [] } = metadata;
  return { ...rest, metadata: { labels, annotations, finalizers, ownerReferences } };
}

function fieldsOf({ field, name }: Kept, sent: Admitted, result: Admitted): FieldPath[] {
  switch (field) {
    case 'finalizer':
      return [['f:metadata', 'f:finalizers', `v:${JSON.stringify(name)}`]];
    case 'ownerReference':
      return ownersOf(result)
        .filter((uid) => !ownersOf(sent).includes(uid))
        .map((uid) => ['f:metadata', 'f:ownerReferences', `k:${JSON.stringify({ uid })}`]);
    case 'label':
      return [['f:metadata', 'f:labels', `f:${name}`]];
    case 'annotation':
      return [['f:metadata', 'f:annotations', `f:${name}`]];
    case 'suspend':
      return [['f:spec', 'f:suspend']];
  }
}

function ownersOf({ metadata: { ownerReferences = [] } }: Admitted): string[] {
  return ownerReferences.map(({ uid }) => uid);
}
