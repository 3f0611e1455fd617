export type { App, WorkQueue } from './app';
export { describeError } from './log';
export { OwnNamespace } from './own-namespace';
export { done, requeueAfter, resyncAfter, type ReconcileContext, type Result } from './queue/reconciler';
export { findLiveReplicas, type FindLiveOptions, type LiveReplica } from './replicas/find-live';
export { APP_LABEL } from './replicas/rules/lease';
export { pickOwner } from './replicas/rendezvous';
export { runApp, runApps } from './run-app';
export { environmentSchema, InvalidSettings, readSettings, type Settings } from './settings';
