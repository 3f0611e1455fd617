import type { Release } from '@belay/api';
import { formatKey, type Key } from '@belay/k8s';
import { chainOfDependencies, dependenciesOf, isVisibleTo, type Claim, type Tenancy } from '@belay/releases';
import type { Caches } from '@belay/runtime';
import type { Deletion } from './facts';

/** Finds the Releases that must be uninstalled before this one. Those in a cycle with it are not waited for. */
export async function findDependents(caches: Caches, { owner }: Deletion, tenancy: Tenancy): Promise<Claim[]> {
  const key = formatKey(owner);
  const visible = caches.cachedDependentsOf(key).filter((each) => isVisibleTo(owner.namespace, each, tenancy));
  const live = await Promise.all(visible.map(({ metadata }) => caches.release('live', metadata)));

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
