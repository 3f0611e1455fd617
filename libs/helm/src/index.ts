export { cleanLine } from './messages/clean';
export { causeOfError } from './messages/missing-permission';
export {
  asksToBeKept,
  describeObject,
  distinctObjects,
  groupOf,
  isCrd,
  isNeverDeleted,
  isVolume,
  objectId,
} from './objects/identity';
export { crdNamesIn, parseManifest, readManifest, withoutObjects } from './objects/manifest';
export {
  failedState,
  hasFailed,
  keyIn,
  manifestObjects,
  readObjectStates,
  removeObjects,
  servedKinds,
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
export { historyFromPayloads, diagnose, followUp, type Problem } from './repair/rules/diagnose';
export { ApiCheck, HistoryDecoder, type DecodedHistory } from './repair/decoded-history';
export { describeRepair, explainProblem, REPAIR_REASONS } from './repair/messages';
export {
  describeHook,
  describeLiveHook,
  hookDeletion,
  Liveness,
  type LiveHook,
  type HelmActivity,
} from './repair/rules/liveness';
export { repair, type Repaired } from './repair/repair';
export { restoreRevision } from './repair/restore';
export type { CrdFile } from './runner/chart-crds';
export { argumentsFor, type DeployOptions } from './runner/commands';
export { Helm, type HelmFailure, type HelmResult, type HelmTarget } from './runner/helm';
export { environmentFor } from './runner/process';
export { encodeValues } from './runner/values';
export type { Payload } from './storage/codec';
export { copyHistory } from './storage/copy';
export {
  HELM_STORAGE_SELECTOR,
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
export {
  amendRevision,
  deleteRevision,
  labelRevision,
  readPayload,
  readStoredCrds,
  readStoredInputs,
  type PayloadRead,
} from './storage/revision';
export { templateChart, type BelayChart } from './template';
