import { isTerminating, type AnyObject } from '@belay/k8s';
import { nameOf, objectsOf } from './scene';
import { describe, revisionsOf, type Rule, type Step, type Story } from './story';

const NEVER_DELETED = ['namespaces', 'customresourcedefinitions'];
const VOLUMES = ['persistentvolumeclaims', 'persistentvolumes'];

export const noDataLoss: Rule[] = [deletesNoNamespaceOrCrd, onlyAnUninstallDeletesVolumes];

function* deletesNoNamespaceOrCrd({ steps }: Story): Iterable<string> {
  for (const step of steps) {
    if (deletedBy(step) && NEVER_DELETED.includes(step.resource)) yield `${describe(step)}, which nothing may delete`;
  }
}

/** A late write is no excuse here: no later upgrade brings the data back. */
function* onlyAnUninstallDeletesVolumes({ steps }: Story): Iterable<string> {
  for (const [index, step] of steps.entries()) {
    const object = deletedBy(step);
    if (!object) continue;
    const isVolume = VOLUMES.includes(step.resource);
    const what = isVolume ? 'holds data' : ownsClaim(object, step) && 'owns a claim';
    if (!what) continue;
    if (step.scene.record?.spec.lock?.operation !== 'uninstall' || step.app !== 'finalizer') {
      yield `${describe(step)}, which ${what}, outside an uninstall`;
    } else if (isVolume && wasDropped(object, steps.slice(0, index))) {
      yield `${describe(step)}, which was to be kept since a revision dropped it`;
    }
  }
}

/** Whether the last revision that was stored lacks an object that existed then. */
function wasDropped(object: AnyObject, steps: readonly Step[]): boolean {
  const last = steps.findLast(storesRevision);
  return last !== undefined && drops(last, object);
}

/** A claim that Belay has kept on purpose, and that is therefore no orphan. */
export function isKeptClaim(object: AnyObject, steps: readonly Step[]): boolean {
  return object.kind === 'PersistentVolumeClaim' && steps.some((step) => storesRevision(step) && drops(step, object));
}

function storesRevision(step: Step): boolean {
  const { was, is } = revisionsOf(step);
  return !was && is !== undefined;
}

function drops(step: Step, object: AnyObject): boolean {
  const { is } = revisionsOf(step);
  const isThere = step.scene.workload.some(({ metadata }) => metadata.uid === object.metadata.uid);
  const isOfThisInstall = step.scene.revisions.some((each) => objectsOf(each).map(nameOf).includes(nameOf(object)));
  return is !== undefined && isThere && isOfThisInstall && !objectsOf(is).map(nameOf).includes(nameOf(object));
}

function ownsClaim({ metadata: { uid } }: AnyObject, { scene }: Step): boolean {
  return scene.workload.some(
    ({ kind, metadata }) =>
      kind === 'PersistentVolumeClaim' && metadata.ownerReferences?.some((owner) => owner.uid === uid),
  );
}

/** The object that an app deletes in this step. One with finalizers stays for a while, but is as good as gone. */
function deletedBy({ app, was, after }: Step): AnyObject | undefined {
  if (!app || was?.role !== 'workload' || isTerminating(was.object)) return undefined;
  return !after || isTerminating(after) ? was.object : undefined;
}
