// Each state of a Release: its words, its cause, how soon it is written, and when the Release is reconciled again.
export { aboutDrift, deployed, withDrift } from './deployed';
export { denied, failed, inaccessible, noInputs } from './failures';
export { awaitingApproval, awaitingDependencies, rolledBack, suspended } from './held';
export { recheck, type StatusMessage } from './message';
export {
  awaitingGrant,
  busyInConfigMaps,
  drivenByFlux,
  inConfigMaps,
  labelledByAnother,
  notAdopted,
  objectsElsewhere,
  queued,
} from './ownership';
export { deployedTwice, running, starting, unfinished } from './working';
