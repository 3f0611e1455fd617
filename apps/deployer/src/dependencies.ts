import type { Release } from '@belay/api';
import { formatKey, isTerminating, parseKey } from '@belay/k8s';
import {
  chainOfDependencies,
  dependenciesOf,
  isHeededBy,
  readyCondition,
  type Fleet,
  type Source,
  type Tenancy,
} from '@belay/releases';

export interface Dependencies {
  /** Each as in "Release shop/db is not ready". */
  unmet: string[];
  /** The keys along a chain of dependencies that leads back to the Release. */
  cycle?: string[];
}

export async function observeDependencies(
  fleet: Fleet,
  source: Source,
  release: Release,
  tenancy: Tenancy,
): Promise<Dependencies> {
  const unmet = await Promise.all(
    dependenciesOf(release).map(async (key) => {
      const lack = lackOf(await fleet.release(source, parseKey(key)));
      return lack ? [`Release ${key} ${lack}`] : [];
    }),
  );
  const cycle = chainOfDependencies(release, formatKey(release.metadata), (key) => {
    const next = fleet.releases.cached(key);
    return next && isHeededBy(release.metadata.namespace, next, tenancy) ? next : undefined;
  });
  return { unmet: unmet.flat(), cycle };
}

/** Never its reason or message: the dependency may be another tenant's. */
function lackOf(dependency: Release | undefined): string | undefined {
  if (!dependency) return 'does not exist';
  if (isTerminating(dependency)) return 'is being deleted';
  const isCurrent = dependency.status.observedGeneration === dependency.metadata.generation;
  return isCurrent && readyCondition(dependency)?.status === 'True' ? undefined : 'is not ready';
}
