import type { Inventory, OwnershipSpec } from '@belay/api';
import type { BelayEvent } from '@belay/events';
import { objectId, type Finding } from '@belay/helm';
import type { ObjectRef } from '@belay/k8s';
import { describeObjects, describeRelease, releaseIdOf, sentence, toTimestamp, type SpecChange } from '@belay/releases';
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

const OVER = { attempts: undefined, intent: undefined } as const;

export function uninstalled({ owner, place }: Departure, findings: readonly Finding[], remark?: string): Ending {
  const kept = findings.filter(({ state }) => state === 'kept').map(({ ref }) => ref);
  const message = [
    `Uninstalled ${describeRelease(place.storage)}.`,
    ...(kept.length > 0 ? [`Kept on purpose: ${describeObjects(kept)}.`] : []),
    ...(remark ? [sentence(remark)] : []),
  ].join(' ');
  return {
    record: () => ({ ...OVER, uninstall: 'Done', inventory: undefined }),
    events: [
      { type: 'release.uninstalled', object: owner, release: releaseIdOf(place), reason: 'Uninstalled', message },
    ],
  };
}

export function orphaned({ owner, place }: Departure, left: Left, because: string, now: number): Ending {
  const list = left.objects.length > 0 ? ` Left behind: ${describeObjects(left.objects)}.` : '';
  const message = `${describeRelease(place.storage)} is orphaned: ${sentence(because)}${list}`;
  const record = (spec: OwnershipSpec): Partial<OwnershipSpec> => ({
    ...OVER,
    phase: 'Orphaned',
    orphaned: { at: toTimestamp(now), because },
    leftovers: [...new Map([...(spec.leftovers ?? []), ...left.objects].map((ref) => [objectId(ref), ref])).values()],
    inventory: left.inventory,
    uninstall: undefined,
    previousOwner: undefined,
    inheritedStamp: undefined,
  });
  return {
    record,
    events: [{ type: 'release.orphaned', object: owner, release: releaseIdOf(place), reason: 'Orphaned', message }],
  };
}
