export {
  annotated,
  conditionOf,
  HelmReleases,
  inventoryOf,
  isObserved,
  ownerRefOf,
  type HelmRelease,
} from './helm-release';
export { canFluxUninstall, hasRestoredFinalizer, isRenderedFor, lacksHistory } from './deletion';
export { declaredLocation, destinationOf, locationOf, type FluxLocation } from './location';
export { effectiveMode, type FluxMode } from './mode';
export * from './names';
export { noted, noteOf, unlistedOf, withUnlisted, type Note } from './note';
export {
  blockingUninstall,
  firstUnreadable,
  fluxSays,
  hasFailedToUninstall,
  hasMoved,
  isUnfinishedInstall,
  newestReadable,
  NO_DEPLOYED,
  planRepair,
  type Diagnosis,
  type RepairPlan,
} from './repair';
export { detached, processedRevision, reaped, resumed, suspended, suspensionOf } from './suspension';
export { hasAnswered, woken, wokenAt } from './wake';
export { sampleHelmRelease, suspendedBy } from './sample';
export { hasLostFinalizer, sharersOf, storageIdOf } from './sharing';
