import { isJsonObject } from '../json';
import type { DraftMeta, OwnerReference } from '../object';

export interface CarryOverPolicy {
  /** Labels and annotations under these prefixes are the writer's own: they come from the desired object alone. */
  ownedPrefixes?: readonly string[];
  /** Labels whose live value, if there is one, wins over the desired one, under an owned prefix too. */
  liveLabels?: readonly string[];
  /** Whether a live `spec.suspend` is kept when the desired object does not state one. True by default. */
  keepSuspend?: boolean;
}

/** Something that the result has from the live object, and that the desired one lacked or contradicted. */
export interface Kept {
  field: 'finalizer' | 'ownerReference' | 'label' | 'annotation' | 'suspend';
  /** The finalizer, the owner as `Kind/name`, the key, or `spec.suspend`. Never a value. */
  name: string;
}

/** An object of any kind, stored or not. */
export interface PartialObject {
  metadata?: Partial<DraftMeta>;
  spec?: unknown;
}

type Entries = Record<string, string>;

/**
 * The desired object, with what other writers put on the live one and a full replace would drop.
 * Neither input is changed, and the result shares nothing with them.
 */
export function carryOver<T extends PartialObject>(
  desired: T,
  live: PartialObject,
  { ownedPrefixes = [], liveLabels = [], keepSuspend = true }: CarryOverPolicy = {},
): { object: T; kept: Kept[] } {
  const wanted = desired.metadata ?? {};
  const stored = live.metadata ?? {};
  const metadata = { ...wanted };
  const object = { ...desired };
  const kept: Kept[] = [];
  const report = (field: Kept['field'], names: string[]): boolean => {
    for (const name of names) kept.push({ field, name });
    return names.length > 0;
  };

  const finalizers = (stored.finalizers ?? []).filter((name) => !wanted.finalizers?.includes(name));
  if (report('finalizer', finalizers)) {
    metadata.finalizers = [...new Set([...(stored.finalizers ?? []), ...(wanted.finalizers ?? [])])];
  }

  const owners = (stored.ownerReferences ?? []).filter(
    ({ uid }) => !wanted.ownerReferences?.some((o) => o.uid === uid),
  );
  const ownerNames = owners.map(({ kind, name }) => `${kind}/${name}`);
  if (report('ownerReference', ownerNames)) {
    metadata.ownerReferences = mergeOwners(wanted.ownerReferences ?? [], stored.ownerReferences ?? []);
  }

  for (const [field, map, liveKeys] of [
    ['label', 'labels', liveLabels],
    ['annotation', 'annotations', []],
  ] as const) {
    const entries = entriesToKeep(wanted[map] ?? {}, stored[map] ?? {}, ownedPrefixes, liveKeys);
    if (report(field, Object.keys(entries))) metadata[map] = { ...wanted[map], ...entries };
  }
  if (kept.length > 0) object.metadata = metadata;

  const suspend = isJsonObject(live.spec) ? live.spec.suspend : undefined;
  const spec = desired.spec ?? {};
  if (keepSuspend && suspend !== undefined && isJsonObject(spec) && spec.suspend === undefined) {
    report('suspend', ['spec.suspend']);
    object.spec = { ...spec, suspend };
  }
  return { object: structuredClone(object), kept };
}

function entriesToKeep(
  desired: Entries,
  live: Entries,
  ownedPrefixes: readonly string[],
  liveKeys: readonly string[],
): Entries {
  const keeps = ([key, value]: [string, string]): boolean => {
    if (liveKeys.includes(key)) return desired[key] !== value;
    return !Object.hasOwn(desired, key) && !ownedPrefixes.some((prefix) => key.startsWith(prefix));
  };
  return Object.fromEntries(Object.entries(live).filter(keeps));
}

/** Merges the owners in their live order, so that a repeated write changes nothing. */
function mergeOwners(desired: OwnerReference[], live: OwnerReference[]): OwnerReference[] {
  // The server refuses two controllers. The one that the writer names wins, and the other stays an owner.
  const namesController = desired.some((owner) => owner.controller === true);
  const others = live.map((owner) => (namesController && owner.controller ? { ...owner, controller: false } : owner));
  return [...new Map([...others, ...desired].map((owner) => [owner.uid, owner])).values()];
}
