import { locationOf, ownerRefOf, type HelmRelease } from '@belay/flux';
import { isTrusted, type Tenancy } from '../tenancy';
import { describeOwner, describeRelease, listSome } from './describe';

export const LOST_FINALIZER =
  "It has lost Flux's finalizer, so deleting it would leave its workload running. Run flux reconcile on it, or flux resume if it is suspended.";

/** Anyone who can read `release` sees this message, so a tenant is not told the names in other namespaces. */
export function describeSharing(release: HelmRelease, sharers: readonly HelmRelease[], tenancy: Tenancy): string {
  const { namespace } = release.metadata;
  const { name, storageNamespace } = locationOf(release);
  const shown = sharers.filter(({ metadata }) => metadata.namespace === namespace || isTrusted(namespace, tenancy));
  const names = shown.map((each) => describeOwner(ownerRefOf(each)));
  if (shown.length < sharers.length) names.push('a HelmRelease in another namespace');
  return `${describeRelease({ namespace: storageNamespace, name })} is also driven by ${listSome(names, 3)}.`;
}

export const SHARING_HARMS =
  'They upgrade over each other, and deleting either uninstalls it. To be rid of one, suspend it and then delete it.';
