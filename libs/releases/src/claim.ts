import {
  LOCAL_CLUSTER,
  Releases,
  UNINSTALL_FINALIZER,
  WAITED_AS_ANNOTATION,
  type Access,
  type ExistingRelease,
  type Intent,
  type OwnerRef,
  type Release,
  type ReleaseId,
} from '@belay/api';
import { hasFinalizer, isTerminating, type Key } from '@belay/k8s';
import { ownerHashOf } from './storage-labels';
import { accessOf, isTrusted, tenancyErrorOf, scopeOf, type Tenancy } from './tenancy';

/** A Release's request to own one Helm release, with all that is needed to decide on it. */
export interface Claim {
  owner: OwnerRef;
  ownerHash: string;
  /** The namespace of Helm's storage and the name of the release. */
  storage: Key & { namespace: string };
  /** The id of the cluster. It is undefined until the deployer has used the Release's kubeconfig once. */
  cluster: string | undefined;
  /** The tenant namespace that the claim is confined to. See `scopeOf`. */
  scope: string | undefined;
  trusted: boolean;
  access: Access;
  /** Why the Release may not deploy to its target namespace, if it may not. */
  tenancyError: string | undefined;
  createdAt: string;
  terminating: boolean;
  /** Whether the Release has Belay's uninstall finalizer. */
  hasFinalizer: boolean;
  adopt: boolean;
  /** The UID that the Release had while it waited for another, if it asked to adopt then. */
  waitedAs?: string;
  /** Whether the status is about the current generation. */
  observed: boolean;
  /** The chart's name as the spec declares it and as Chart.yaml has it. In a registry the two may differ. */
  chart: { declared?: string; actual?: string };
  /** How the current spec compares with a Helm release that the Release does not own. */
  existing?: ExistingRelease;
  deletion: Pick<Intent, 'policy' | 'skipHooks' | 'timeout'>;
}

export function claimOf(release: Release, tenancy: Tenancy): Claim {
  const { metadata, spec, status } = release;
  const owner = { kind: Releases.kind, namespace: metadata.namespace, name: metadata.name, uid: metadata.uid };
  const observed = status.observedGeneration === metadata.generation;
  return {
    owner,
    ownerHash: ownerHashOf(owner),
    storage: storageOf(release),
    cluster: spec.kubeConfig ? status.cluster : LOCAL_CLUSTER,
    scope: scopeOf(release, tenancy),
    trusted: isTrusted(metadata.namespace, tenancy),
    access: accessOf(release, tenancy),
    tenancyError: tenancyErrorOf(release, tenancy),
    createdAt: metadata.creationTimestamp,
    terminating: isTerminating(release),
    hasFinalizer: hasFinalizer(release, UNINSTALL_FINALIZER),
    adopt: spec.adopt,
    waitedAs: metadata.annotations?.[WAITED_AS_ANNOTATION],
    observed,
    chart: { declared: spec.chart.name, actual: observed ? status.chartName : undefined },
    existing: observed ? status.existing : undefined,
    deletion: {
      policy: spec.deletion.policy,
      skipHooks: spec.deletion.skipHooks,
      timeout: spec.deletion.timeout ?? spec.timeout,
    },
  };
}

export function storageOf({ metadata, spec }: Release): Claim['storage'] {
  return { namespace: spec.targetNamespace ?? metadata.namespace, name: spec.releaseName ?? metadata.name };
}

export function releaseIdOf({ cluster, storage }: Pick<Claim, 'cluster' | 'storage'>): ReleaseId | undefined {
  return cluster === undefined ? undefined : { cluster, ...storage };
}

/**
 * Whether the Release is as good as deleted: it is terminating without Belay's finalizer, which cannot be added now.
 */
export function isGone(claim: Claim): boolean {
  return claim.terminating && !claim.hasFinalizer;
}

/** Whether the Release comes from a backup made while it waited for another, which may be about to be restored too. */
export function wasRestoredWhileWaiting({ waitedAs, owner }: Claim): boolean {
  return waitedAs !== undefined && waitedAs !== owner.uid;
}

/** Compares kind, namespace and name, but not the UID. */
export function hasSameName(a: OwnerRef, b: OwnerRef): boolean {
  return a.kind === b.kind && a.namespace === b.namespace && a.name === b.name;
}
