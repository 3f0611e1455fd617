export { comparisonAt, mayRebind, storageOwnership } from './adoption';
export { afterFailure, attemptsOf, isBackingOff, type FailedAttempt, type Failure } from './attempts';
export { entryDigest, linkOf, type Link } from './catalog-link';
export {
  chartAt,
  describeBadPin,
  entryAt,
  entryRevisionOf,
  findRevision,
  offerOf,
  pinnedChart,
  rangeOf,
  revisionForPin,
  type EntryChart,
} from './entry-revisions';
export { describeSource, sourceOf, sourceReaderOf, type SourceKey } from './chart-source';
export { claimOf, hasSameName, isGone, wasRestoredWhileWaiting, releaseIdOf, storageOf, type Claim } from './claim';
export {
  conditionsFor,
  currentCause,
  currentReadiness,
  healthyCondition,
  isStatusCurrent,
  readyCondition,
  statusFor,
  toTimestamp,
  type StatusUpdate,
} from './conditions';
export { chainOfDependencies, dependenciesOf, isVisibleTo, objectDependenciesOf } from './dependencies';
export { fluxClaimOf, type FluxClaim } from './flux/claim';
export { diagnoseForFlux, type FluxDiagnosis } from './flux/diagnosis';
export { hasMovedTo, isHeldByFlux, isOfFlux, lastRevisionOfFlux, withoutStaleOwnerLabels } from './flux/record';
export { hash } from './hash';
export { awaitingAcceptance, heldInput, isAccepted } from './held-inputs';
export {
  hasLostRevisions,
  isInventoryCurrent,
  isKept,
  isOutstanding,
  notIn,
  toRef,
  type InventoryItem,
} from './inventory';
export { hasLostLock, isLockedBy, isRollout, locked, unlocked, type SpecChange } from './lock';
export { describeObjects, describeOwner, describeRelease, listSome, sentence } from './messages/describe';
export { describeSharing, LOST_FINALIZER, SHARING_HARMS } from './messages/flux';
export { deleteArguments, describeKept } from './messages/kept';
export { accessDenied, asAccessDenied, grantCommands, storagePermission } from './messages/permissions';
export { shellWord } from './messages/shell';
export { shareCommands, sourceForbidden, sourcePermission } from './messages/source';
export { asOrphan, describeOrphan } from './orphan';
export {
  claimNamed,
  inQueueOrder,
  isWaiting,
  PLACES_SHOWN,
  queueFor,
  queueKey,
  sortedBy,
  withUnknownCluster,
} from './queue';
export {
  formatRecordKey,
  ownsStorage,
  isOwner,
  locationOfRecord,
  mayBeRestored,
  mayHoldAnything,
  parseRecordKey,
  recordKeyOf,
  recordName,
  recordNameOf,
  targetOf,
  withSpec,
  type Location,
  type RecordKey,
} from './record';
export { fitSpec, RECORD_LIMITS, storedBytes } from './size';
export {
  digestOf,
  hasNoRelease,
  hasWorked,
  isDeployedTwice,
  isInSync,
  isMadeByBelay,
  isPending,
  labelledOwner,
  labelledRevision,
  newestNumber,
  ownerHashOf,
  reachedDeployed,
  sinceInstall,
  storageLabels,
} from './storage-labels';
export { policyOfOwner, succession, type Succession } from './succession';
export { isTrusted, type Tenancy } from './tenancy';
export { authorOf, awaitedHook, presumedDeadAt, unfinishedByLabel, type Unfinished } from './unfinished';
export {
  isRedeployDue,
  redeployOf,
  reportedRollback,
  requestedRollback,
  requestsOf,
  rollbackAfterEdit,
  rollbackAnnotation,
  rollbackLabel,
  rollbackRequestOf,
  type RollbackRequest,
} from './requests';
