export type { App, ConsumeOptions, Delivery, QueueOptions } from './app';
export { again, done, type Outcome, type ReconcileContext, type Reconciler } from './queue/reconciler';
export { findLiveReplicas, type CensusOptions, type LiveReplica } from './replicas/census';
export { APP_LABEL } from './replicas/lease';
export { pickOwner } from './replicas/rendezvous';
export { runApp } from './run-app';
export { InvalidSettings, readSettings, type Settings } from './settings';
