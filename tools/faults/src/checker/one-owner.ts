import { isTerminating } from '@belay/k8s';
import { ownerHashOf } from '@belay/releases';
import { ownerIn, labelledOwnerIn, ownerLabelOf } from './snapshot';
import { appOfReplica } from './lease-gaps';
import { describe, revisionsOf, touchesRelease, type Invariant, type ReleaseTimeline } from './timeline';

export const oneOwner: Invariant[] = [writesUnderTheLock, deploysForTheOwner, keepsTheOwner, forgetsNobody];

function* writesUnderTheLock({ steps }: ReleaseTimeline): Iterable<string> {
  for (const step of steps.filter((each) => touchesRelease(each) && !each.isLate)) {
    const { record, helmReleases } = step.snapshot;
    // Flux would not see a lock, so the repair of its releases takes none.
    if (step.app === 'plunger' && helmReleases.length > 0) continue;
    const holder = record?.spec.lock?.replica;
    const { was, is } = revisionsOf(step);
    const author = was ? undefined : is?.madeBy?.replica;
    if (appOfReplica(holder) !== step.app) yield `${describe(step)} without the lock`;
    else if (author !== undefined && author !== holder)
      yield `${describe(step)} as ${author}, while ${holder} had the lock`;
  }
}

function* deploysForTheOwner({ steps }: ReleaseTimeline): Iterable<string> {
  for (const step of steps.filter(({ app }) => app)) {
    const { was, is } = revisionsOf(step);
    const owner = step.snapshot.record?.spec.owner;
    if (!was && is?.madeBy && (!owner || is.madeBy.owner !== ownerHashOf(owner))) {
      yield `${describe(step)} for a Release that was not the owner`;
    }
  }
}

function* keepsTheOwner({ steps }: ReleaseTimeline): Iterable<string> {
  for (const step of steps) {
    const { app, was, is, snapshot } = step;
    const owner = ownerIn(snapshot);
    if (!app || was?.role !== 'record' || !owner || labelledOwnerIn(snapshot) !== ownerLabelOf(owner)) continue;
    const next = is?.role === 'record' ? is.record.spec : undefined;
    if (next?.phase !== 'Owned' || next.owner.uid !== owner.metadata.uid) {
      yield `${describe(step)}, and took the release from ${owner.metadata.name}, which had not been deleted`;
    }
  }
}

function* forgetsNobody({ end }: ReleaseTimeline): Iterable<string> {
  if (ownerIn(end) || end.helmReleases.length > 0) return;
  for (const claimant of end.claimants.filter((each) => !isTerminating(each))) {
    const chart = end.revisions.at(-1)?.content?.chart ?? claimant.spec.chart.name;
    const isLastOwner = labelledOwnerIn(end) === ownerLabelOf(claimant) && chart === claimant.spec.chart.name;
    const mayHaveIt = end.revisions.length === 0 || claimant.spec.adopt || isLastOwner;
    if (mayHaveIt) yield `in the end ${claimant.metadata.name} still waits, though nobody owns the release`;
  }
}
