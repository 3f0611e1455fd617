// An object can be 1.5 MiB however small the chart has it, and a release can have thousands. So only a few are held
// whole, and of the others only the metadata that decides whose they are.
import { RELEASE_NAME, RELEASE_NAMESPACE, type LiveObject } from '../rules/object';

/** The JSON of the live objects that one step holds whole. */
const HELD_BYTES = 2 ** 20;

const ANNOTATIONS = [RELEASE_NAME, RELEASE_NAMESPACE, 'helm.sh/hook', 'helm.sh/resource-policy'];
const LONGEST_ANNOTATION = 512;

const sizes = new WeakMap<LiveObject, number>();
const briefs = new WeakSet<LiveObject>();

export function withSize(live: LiveObject, bytes: number): LiveObject {
  sizes.set(live, bytes);
  return live;
}

export function briefOf(live: LiveObject | undefined): LiveObject | undefined {
  if (!live) return undefined;
  const { namespace, name, uid, resourceVersion, deletionTimestamp, annotations = {}, managedFields } = live.metadata;
  const known = Object.entries(annotations).filter(
    ([key, text]) => ANNOTATIONS.includes(key) && text.length <= LONGEST_ANNOTATION,
  );
  const metadata = {
    ...{ namespace, name, uid, resourceVersion, deletionTimestamp },
    annotations: Object.fromEntries(known),
    managedFields: managedFields
      .slice(0, 4)
      .map(({ manager, subresource }) => ({ manager, subresource, fieldsV1: {} })),
  };
  const brief = { metadata };
  briefs.add(brief);
  return brief;
}

export function isBrief(live: LiveObject | undefined): boolean {
  return live !== undefined && briefs.has(live);
}

/** Counts the live objects that one step holds. */
export class HeldObjects {
  constructor(private left = HELD_BYTES) {}

  readonly isFull = (): boolean => this.left < 0;

  count(live: LiveObject | undefined): LiveObject | undefined {
    this.left -= (live && sizes.get(live)) ?? 0;
    return live;
  }

  /** The whole object while there is room, and its brief from then on. */
  hold(live: LiveObject | undefined): LiveObject | undefined {
    this.count(live);
    return this.isFull() ? briefOf(live) : live;
  }
}
