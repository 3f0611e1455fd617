import type { Release } from '@belay/api';
import { formatKey, type Key } from '@belay/k8s';
import { chainOfDependencies, dependenciesOf, isHeededBy, type Claim, type Fleet, type Tenancy } from '@belay/releases';
import type { Departure } from './departure';

/** One command deletes its objects one after another, and a dependency may come first. Times have whole seconds. */
const SAME_COMMAND = 5000;

/** The Releases that must be uninstalled before the leaving one. Those in a cycle with it have no order. */
export async function findDependents(fleet: Fleet, { owner }: Departure, tenancy: Tenancy): Promise<Claim[]> {
  const key = formatKey(owner);
  const heeded = fleet.cachedDependentsOf(key).filter((each) => isHeededBy(owner.namespace, each, tenancy));
  const live = await Promise.all(heeded.map(({ metadata }) => fleet.release('live', metadata)));

  // A dependency that does not wait for its dependent closes no cycle.
  const withAwaitingDependencies = (each: Key): Release | undefined => {
    const release = fleet.releases.cached(each);
    const dependsOn = release?.spec.dependsOn?.filter(({ namespace = release.metadata.namespace }) =>
      isHeededBy(namespace, release, tenancy),
    );
    return release && { ...release, spec: { ...release.spec, dependsOn } };
  };
  const self = withAwaitingDependencies(owner);
  return live
    .flatMap((release) => (release && dependenciesOf(release).includes(key) ? fleet.claimOf(release) : []))
    .filter((claim) => claim.protected)
    .filter((claim) => !self || !chainOfDependencies(self, formatKey(claim.owner), withAwaitingDependencies));
}

/** Until when an uninstall lets a dependent go first. */
export function patienceFor(dependent: Claim, { since, orphanAt }: Departure): number {
  return dependent.leaving ? orphanAt : Math.min(since + SAME_COMMAND, orphanAt);
}
