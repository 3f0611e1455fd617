export { inTurn, isSmall, MemoryBudget } from './budget';
export { cleanAnswer } from './messages/failure';
export { causeOfError, parseMissingPermission } from './messages/missing-permission';
export {
  asksToBeKept,
  describeObject,
  distinctObjects,
  groupOf,
  isCrd,
  isNeverDeleted,
  isVolume,
  objectId,
  releaseNamedBy,
} from './objects/identity';
export { ManifestReader, ManifestTooLarge, memoryFor, type ManifestText } from './objects/documents';
export { exactInteger, readManifest } from './objects/items';
export { crdNamesIn, parseManifest, withoutObjects } from './objects/manifest';
export {
  failedState,
  hasFailed,
  manifestObjects,
  readObjectStates,
  removeObjects,
  type ObjectState,
} from './objects/states';
export {
  backedUpRelease,
  backUp,
  BACKUP_SELECTION,
  Backups,
  continuesFrom,
  isBackupFrom,
  needsOwners,
  ownOrDelete,
  predates,
  pruneBackups,
  revisionsAsOwners,
  type BackupStore,
} from './repair/backup';
export { ApiCheck, HistoryDecoder, type DecodedHistory } from './repair/decoded-history';
export { cannotStart, readHookState, type HookObject } from './repair/hook-objects';
export { describeRepair, explainProblem, REPAIR_REASONS } from './repair/messages';
export { repair, type Repaired } from './repair/repair';
export { restoreRevision } from './repair/restore';
export { diagnose, followUp, historyFromPayloads, type Problem } from './repair/rules/diagnose';
export {
  describeHook,
  describeLiveHook,
  hookDeletion,
  Liveness,
  type HelmActivity,
  type LiveHook,
} from './repair/rules/liveness';
export type { CrdFile } from './runner/chart-crds';
export { flatten } from './runner/chart-files';
export type { NextRevision, RenderRequest } from './runner/commands';
export { Helm, type HelmTarget } from './runner/helm';
export { environmentFor } from './runner/process';
export type { HelmResult } from './runner/result';
export type { FetchFile } from './runner/schemas';
export { helmTasks, offloadUnlessSmall, quotableValues } from './runner/tasks';
export { encodeValues } from './runner/values';
export type { Payload } from './storage/codec';
export { endsInCopy, moveIntoSecrets, readConfigMapRevisions } from './storage/config-maps';
export { copyHistory } from './storage/copy';
export {
  HELM_STORAGE_SELECTOR,
  HELM_STORAGE_TYPE,
  HelmStorage,
  readHistory,
  storageKey,
  toHistory,
  toRevision,
  unchangedSince,
  type History,
  type Revision,
  type RevisionStatus,
} from './storage/history';
export { Undecodable } from './storage/json';
export {
  packRelease,
  parseRelease,
  parseTexts,
  unpackRelease,
  type RevisionState,
  type RevisionTexts,
  type StoredRelease,
} from './storage/release';
export {
  amendRevision,
  deleteRevision,
  labelRevision,
  preloadRevision,
  readPayload,
  readRelease,
  readState,
  readStoredCrds,
  readStoredObjects,
  readSubcharts,
  readTexts,
  rewriteRevision,
  withPayload,
  withRelease,
} from './storage/revision';
export { templateChart, type BelayChart } from './template';
