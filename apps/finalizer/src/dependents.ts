import type { Release } from '@belay/api';
import { formatKey, type Key } from '@belay/k8s';
import { chainOfDependencies, dependenciesOf, isVisibleTo, type Claim, type Tenancy } from '@belay/releases';
import type { Caches } from '@belay/runtime';
import type { Departure } from './departure';

/** One command deletes its objects one after another, and a dependency may come first. Times have whole seconds. */
const SAME_COMMAND = 5000;

/** The Releases that must be uninstalled before the leaving one. Those in a cycle with it have no order. */
export async function findDependents(caches: Caches, { owner }: Departure, tenancy: Tenancy): Promise<Claim[]> {
  const key = formatKey(owner);
  const heeded = caches.cachedDependentsOf(key).filter((each) => isVisibleTo(owner.namespace, each, tenancy));
  const live = await Promise.all(heeded.map(({ metadata }) => caches.release('live', metadata)));

  // A dependency that does not wait for its dependent closes no cycle.
  const withAwaitingDependencies = (each: Key): Release | undefined => {
    const release = caches.releases.cached(each);
    const dependsOn = release?.spec.dependsOn?.filter(({ namespace = release.metadata.namespace }) =>
      isVisibleTo(namespace, release, tenancy),
    );
    return release && { ...release, spec: { ...release.spec, dependsOn } };
  };
  const self = withAwaitingDependencies(owner);
  return live
    .flatMap((release) => (release && dependenciesOf(release).includes(key) ? caches.claimOf(release) : []))
    .filter((claim) => claim.hasFinalizer)
    .filter((claim) => !self || !chainOfDependencies(self, formatKey(claim.owner), withAwaitingDependencies));
}

/** Until when an uninstall lets a dependent go first. */
export function patienceFor(dependent: Claim, { since, orphanAt }: Departure): number {
  return dependent.terminating ? orphanAt : Math.min(since + SAME_COMMAND, orphanAt);
}
