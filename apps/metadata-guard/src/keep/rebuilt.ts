import { SKIP_GUARD_ANNOTATION } from '@belay/api';
import type { Admitted } from '../admission/review';

/**
 * Whether the writer made this object from scratch, and so cannot have meant to remove what it never saw.
 *
 * PUTs, patches and applies all arrive as UPDATE, and putting back what a patch removed is destructive. But whatever
 * starts from the stored object still has its generation. Where the kind has none, the UID and the creation time must
 * both be missing: manifests often say `creationTimestamp: null`, which `kubectl apply` sends as a removal.
 */
export function isRebuilt({ metadata: sent }: Admitted, { metadata: stored }: Admitted): boolean {
  if (sent.generation !== undefined) return false;
  return stored.generation !== undefined || (sent.uid === undefined && !sent.creationTimestamp);
}

const asksToSkip = (object: string): string =>
  `(has(${object}.metadata.annotations) && '${SKIP_GUARD_ANNOTATION}' in ${object}.metadata.annotations)`;

const rebuilt =
  "(request.operation == 'UPDATE' && !has(object.metadata.generation) && " +
  '(has(oldObject.metadata.generation) || !has(object.metadata.uid)))';
const skipping = `(${asksToSkip('object')} && (request.operation == 'CREATE' || !${asksToSkip('oldObject')}))`;

/** The writes that `isRebuilt` may accept. */
export const REBUILT = { name: 'rebuilt', expression: rebuilt };

/** The other writes that the guard may change: those that would store the bypass. */
export const ONLY_SKIPPING = { name: 'only-skipping', expression: `!${rebuilt} && ${skipping}` };

export const REBUILT_OR_SKIPPING = { name: 'rebuilt-or-skipping', expression: `${rebuilt} || ${skipping}` };
