// etcd stores no object above 1.5 MiB. A record that could not be written could be neither unlocked nor orphaned.
import type { Inventory, OwnershipSpec, ReleaseStatus } from '@belay/api';
import { notIn } from './inventory';

const KiB = 1024;

/** The room that each list has in a record, in bytes. A revision that needs more is refused. docs/reference/limits.md has them. */
export const RECORD_LIMITS = {
  /** The objects of one revision. The journal may list them again, as taken over. */
  objects: 400 * KiB,
  /** Those, with all that earlier revisions have left. */
  inventory: 640 * KiB,
  /** The journal's entries for the hooks of one operation, and for the Jobs with a TTL. */
  hooks: 96 * KiB,
  /** The names of the CRDs in `crds/`. */
  crds: 48 * KiB,
};

/** This leaves 96 KiB of etcd's limit for the metadata, `managedFields` and encryption. */
const MAX_SPEC = 1440 * KiB;
const MAX_STATUS = 192 * KiB;
const MAX_KEPT = 128 * KiB;
/** What a text, or a list that only informs, is cut to. */
const MAX_DETAIL = 4 * KiB;

/** The bytes that a value takes in etcd. Go writes some characters as escapes of six bytes. */
export function storedBytes(value: unknown): number {
  const json = JSON.stringify(value) ?? '';
  return Buffer.byteLength(json.replace(/[<>&\u2028\u2029]/g, '\\u0000'));
}

/**
 * Returns a spec that etcd can store. No revision that Belay accepts has its inventory cut here, but plain helm and
 * Flux know no limit. What is cut is counted, and Helm's storage still lists it.
 */
export function fitSpec(whole: OwnershipSpec): OwnershipSpec {
  if (storedBytes(whole) <= MAX_SPEC) return whole;
  const { inventory, leftovers, journal, tests, ...others } = whole;
  const spec: OwnershipSpec = {
    ...shortened(others),
    ...(tests && { tests: lastWithin(tests, 4 * MAX_DETAIL) }),
    ...(journal && { journal: fitJournal(journal) }),
    ...(inventory && { inventory: withoutObjects(inventory) }),
  };
  // The counts of what is cut, and the names of the lists, need a few bytes too.
  let room = MAX_SPEC - storedBytes(spec) - 100;
  if (inventory) {
    const share = Math.max(Math.min(room, RECORD_LIMITS.inventory), room - storedBytes(leftovers));
    // Only the record knows that an object was dropped and kept. Without that, an uninstall might delete it.
    const dropped = inventory.objects.filter((item) => item.dropped);
    const objects = cut(inventory.objects, share, dropped);
    const unlisted = (inventory.unlisted ?? 0) + inventory.objects.length - objects.length;
    spec.inventory = { ...withoutObjects(inventory), objects, ...(unlisted > 0 && { unlisted }) };
    room -= storedBytes(objects);
  }
  if (leftovers) {
    spec.leftovers = cut(leftovers, room, notIn(spec.inventory?.objects ?? [], leftovers));
    const unlisted = (whole.unlistedLeftovers ?? 0) + leftovers.length - spec.leftovers.length;
    if (unlisted > 0) spec.unlistedLeftovers = unlisted;
  }
  return spec;
}

/** Returns a status that leaves the Release room for its spec. */
export function fitStatus(whole: ReleaseStatus): ReleaseStatus {
  if (storedBytes(whole) <= MAX_STATUS) return whole;
  const { conditions, kept, ...others } = whole;
  return { ...shortened(others), conditions, ...(kept && { kept: firstWithin(kept, MAX_KEPT) }) };
}

export function fitMessage(message: string): string {
  return storedBytes(message) <= 4 * MAX_DETAIL ? message : shortened(message);
}

function withoutObjects(inventory: Inventory): Inventory {
  return {
    ...shortened({ ...inventory, objects: [] }),
    ...(inventory.crds && { crds: lastWithin(inventory.crds, RECORD_LIMITS.crds) }),
  };
}

type Journal = NonNullable<OwnershipSpec['journal']>;

/** The lists that make a step safe to repeat stay whole. The limits of a revision bound them. */
function fitJournal({ hooks, earlierHooks, completedJobs, takenOver, crdNames, ...others }: Journal): Journal {
  return {
    ...shortened(others),
    hooks: hooks.map(shortened),
    ...(earlierHooks && { earlierHooks: lastWithin(earlierHooks, RECORD_LIMITS.hooks * 0.75) }),
    ...(completedJobs && { completedJobs }),
    ...(takenOver && { takenOver }),
    ...(crdNames && { crdNames }),
  };
}

function shortened<T>(value: T): T {
  if (typeof value === 'string') {
    if (storedBytes(value) <= MAX_DETAIL / 2) return value;
    // Each character is counted with quotes and a comma, so the text ends up well within the limit.
    return `${firstWithin([...value.slice(0, MAX_DETAIL)], MAX_DETAIL / 2).join('')}...` as T;
  }
  if (Array.isArray(value)) return firstWithin(value, MAX_DETAIL) as T;
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, shortened(child)])) as T;
}

/** A list that does not fit keeps those of its items that are `preferred` before the others. */
function cut<T>(items: T[], bytes: number, preferred: T[]): T[] {
  return storedBytes(items) <= bytes ? items : firstWithin([...new Set([...preferred, ...items])], bytes);
}

function firstWithin<T>(items: readonly T[], bytes: number): T[] {
  let left = bytes - 1;
  const end = items.findIndex((item) => (left -= storedBytes(item) + 1) < 0);
  return items.slice(0, end < 0 ? undefined : end);
}

function lastWithin<T>(items: readonly T[], bytes: number): T[] {
  return firstWithin(items.toReversed(), bytes).reverse();
}
