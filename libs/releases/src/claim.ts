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

/** An object's wish to drive one Helm release, in the terms that ownership is decided in. */
export interface Claim {
  owner: OwnerRef;
  ownerHash: string;
  /** The namespace of Helm's storage and the name of the release. */
  storage: Key & { namespace: string };
  /** Unknown until a kubeconfig has been used once. */
  cluster: string | undefined;
  scope: string | undefined;
  trusted: boolean;
  access: Access;
  /** Why tenancy forbids the claim, if it does. */
  tenancyError: string | undefined;
  createdAt: string;
  /** The object is terminating. */
  terminating: boolean;
  /** The object has our finalizer. */
  hasFinalizer: boolean;
  adopt: boolean;
  /** The UID under which it has waited for another Release, if it asked to adopt then. */
  waitedAs?: string;
  /** The deployer has looked at today's spec. */
  observed: boolean;
  /** The name in the spec, which a registry need not keep to, and the one inside the chart. */
  chart: { declared?: string; actual?: string };
  /** How today's spec compares with a Helm release that it does not own. */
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
    deletion: { policy: spec.deletion.policy, skipHooks: spec.deletion.skipHooks, timeout: spec.timeout },
  };
}

export function storageOf({ metadata, spec }: Release): Claim['storage'] {
  return { namespace: spec.targetNamespace ?? metadata.namespace, name: spec.releaseName ?? metadata.name };
}

export function releaseIdOf({ cluster, storage }: Pick<Claim, 'cluster' | 'storage'>): ReleaseId | undefined {
  return cluster === undefined ? undefined : { cluster, ...storage };
}

/** Terminating with none of our finalizers: nothing of ours holds it, and nothing can be put on it. */
export function isGone(claim: Claim): boolean {
  return claim.terminating && !claim.hasFinalizer;
}

/** It was waiting for another Release when a backup was made, and that one may be about to come back too. */
export function wasRestoredWhileWaiting({ waitedAs, owner }: Claim): boolean {
  return waitedAs !== undefined && waitedAs !== owner.uid;
}

/** By kind, namespace and name, whatever the UID. */
export function hasSameName(a: OwnerRef, b: OwnerRef): boolean {
  return a.kind === b.kind && a.namespace === b.namespace && a.name === b.name;
}
