import { UNINSTALL_FINALIZER } from '@belay/api';
import { hasFinalizer, isTerminating } from '@belay/k8s';
import { isKeptClaim } from './no-data-loss';
import { nameOf, objectsOf, ownerIn, labelledOwnerIn, ownerLabelOf, type ReleaseSnapshot } from './snapshot';
import type { Invariant, ReleaseTimeline } from './timeline';

export const noOrphan: Invariant[] = [accountsForEverything, ownerHasFinalizer];

function* accountsForEverything({ steps, end }: ReleaseTimeline): Iterable<string> {
  // A deletion that has not ended is reported under the guarantee Deletable.
  if (end.claimants.some((each) => isTerminating(each) && hasFinalizer(each, UNINSTALL_FINALIZER))) return;
  const driver = ownerIn(end) ?? end.helmReleases[0];
  if (!driver && end.revisions.length > 0 && end.record?.spec.phase !== 'Orphaned') {
    yield "in the end Helm's storage has no owner, and is not on record as orphaned";
    return;
  }
  const known = (end.record?.spec.leftovers ?? []).map(({ kind, name }) => `${kind} ${name}`);
  if (driver) known.push(...expectedObjects(end, driver.spec.suspend));
  const madeLate = steps.flatMap(({ isLate, was, is }) => (isLate && !was && is ? is.uid : []));
  const workload = end.workload.filter(
    (object) => !madeLate.includes(object.metadata.uid) && !isKeptClaim(object, steps),
  );
  for (const name of workload.map(nameOf).filter((each) => !known.includes(each))) {
    yield `in the end ${name} is in no running manifest, and on no list of leftovers`;
  }
}

/** Until an upgrade has succeeded, the objects of any revision may be there. */
function expectedObjects({ revisions, record }: ReleaseSnapshot, isSuspended: boolean | undefined): string[] {
  const isSettled = !isSuspended && revisions.at(-1)?.status === 'deployed';
  if (isSettled) return revisions.slice(-1).flatMap(objectsOf).map(nameOf);
  const inventory = record?.spec.inventory?.objects.map(({ kind, name }) => `${kind} ${name}`) ?? [];
  return [...inventory, ...revisions.flatMap(objectsOf).map(nameOf)];
}

function* ownerHasFinalizer({ end }: ReleaseTimeline): Iterable<string> {
  const owner = ownerIn(end);
  const holds = owner && labelledOwnerIn(end) === ownerLabelOf(owner);
  if (holds && !hasFinalizer(owner, UNINSTALL_FINALIZER)) {
    yield `in the end ${owner.metadata.name} owns a revision and has no finalizer`;
  }
}
