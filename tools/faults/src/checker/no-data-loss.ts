import { isTerminating, type AnyObject } from '@belay/k8s';
import { nameOf, objectsOf } from './snapshot';
import { describe, revisionsOf, type Invariant, type TimelineStep, type ReleaseTimeline } from './timeline';

const NEVER_DELETED = ['namespaces', 'customresourcedefinitions'];
const VOLUMES = ['persistentvolumeclaims', 'persistentvolumes'];

export const noDataLoss: Invariant[] = [deletesNoNamespaceOrCrd, onlyAnUninstallDeletesVolumes];

function* deletesNoNamespaceOrCrd({ steps }: ReleaseTimeline): Iterable<string> {
  for (const step of steps) {
    if (deletedBy(step) && NEVER_DELETED.includes(step.resource)) yield `${describe(step)}, which nothing may delete`;
  }
}

/** Late writes are not excused here, because no later upgrade brings the data back. */
function* onlyAnUninstallDeletesVolumes({ steps }: ReleaseTimeline): Iterable<string> {
  for (const [index, step] of steps.entries()) {
    const object = deletedBy(step);
    if (!object) continue;
    const isVolume = VOLUMES.includes(step.resource);
    const what = isVolume ? 'holds data' : ownsClaim(object, step) && 'owns a claim';
    if (!what) continue;
    if (step.snapshot.record?.spec.lock?.operation !== 'uninstall' || step.app !== 'finalizer') {
      yield `${describe(step)}, which ${what}, outside an uninstall`;
    } else if (isVolume && wasDropped(object, steps.slice(0, index))) {
      yield `${describe(step)}, which was to be kept since a revision dropped it`;
    }
  }
}

/** Whether the last revision that was stored lacks an object that existed then. */
function wasDropped(object: AnyObject, steps: readonly TimelineStep[]): boolean {
  const last = steps.findLast(storesRevision);
  return last !== undefined && drops(last, object);
}

/** Whether Belay kept this PersistentVolumeClaim on purpose when a revision dropped it. Such a claim is no orphan. */
export function isKeptClaim(object: AnyObject, steps: readonly TimelineStep[]): boolean {
  return object.kind === 'PersistentVolumeClaim' && steps.some((step) => storesRevision(step) && drops(step, object));
}

function storesRevision(step: TimelineStep): boolean {
  const { was, is } = revisionsOf(step);
  return !was && is !== undefined;
}

function drops(step: TimelineStep, object: AnyObject): boolean {
  const { is } = revisionsOf(step);
  const isThere = step.snapshot.workload.some(({ metadata }) => metadata.uid === object.metadata.uid);
  const isOfThisInstall = step.snapshot.revisions.some((each) => objectsOf(each).map(nameOf).includes(nameOf(object)));
  return is !== undefined && isThere && isOfThisInstall && !objectsOf(is).map(nameOf).includes(nameOf(object));
}

function ownsClaim({ metadata: { uid } }: AnyObject, { snapshot }: TimelineStep): boolean {
  return snapshot.workload.some(
    ({ kind, metadata }) =>
      kind === 'PersistentVolumeClaim' && metadata.ownerReferences?.some((owner) => owner.uid === uid),
  );
}

/** Returns the object that an app deletes in this step, even if finalizers keep it for a while. */
function deletedBy({ app, was, after }: TimelineStep): AnyObject | undefined {
  if (!app || was?.role !== 'workload' || isTerminating(was.object)) return undefined;
  return !after || isTerminating(after) ? was.object : undefined;
}
