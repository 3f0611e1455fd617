import { UNINSTALL_FINALIZER } from '@belay/api';
import { REPAIR_FINALIZER } from '@belay/flux';
import { hasFinalizer, isTerminating } from '@belay/k8s';
import { ownerIn, labelledOwnerIn, ownerLabelOf } from './snapshot';
import { describe, type Invariant, type ReleaseTimeline } from './timeline';

export const deletable: Invariant[] = [addsFinalizerOnlyToOwners, endsEveryDeletion];

function* addsFinalizerOnlyToOwners({ steps }: ReleaseTimeline): Iterable<string> {
  for (const [index, step] of steps.entries()) {
    const { app, was, is } = step;
    if (!app || was?.role !== 'claimant' || is?.role !== 'claimant') continue;
    if (hasFinalizer(was.claimant, UNINSTALL_FINALIZER) || !hasFinalizer(is.claimant, UNINSTALL_FINALIZER)) continue;
    const hasOwned = steps.slice(0, index + 1).some(({ snapshot }) => {
      const isOnRecord = snapshot.record?.spec.owner.uid === is.uid;
      return snapshot.revisions.length > 0 && (isOnRecord || labelledOwnerIn(snapshot) === ownerLabelOf(is.claimant));
    });
    if (!hasOwned) yield `${describe(step)}, and put the finalizer on a Release that never owned a revision`;
  }
}

function* endsEveryDeletion({ end }: ReleaseTimeline): Iterable<string> {
  for (const claimant of end.claimants.filter((each) => hasFinalizer(each, UNINSTALL_FINALIZER))) {
    const { name } = claimant.metadata;
    const ownsSomething = claimant === ownerIn(end) && end.revisions.length + end.workload.length > 0;
    if (isTerminating(claimant)) yield `in the end the deletion of ${name} still waits for Belay`;
    else if (!ownsSomething) yield `in the end ${name} owns nothing, and could not be deleted with Belay stopped`;
  }
  for (const { metadata } of end.helmReleases.filter((each) => hasFinalizer(each, REPAIR_FINALIZER))) {
    yield `in the end HelmRelease ${metadata.name} still has the finalizer of a repair`;
  }
}
