export { comparisonAt, hasSameChart, mayRebind } from './adoption';
export { afterFailure, attemptsOf, isBackingOff, permissionToAwait, type Failure } from './attempts';
export { entryDigest, linkOf, type Link } from './catalog/link';
export { removeCatalogFinalizer } from './catalog/finalizer';
export { chartReference, ChartSources, type Listed, type Pinned } from './chart-sources';
export { claimOf, isGone, hasSameName, isRestoredWaiter, releaseIdOf, storageOf, type Claim } from './claim';
export { denial, type Cluster } from './clusters';
export { describeObjects, describeOwner, describeRelease, listSome, sentence } from './describe';
export { chainOfDependencies, dependenciesOf, isVisibleTo } from './dependencies';
export { findSuccession, isEligible, missingPermission } from './eligibility';
export { Caches, laneOf, locationOfRecord, targetOf, type Location, type ReadFrom, type HistoryRead } from './caches';
export { fluxClaimOf, type FluxClaim } from './flux/claim';
export {
  fluxClaimsOn,
  findFluxOrphan,
  isHeldByFlux,
  isOfFlux,
  lastRevisionOfFlux,
  withoutStaleOwnerLabels,
  fluxOwnerOf,
} from './flux/contest';
export { diagnoseForFlux, type FluxDiagnosis } from './flux/diagnosis';
export { FluxCaches } from './flux/caches';
export { recordOrphan } from './flux/orphan';
export { describeSharing, LOST_FINALIZER, SHARING_HARMS } from './flux/sayings';
export { hash } from './hash';
export { awaitingAcceptance, heldInput, isAccepted } from './held-inputs';
export { helmTarget, clusterProbe, openHelm, labelOwner } from './helm-work';
export {
  isKept,
  isOutstanding,
  notIn,
  objectsOf,
  removeFromManifest,
  readObjects,
  pruneObjects,
  takeInventory,
  toRef,
  type InventoryItem,
} from './inventory';
export { deleteArguments, describeKept } from './kept';
export { claimNamed, isWaiting, queueFor, policyOfOwner, storageOwnership, succession, type Succession } from './line';
export { liveLock, locked, unlocked, type SpecChange } from './lock';
export { addToManifest } from './list-also';
export { atRest, lookAgain, startLoop, type Loop, type Verdict } from './loop';
export { asOrphan } from './orphan';
export { Operations, type OperationResult, type HeldLock, type Operation } from './operations';
export {
  formatRecordKey,
  holdsStorage,
  isOwner,
  mayBeRestored,
  mayHoldAnything,
  parseRecordKey,
  recordName,
  recordNameOf,
  recordKeyOf,
  withSpec,
  type RecordKey,
} from './record';
export { describeReference, versionOf, type Reference } from './reference';
export { explainDenial } from './rights';
export { shellWord } from './shell';
export {
  hasWorked,
  isDeployedTwice,
  isInSync,
  isMadeByBelay,
  isPending,
  hasNoRelease,
  newestNumber,
  ownerHashOf,
  reachedDeployed,
  sinceInstall,
  storageLabels,
  labelledOwner,
} from './stamp';
export {
  conditionsFor,
  isStatusCurrent,
  readyCondition,
  statusFor,
  toTimestamp,
  writeStatus,
  type StatusUpdate,
} from './status';
export type { Tenancy } from './tenancy';
export {
  authorOf,
  awaitedHook,
  keepOwnerLabel,
  OUTDATED,
  presumedDeadAt,
  relabelAfterRepair,
  unfinishedByLabel,
  type Unfinished,
} from './unfinished';
export { hasMovedTo, unclaimed } from './flux/moved';
