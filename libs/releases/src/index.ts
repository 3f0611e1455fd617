export { comparisonAt, hasSameChart, mayRebind } from './adoption';
export { afterFailure, attemptsOf, isBackingOff, rightToAwait, type Failure } from './attempts';
export { entryDigest, linkOf, type Link } from './catalog/link';
export { removeCatalogFinalizer } from './catalog/finalizer';
export { chartReference, ChartSources, type Listed, type Pinned } from './chart-sources';
export { claimOf, isGone, isNamesake, isRestoredWaiter, releaseIdOf, storageOf, type Claim } from './claim';
export { denial, type Cluster } from './clusters';
export { describeObjects, describeOwner, describeRelease, listSome, sentence } from './describe';
export { chainOfDependencies, dependenciesOf, isHeededBy } from './dependencies';
export { findSuccession, isEligible, missingRight } from './eligibility';
export { Fleet, laneOf, placeOf, targetOf, type Place, type Source, type Visit } from './fleet';
export { fluxClaimOf, type FluxClaim } from './flux/claim';
export {
  contestantsOf,
  findStranded,
  isHeldByFlux,
  isOfFlux,
  lastRevisionOfFlux,
  withoutVoidStamps,
  yieldsTo,
} from './flux/contest';
export { diagnoseForFlux, type FluxDiagnosis } from './flux/diagnosis';
export { FluxFleet } from './flux/fleet';
export { recordOrphan } from './flux/orphan';
export { describeSharing, LOST_FINALIZER, SHARING_HARMS } from './flux/sayings';
export { hash } from './hash';
export { awaitingAcceptance, heldInput, isAccepted } from './held-inputs';
export { helmTarget, lifeline, openHelm, stampOwner } from './helm-work';
export {
  isKept,
  isOutstanding,
  notIn,
  objectsOf,
  spare,
  survey,
  sweep,
  takeInventory,
  toRef,
  type Item,
} from './inventory';
export { deleteArguments, describeKept } from './kept';
export { claimNamed, isWaiting, lineFor, policyOfOwner, standingOf, succession, type Succession } from './line';
export { liveLock, locked, unlocked, type SpecChange } from './lock';
export { listAlso } from './list-also';
export { atRest, lookAgain, startLoop, type Loop, type Verdict } from './loop';
export { asOrphan } from './orphan';
export { Operations, type Conclusion, type Held, type Operation } from './operations';
export {
  formatSeat,
  holdsStorage,
  isOwner,
  mayBeRestored,
  mayHoldAnything,
  parseSeat,
  recordName,
  recordNameOf,
  seatOf,
  withSpec,
  type Seat,
} from './record';
export { describeReference, versionOf, type Reference } from './reference';
export { explainDenial } from './rights';
export { shellWord } from './shell';
export {
  hasWorked,
  isDeployedTwice,
  isInSync,
  isOurs,
  isPending,
  isVacant,
  newestNumber,
  ownerStamp,
  reachedDeployed,
  sinceInstall,
  stampLabels,
  stampedOwner,
} from './stamp';
export { conditionsFor, isReported, readyCondition, statusFor, toTimestamp, writeStatus, type Report } from './status';
export type { Tenancy } from './tenancy';
export {
  authorOf,
  awaitedHook,
  keepOwnerStamp,
  OUTDATED,
  presumedDeadAt,
  restamp,
  unfinishedByLabel,
  type Unfinished,
} from './unfinished';
export { hasMovedTo, unclaimed } from './flux/moved';
