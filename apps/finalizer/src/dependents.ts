import { formatKey } from '@belay/k8s';
import { chainOfDependencies, dependenciesOf, type Claim, type Fleet } from '@belay/releases';
import type { Departure } from './departure';

/** One command deletes its objects one after another, and a dependency may come first. Times have whole seconds. */
const SAME_COMMAND = 5000;

/** The Releases that depend on the leaving one and have something deployed. Those in a cycle with it have no order. */
export async function findDependents(fleet: Fleet, { owner }: Departure): Promise<Claim[]> {
  const key = formatKey(owner);
  const self = fleet.releases.cached(owner);
  const live = await Promise.all(fleet.cachedDependentsOf(key).map(({ metadata }) => fleet.release('live', metadata)));
  return live
    .flatMap((release) => (release && dependenciesOf(release).includes(key) ? fleet.claimOf(release) : []))
    .filter((claim) => claim.protected)
    .filter(
      (claim) => !self || !chainOfDependencies(self, formatKey(claim.owner), (each) => fleet.releases.cached(each)),
    );
}

/** Until when an uninstall lets a dependent go first. */
export function patienceFor(dependent: Claim, { owner, since, timeout, orphanAt }: Departure): number {
  if (!dependent.leaving) return Math.min(since + SAME_COMMAND, orphanAt);
  // Any tenant can name any Release, and can keep its own deletion from ending.
  const isStranger = !dependent.trusted && dependent.owner.namespace !== owner.namespace;
  return Math.min(isStranger ? since + timeout : Infinity, orphanAt);
}
