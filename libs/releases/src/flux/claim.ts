import { DEFAULT_HELM_ACCOUNT, LOCAL_CLUSTER, type OwnerRef } from '@belay/api';
import { destinationOf, locationOf, ownerRefOf, type HelmRelease } from '@belay/flux';
import type { Key } from '@belay/k8s';
import type { Location } from '../record';
import { isTrusted, serviceAccount, type Tenancy } from '../tenancy';

/** Where a HelmRelease has its Helm release, and the identity that Belay uses there. */
export interface FluxClaim extends Location {
  owner: OwnerRef;
  /** The release as its objects' annotations name it: by the target namespace, not that of the storage. */
  target: Required<Key>;
  scope: string | undefined;
  /** The namespaces besides its own in which the HelmRelease's ServiceAccount must be able to write. */
  otherNamespaces: string[];
  /** Set if the identity is not the HelmRelease's own. Belay then changes nothing outside this namespace. */
  confinedTo: string | undefined;
}

/**
 * Returns undefined for a cluster that Flux reaches with its own cloud identity. Most HelmReleases name no
 * ServiceAccount, and run as Flux itself. For those, Belay uses `fluxAccount` if they stay in their own namespace, and
 * their `default` ServiceAccount if they reach beyond it. If Flux is set up to run them as an account of their own
 * namespace, Belay does the same.
 */
export function fluxClaimOf(release: HelmRelease, tenancy: Tenancy): FluxClaim | undefined {
  const destination = destinationOf(release);
  if (destination.cluster === 'out of reach') return undefined;

  const { namespace } = release.metadata;
  const { name, storageNamespace, targetNamespace } = locationOf(release);
  const { serviceAccountName } = release.spec;
  const named = serviceAccountName ? serviceAccount(namespace, serviceAccountName) : undefined;
  const trusted = isTrusted(namespace, tenancy);
  const claim = {
    owner: ownerRefOf(release),
    storage: { namespace: storageNamespace, name },
    target: { namespace: targetNamespace, name },
    scope: undefined,
    otherNamespaces: [],
    confinedTo: undefined,
  };

  if (destination.cluster === 'remote') {
    const access = { kubeConfig: { ...destination.secret, key: destination.keys[0] }, ...(named && { user: named }) };
    return { ...claim, cluster: undefined, access, scope: trusted ? undefined : namespace };
  }
  const local = { ...claim, cluster: LOCAL_CLUSTER };
  const account = tenancy.fluxAccount ?? { namespace: tenancy.namespace, name: DEFAULT_HELM_ACCOUNT };
  const user = named ?? serviceAccount(account.namespace ?? namespace, account.name);
  if (trusted) return { ...local, access: { user } };

  const otherNamespaces = [...new Set([storageNamespace, targetNamespace])].filter((other) => other !== namespace);
  const isShared = !named && account.namespace !== undefined;
  if (!isShared) return { ...local, access: { user }, otherNamespaces };
  if (otherNamespaces.length === 0) return { ...local, access: { user }, confinedTo: namespace };
  return { ...local, access: { user: serviceAccount(namespace, 'default') }, otherNamespaces };
}
