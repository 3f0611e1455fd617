// The rules that span the Releases of a ReleaseSet. In the fault runs each stage is named after its one cluster, all
// clusters get the same inputs, and no cluster leaves a set.
import { ReleaseSets, SET_LABEL, type Release, type ReleaseSet } from '@belay/api';
import { formatKey, isTerminating } from '@belay/k8s';
import type { ObjectChange } from './changes';
import { inputsOf } from './snapshot';
import { describe, revisionsOf, type ReleaseTimeline, type TimelineStep } from './timeline';

type SetInvariant = (
  member: ReleaseTimeline,
  all: readonly ReleaseTimeline[],
  sets: ObjectChange[],
) => Iterable<string>;

export const SET_GUARANTEES: Record<string, SetInvariant> = {
  'In stages': waitsForEarlierStages,
  'No surprise uninstall': needsTheSetsDeletion,
};

function* waitsForEarlierStages(
  { steps }: ReleaseTimeline,
  all: readonly ReleaseTimeline[],
  sets: ObjectChange[],
): Iterable<string> {
  for (const step of steps.filter(({ app }) => app === 'fleet')) {
    const [was, is] = releasesOf(step);
    if (!is || is.spec.suspend || (was && !was.spec.suspend && inputsOf(was) === inputsOf(is))) continue;
    const stages = setAt(sets, is, step)?.spec.rollout?.stages?.map(({ name }) => name) ?? [];
    const own = stages.indexOf(labelOf(is, 'cluster'));
    const hasDeployed = (cluster: string): boolean =>
      all.some((timeline) =>
        timeline.steps.some((earlier) => {
          const revision = revisionsOf(earlier).is;
          const isThere = earlier.snapshot.claimants.some(
            (each) => setKeyOf(each) === setKeyOf(is) && labelOf(each, 'cluster') === cluster,
          );
          const isDeployed = revision?.status === 'deployed' && revision.content?.inputs === inputsOf(is);
          return isThere && isDeployed && earlier.at < step.at;
        }),
      );
    for (const stage of stages.slice(0, own < 0 ? undefined : own).filter((each) => !hasDeployed(each)))
      yield `${describe(step)}, before the stage ${stage} had deployed that change`;
  }
}

function* needsTheSetsDeletion(
  { steps }: ReleaseTimeline,
  _: readonly ReleaseTimeline[],
  sets: ObjectChange[],
): Iterable<string> {
  for (const step of steps.filter(({ app }) => app === 'fleet')) {
    const [was, is] = releasesOf(step);
    if (!was || isTerminating(was) || (is && !isTerminating(is))) continue;
    const set = setAt(sets, was, step);
    if (set && !isTerminating(set)) yield `${describe(step)}, and so deleted it, though nobody had deleted its set`;
  }
}

function releasesOf({ was, is }: TimelineStep): (Release | undefined)[] {
  return [was, is].map((part) => (part?.role === 'claimant' ? part.claimant : undefined));
}

/** The Release's set as it was at this step. */
function setAt(sets: readonly ObjectChange[], release: Release, step: TimelineStep): ReleaseSet | undefined {
  const { after } =
    sets.findLast(({ at, before, after }) => {
      const set = after ?? before;
      return at < step.at && set && formatKey(set.metadata) === setKeyOf(release);
    }) ?? {};
  return after && ReleaseSets.schema.parse(after);
}

function setKeyOf(release: Release): string {
  return formatKey({ namespace: release.metadata.namespace, name: labelOf(release, 'set') });
}

function labelOf({ metadata }: Release, label: 'set' | 'cluster'): string {
  return metadata.labels?.[SET_LABEL[label]] ?? '';
}
