import type { Inventory } from '@belay/api';
import type { BelayEvent } from '@belay/events';
import { distinctObjects, type ObjectState } from '@belay/helm';
import type { ObjectRef } from '@belay/k8s';
import {
  asOrphan,
  describeKept,
  describeObjects,
  describeRelease,
  releaseIdOf,
  sentence,
  type SpecChange,
} from '@belay/releases';
import type { Departure } from './departure';

/** How a deletion ended, for the record and for people. */
export interface Ending {
  record: SpecChange;
  events: BelayEvent[];
}

/** What an orphan consists of. It has an inventory for as long as Helm's storage is there to be adopted. */
export interface Left {
  objects: readonly ObjectRef[];
  inventory: Inventory | undefined;
}

export function uninstalled({ owner, location }: Departure, findings: readonly ObjectState[], remark?: string): Ending {
  const kept = distinctObjects(findings.filter(({ state }) => state === 'kept').map(({ ref }) => ref));
  const message = [
    `Uninstalled ${describeRelease(location.storage)}.`,
    ...(remark ? [sentence(remark)] : []),
    ...(kept.length > 0 ? [describeKept(kept, location.access)] : []),
  ].join(' ');
  return {
    record: () => ({ attempts: undefined, intent: undefined, uninstall: 'Done', inventory: undefined }),
    events: [
      { type: 'release.uninstalled', object: owner, release: releaseIdOf(location), reason: 'Uninstalled', message },
    ],
  };
}

export function orphaned({ owner, location }: Departure, left: Left, because: string, now: number): Ending {
  const list = left.objects.length > 0 ? ` Left behind: ${describeObjects(left.objects)}.` : '';
  const message = `${describeRelease(location.storage)} is orphaned: ${sentence(because)}${list}`;
  return {
    record: (spec) => asOrphan(spec, left, because, now),
    events: [{ type: 'release.orphaned', object: owner, release: releaseIdOf(location), reason: 'Orphaned', message }],
  };
}
