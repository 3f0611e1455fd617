export { Caches, laneOf, type HistoryRead } from './caches';
export { removeCatalogFinalizer } from './catalog-finalizer';
export { Clusters, fenced, kubeconfigOf, type Cluster, type ClusterResult } from './clusters';
export { coalesced } from './coalesced';
export { lockedRelease, releaseContext } from './engine';
export { FluxCaches } from './flux/caches';
export { recordOrphan } from './flux/record-orphan';
export { pruneObjects, readObjects } from './inventory';
export { Operations, type HeldLock, type Operation, type OperationResult } from './operations';
export { eligibilityFor, findSuccession, missingPermission, permissionToAwait } from './ownership/eligibility';
export { findFluxOrphan, fluxClaimsOn, fluxOwnerOf } from './ownership/flux-claims';
export { liveLock } from './ownership/lock';
export { awaitedPlan, describePlan, needsApproval, planFor, planOfInputs } from './rules/approval';
export {
  crdPolicyOf,
  crdsOf,
  engineOptions,
  isOfSameRequest,
  mayStopHooksOf,
  renderOptions,
  retryOf,
} from './rules/rendering';
export { writeStatus } from './status';
export { labelOwner, markOutdated, relabelAfterRepair } from './storage-labels';
export { chartOf, removeFromManifest } from './stored-manifest';
