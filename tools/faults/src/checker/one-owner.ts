import { isTerminating } from '@belay/k8s';
import { ownerHashOf } from '@belay/releases';
import { ownerIn, stampIn, stampOf } from './scene';
import { appOfReplica } from './silences';
import { describe, revisionsOf, touchesRelease, type Rule, type Story } from './story';

export const oneOwner: Rule[] = [writesUnderTheLock, deploysForTheOwner, keepsTheIncumbent, forgetsNobody];

function* writesUnderTheLock({ steps }: Story): Iterable<string> {
  for (const step of steps.filter((each) => touchesRelease(each) && !each.isLate)) {
    const { record, helmReleases } = step.scene;
    // Flux would not see a lock, so the repair of its releases takes none.
    if (step.app === 'plunger' && helmReleases.length > 0) continue;
    if (appOfReplica(record?.spec.lock?.replica) !== step.app) yield `${describe(step)} without the lock`;
  }
}

function* deploysForTheOwner({ steps }: Story): Iterable<string> {
  for (const step of steps.filter(({ app, isLate }) => app && !isLate)) {
    const { was, is } = revisionsOf(step);
    const owner = step.scene.record?.spec.owner;
    if (!was && is?.stamp && (!owner || is.stamp.owner !== ownerHashOf(owner))) {
      yield `${describe(step)} for a Release that was not the owner`;
    }
  }
}

function* keepsTheIncumbent({ steps }: Story): Iterable<string> {
  for (const step of steps) {
    const { app, was, is, scene } = step;
    const incumbent = ownerIn(scene);
    if (!app || was?.role !== 'record' || !incumbent || stampIn(scene) !== stampOf(incumbent)) continue;
    const next = is?.role === 'record' ? is.record.spec : undefined;
    if (next?.phase !== 'Owned' || next.owner.uid !== incumbent.metadata.uid) {
      yield `${describe(step)}, and took the release from ${incumbent.metadata.name}, which had not been deleted`;
    }
  }
}

function* forgetsNobody({ end }: Story): Iterable<string> {
  if (ownerIn(end) || end.helmReleases.length > 0) return;
  for (const claimant of end.claimants.filter((each) => !isTerminating(each))) {
    const chart = end.revisions.at(-1)?.content?.chart ?? claimant.spec.chart.name;
    const isLastOwner = stampIn(end) === stampOf(claimant) && chart === claimant.spec.chart.name;
    const mayHaveIt = end.revisions.length === 0 || claimant.spec.adopt || isLastOwner;
    if (mayHaveIt) yield `in the end ${claimant.metadata.name} still waits, though nobody owns the release`;
  }
}
