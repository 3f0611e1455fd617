// Flux stops deploying a HelmRelease whose dependency is gone. A Release, though, can depend on a HelmRelease. So
// HelmReleases are deleted dependents first, and Releases are let deploy dependencies first.

export interface MoveCandidate {
  key: string;
  isRefused: boolean;
  /** The dependencies that its Release could not wait for if they stayed HelmReleases. */
  mustGoWith: readonly string[];
}

/**
 * The candidates that must stay with Flux though nothing is wrong with them, each with the reason.
 * `helmReleases` has the dependencies of every HelmRelease, candidate or not.
 */
export function heldBack(
  candidates: readonly MoveCandidate[],
  helmReleases: ReadonlyMap<string, readonly string[]>,
): Map<string, { type: 'dependent' | 'dependency'; key: string }> {
  const reasons: ReturnType<typeof heldBack> = new Map();
  const going = new Map(candidates.filter(({ isRefused }) => !isRefused).map((each) => [each.key, each]));
  const staying = new Set([...helmReleases.keys()].filter((key) => !going.has(key)));
  const keep = (key: string, type: 'dependent' | 'dependency', cause: string): void => {
    if (!going.delete(key)) return;
    reasons.set(key, { type, key: cause });
    if (helmReleases.has(key)) staying.add(key);
  };
  // Iterating a Set also visits the entries that are added meanwhile.
  for (const key of staying) {
    for (const dependency of helmReleases.get(key) ?? [])
      if (helmReleases.has(dependency)) keep(dependency, 'dependent', key);
    for (const each of going.values()) if (each.mustGoWith.includes(key)) keep(each.key, 'dependency', key);
  }
  return reasons;
}

/** The groups that no dependency connects, each with its dependencies first. A cycle is cut anywhere. */
export function inGroups(dependencies: ReadonlyMap<string, readonly string[]>): string[][] {
  const ordered = new Set<string>();
  const seen = new Set<string>();
  const groupOf = new Map<string, Set<string>>();
  const visit = (key: string): void => {
    if (seen.has(key)) return;
    seen.add(key);
    groupOf.set(key, new Set([key]));
    for (const next of (dependencies.get(key) ?? []).filter((each) => dependencies.has(each))) {
      visit(next);
      const joined = new Set([...(groupOf.get(key) ?? []), ...(groupOf.get(next) ?? [])]);
      for (const member of joined) groupOf.set(member, joined);
    }
    ordered.add(key);
  };
  for (const key of dependencies.keys()) visit(key);
  return [...new Set(groupOf.values())].map((group) => [...ordered].filter((key) => group.has(key)));
}
