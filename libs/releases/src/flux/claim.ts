import { DEFAULT_HELM_ACCOUNT, LOCAL_CLUSTER, type OwnerRef } from '@belay/api';
import { destinationOf, locationOf, ownerRefOf, type HelmRelease } from '@belay/flux';
import type { Key } from '@belay/k8s';
import type { Location } from '../record';
import { isTrusted, serviceAccount, type Tenancy } from '../tenancy';

/** Where a HelmRelease has its Helm release, and as whom Belay may go there for it. */
export interface FluxClaim extends Location {
  owner: OwnerRef;
  /** The release as its objects' annotations name it: by the target namespace, not that of the storage. */
  target: Required<Key>;
  scope: string | undefined;
  /** The namespaces in which its ServiceAccount must be able to write for the claim to count. */
  otherNamespaces: string[];
  /** Set if the identity is only lent to it: nothing may be changed outside this namespace. */
  confinedTo: string | undefined;
}

/**
 * Undefined for a cluster that Flux reaches with its own cloud identity.
 *
 * Most HelmReleases name no ServiceAccount, and run as Flux itself. For their own namespace Belay lends them
 * `fluxAccount`. Beyond it they have only what their `default` ServiceAccount has. Where Flux lends them nothing, and
 * runs them as an account of their own namespace, so does Belay.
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
  const isLent = !named && account.namespace !== undefined;
  if (!isLent) return { ...local, access: { user }, otherNamespaces };
  if (otherNamespaces.length === 0) return { ...local, access: { user }, confinedTo: namespace };
  return { ...local, access: { user: serviceAccount(namespace, 'default') }, otherNamespaces };
}
