import type { Inventory } from '@belay/api';
import type { Uninstalled } from '@belay/engine';
import { distinctObjects, type ObjectState } from '@belay/helm';
import type { ObjectRef } from '@belay/k8s';
import {
  asOrphan,
  describeKept,
  describeObjects,
  describeOrphan,
  describeRelease,
  releaseIdOf,
  sentence,
} from '@belay/releases';
import type { OperationResult } from '@belay/runtime';
import type { Deletion } from '../facts';

/** How a deletion ended: the change to its record, and its event. */
type Outcome = Required<OperationResult>;

/** What an orphan consists of. It has an inventory for as long as Helm's storage is there to be adopted. */
export interface LeftBehind {
  objects: readonly ObjectRef[];
  inventory: Inventory | undefined;
}

export function uninstalled(
  { owner, location }: Deletion,
  states: readonly ObjectState[],
  { hooksLeft, hookFailure }: Pick<Uninstalled, 'hooksLeft' | 'hookFailure'>,
): Outcome {
  const kept = distinctObjects(states.filter(({ state }) => state === 'kept').map(({ ref }) => ref));
  const message = [
    `Uninstalled ${describeRelease(location.storage)}.`,
    ...(hookFailure ? [sentence(hookFailure.message)] : []),
    ...(hooksLeft.length > 0 ? [`Its hooks left: ${describeObjects(hooksLeft)}.`] : []),
    ...(kept.length > 0 ? [describeKept(kept, location.access)] : []),
  ].join(' ');
  return {
    record: () => ({
      attempts: undefined,
      intent: undefined,
      uninstall: 'Done',
      inventory: undefined,
      journal: undefined,
      crds: undefined,
    }),
    events: [
      { type: 'release.uninstalled', object: owner, release: releaseIdOf(location), reason: 'Uninstalled', message },
    ],
  };
}

export function orphaned({ owner, location }: Deletion, left: LeftBehind, because: string, now: number): Outcome {
  const message = describeOrphan(location.storage, because, left.objects);
  return {
    record: (spec) => asOrphan(spec, left, because, now),
    events: [{ type: 'release.orphaned', object: owner, release: releaseIdOf(location), reason: 'Orphaned', message }],
  };
}
