import { LOCAL_CLUSTER } from '@belay/api';
import { formatKey, hasFinalizer, isTerminating } from '@belay/k8s';
import type { HelmRelease } from '../helm-release';
import { destinationOf, locationOf } from '../location';
import { FLUX_FINALIZER } from '../names';

/** An id that two HelmReleases on one Helm release share. A remote cluster is identified only by its kubeconfig. */
export function storageIdOf(release: HelmRelease): string | undefined {
  const { name, storageNamespace: namespace } = locationOf(release);
  const destination = destinationOf(release);
  if (destination.cluster === 'out of reach') return undefined;
  const cluster =
    destination.cluster === 'local' ? LOCAL_CLUSTER : `${formatKey(destination.secret)}/${destination.keys[0]}`;
  return `${cluster} ${formatKey({ namespace, name })}`;
}

/** Those of `others` that drive the same Helm release and are not terminating, by name. Flux has no owner check. */
export function sharersOf(release: HelmRelease, others: readonly HelmRelease[]): HelmRelease[] {
  const id = storageIdOf(release);
  const keyOf = ({ metadata }: HelmRelease): string => formatKey(metadata);
  return others
    .filter((other) => id !== undefined && storageIdOf(other) === id)
    .filter((other) => keyOf(other) !== keyOf(release) && !isTerminating(other))
    .sort((a, b) => keyOf(a).localeCompare(keyOf(b), 'en'));
}

/** Flux adds its finalizer before it writes any status, and does not reconcile when someone removes it. */
export function hasLostFinalizer(release: HelmRelease): boolean {
  const { observedGeneration = 0, storageNamespace, history = [] } = release.status;
  const wasHandled = observedGeneration > 0 || storageNamespace !== undefined || history.length > 0;
  return wasHandled && !isTerminating(release) && !hasFinalizer(release, FLUX_FINALIZER);
}
