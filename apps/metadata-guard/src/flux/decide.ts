import { storageIdOf, suspensionOf, type FluxMode, type HelmRelease } from '@belay/flux';
import { isTerminating } from '@belay/k8s';
import { describeSharing, SHARING_HARMS, type Tenancy } from '@belay/releases';
import { UNTOUCHED, type AdmissionResponse } from '../admission/review';

/** A HelmRelease, and the others on its Helm release. */
export interface Shared {
  release: HelmRelease;
  sharers: readonly HelmRelease[];
}

export interface Facts {
  operation: 'CREATE' | 'UPDATE' | 'DELETE';
  /** The Helm release that the write takes the object off, as `effectOf` finds it. */
  leaves?: Shared;
  /** The Helm release that the write puts it on. */
  joins?: Shared;
  mode: FluxMode;
  isNamespaceGoing: boolean;
  tenancy: Tenancy;
}

const WORKLOAD_STAYS =
  'This HelmRelease is suspended, so Flux will not uninstall it: the workload will stay. A Belay Release with adopt: true can take it over.';
const UNINSTALLS_SHARED = 'Flux will uninstall the shared release, for the other HelmRelease too.';

/** Which Helm release a write takes a HelmRelease off, and which it puts it on. Most updates do neither. */
export function effectOf(stored?: HelmRelease, sent?: HelmRelease): { leaves?: HelmRelease; joins?: HelmRelease } {
  // A deletion that has begun cannot be stopped, and must be able to end.
  if (stored && isTerminating(stored)) return {};
  // The status says where the release is, and the spec where it is to be.
  const joins = sent && { ...sent, status: {} };
  if (!stored || !joins) return { leaves: stored, joins };
  const locations = [stored, { ...stored, status: {} }].map(storageIdOf);
  if (locations.includes(storageIdOf(joins))) return {};
  // Before Flux installs in the new place, it uninstalls what it has in the old one.
  return { leaves: stored.status.history?.length ? stored : undefined, joins };
}

export function decide({ operation, leaves, joins, mode, isNamespaceGoing, tenancy }: Facts): AdmissionResponse {
  if (mode === 'off') return UNTOUCHED;
  // The plunger lifts its own suspension for a deletion, and Flux then uninstalls.
  if (operation === 'DELETE' && leaves?.release.spec.suspend && suspensionOf(leaves.release) !== 'ours') {
    return warn(WORKLOAD_STAYS);
  }
  if (leaves?.sharers.length) {
    const sharing = describeSharing(leaves.release, leaves.sharers, tenancy);
    // A denial would keep the namespace from ever going.
    if (mode !== 'enforce' || isNamespaceGoing) return warn(sharing, UNINSTALLS_SHARED);
    const { namespace, name } = leaves.release.metadata;
    const remove = `suspend it and then delete it: flux suspend helmrelease ${name} -n ${namespace}`;
    return deny(
      operation === 'DELETE'
        ? `${sharing} Deleting this one would uninstall it for both. To finish a rename, or to be rid of this one, ${remove}`
        : `${sharing} Moving this one would uninstall it for both. To rename its release, create it anew; first ${remove}`,
    );
  }
  if (joins?.sharers.length) {
    const sharing = describeSharing(joins.release, joins.sharers, tenancy);
    if (mode !== 'enforce') return warn(sharing, SHARING_HARMS);
    return deny(
      `${sharing} Two would upgrade over each other, and deleting either would uninstall it. Give this one another releaseName. ` +
        'To rename a HelmRelease, suspend the old one (flux suspend helmrelease), delete it, and then create the new one.',
    );
  }
  return UNTOUCHED;
}

function warn(...warnings: string[]): AdmissionResponse {
  return { outcome: 'warned', warnings };
}

function deny(denial: string): AdmissionResponse {
  return { outcome: 'denied', denial };
}
