export { Approvals, PLAN_ACTIONS, type Approval, type Plan, type PlanAction } from './approval';
export { APP_NAMES, type AppName } from './apps';
export {
  CatalogEntries,
  ENTRY_REASONS,
  entryRevisionsOf,
  pluralOf,
  type CatalogEntry,
  type EntryReason,
  type EntryRevision,
} from './catalog-entry';
export {
  INSTANCE_REASONS,
  instanceDefinition,
  instanceKindOf,
  instancesOf,
  type Instance,
  type InstanceReason,
  type InstanceStatus,
} from './catalog-instance';
export { CAUSES, type Cause, type CauseType, type Permission } from './cause';
export type { ChartLocation, SourceRef } from './chart-source';
export { crdName, openApiSchema, type Definition, type OpenApiSchema } from './definition';
export { DURATION, formatDuration, milliseconds, parseDuration } from './duration';
export { EVENT_TYPES, WARNING_EVENTS, type EventType } from './event-types';
export { MAX_RELEASE_NAME, objectRefSchema, type Condition } from './fields';
export { HEALTH_REASONS, type HealthReason, type HealthStatus } from './health';
export type { HookRun, Journal } from './journal';
export { customResourceDefinitions, DEFINITIONS } from './kinds';
export { matchesSelector, type LabelSelector } from './label-selector';
export { MetadataPolicies, type MetadataPolicy } from './metadata-policy';
export { causeOfAttempts, migrateStorageLabels } from './migrate';
export * from './names';
export {
  NOTIFICATION_REASONS,
  Notifications,
  type EventSubject,
  type Notification,
  type NotificationReason,
  type NotificationStatus,
  type QueuedEvent,
  type TrackedProblem,
  type Tracking,
} from './notification';
export {
  ownerRefSchema,
  Ownerships,
  releaseIdSchema,
  type Access,
  type Attempts,
  type CrdState,
  type Intent,
  type Inventory,
  type LastRun,
  type Lock,
  type OwnerRef,
  type Ownership,
  type OwnershipSpec,
  type PinnedChart,
  type ReleaseId,
  type Rollback,
} from './ownership';
export { REASONS, type Reason } from './reasons';
export {
  deletionSchema,
  Releases,
  type HeldInput,
  type Release,
  type ReleaseStatus,
  type ExistingRelease,
} from './release';
export { ReleaseSets, SET_REASONS, type ReleaseSet, type SetReason } from './release-set';
export type { ValuesReference } from './rendering';
export { OTHERS, type RolloutSpec, type RolloutStatus, type Stage } from './rollout';
