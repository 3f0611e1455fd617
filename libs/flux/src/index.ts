export type { Conversion, Loss, Manifest, Note } from './convert/conversion';
export { convertHelmRelease, isHelmRelease } from './convert/convert';
export { convertInFiles, type FileConversion, type ObjectInFile } from './convert/files';
export { convertPatch, inlinePatchesIn } from './convert/patch';
export { referencesOf, type Reference } from './convert/known';
export { CHART_SOURCE_KINDS, SOURCE_API, SOURCE_GROUP, type ChartSource, type SourceCondition } from './chart-source';
export { conditionOf, HelmReleases, inventoryOf, isObserved, ownerRefOf, type HelmRelease } from './helm-release';
export { declaredLocation, destinationOf, locationOf, type FluxLocation } from './location';
export { effectiveMode, type FluxMode } from './mode';
export * from './names';
export {
  objectsToPruneOf,
  repairProgressOf,
  withObjectsToPrune,
  withRepairProgress,
  type RepairProgress,
} from './progress';
export { hasHandledRequest, reconcileRequestedAt, requestReconcile } from './reconcile-request';
export { failureOf, rangeOf, sourceState, type SourceState } from './rules/artifact';
export { canFluxUninstall, hasRestoredFinalizer, isRenderedFor, lacksHistory } from './rules/deletion';
export {
  blockingUninstall,
  firstUnreadable,
  hasFailedToUninstall,
  hasMoved,
  isUnfinishedInstall,
  newestReadable,
  planRepair,
  storageErrorOf,
  type Diagnosis,
} from './rules/repair';
export { hasLostFinalizer, sharersOf, storageIdOf } from './rules/sharing';
export {
  detachPlunger,
  liftSuspension,
  processedRevision,
  removeStaleMarker,
  suspendForRepair,
  suspensionOf,
} from './rules/suspension';
export { sampleHelmRelease, suspendedBy } from './sample';
