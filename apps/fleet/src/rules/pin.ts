import type { Release, ReleaseSet } from '@belay/api';
import { isOlder, satisfies } from '@belay/charts';
import { hash } from '@belay/releases';
import type { PinnedVersion } from '../facts';

type Chart = Release['spec']['chart'];

/**
 * The version that a set's Releases get for its range. `offered` is the repository's newest in range, if it has
 * answered. As for one Release, a repository that goes back changes nothing: narrowing the range is the way down.
 */
export function pinFor(
  { status }: ReleaseSet,
  chart: Chart,
  offered: string | undefined,
  releases: Iterable<Release>,
): { pin: PinnedVersion; caveat?: string } {
  const source = hash(chart);
  const pinned = status.chart?.source === source ? status.chart.version : undefined;
  if (offered === undefined) return { pin: pinned === undefined ? undefined : status.chart };
  const current = pinned ?? newestInRange(chart, releases);
  if (current === undefined || !isOlder(offered, current)) return { pin: { source, version: offered } };
  const caveat =
    `The repository no longer has chart ${chart.name} ${current}, and its newest version in range is ${offered}. ` +
    `The set stays at ${current}. To go back, narrow the range of versions so that it leaves out ${current}.`;
  return { pin: { source, version: current }, caveat };
}

/** After an edit of the chart, or a restore without the status, only the Releases show what is deployed. */
function newestInRange(
  { repository, name, version: range = '' }: Chart,
  releases: Iterable<Release>,
): string | undefined {
  const ofChart = [...releases].filter(({ spec }) => spec.chart.repository === repository && spec.chart.name === name);
  const versions = [...new Set(ofChart.flatMap(({ spec }) => spec.chart.version ?? []))];
  return versions.filter((each) => satisfies(each, range)).sort((a, b) => (isOlder(a, b) ? 1 : -1))[0];
}
