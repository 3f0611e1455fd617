export { abortable, onAbort } from './abort';
export { backoff } from './backoff';
export { Cache, type CacheOptions, type Change, type ReadFrom } from './cache/cache';
export { Watcher, type Sink } from './cache/watcher';
export { carryOver, type CarryOverPolicy, type Kept } from './rules/carry-over';
export { Client, type ResourceAttributes } from './client/client';
export type { Selection } from './client/list';
export { collectionPath, objectPath } from './client/resource';
export type { Call } from './client/transport';
export { unlessChanged, type Edit, type Written } from './client/writes';
export { ManualClock, systemClock, type Clock } from './clock';
export { Connection } from './connection/connection';
export { withDeadline } from './deadline';
export {
  ApiError,
  ignoring,
  InvalidKubeconfig,
  InvalidObject,
  UnknownContext,
  isAlreadyExists,
  isConflict,
  isForbidden,
  isNotFound,
  isRefusal,
  messageOf,
  NoCredentials,
  ServerRefused,
  Unreachable,
} from './errors';
export { parseJson } from './json';
export * from './kinds';
export { silentLog, withFields, type Log } from './log';
export { AddressGuard, AddressRefused } from './network/address-guard';
export { noProxyIn, proxyFor } from './network/proxy';
export * from './object';
export { EventRecorder, MAX_EVENT_MESSAGE, type EventOccurrence } from './recorder';
export { Slots } from './slots';
export { inline, serveTasks, WorkerLimit, Workers, type Offload } from './workers';
