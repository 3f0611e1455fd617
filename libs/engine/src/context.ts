import type { Inventory, Journal } from '@belay/api';
import type { Revision } from '@belay/helm';
import type { Clock, Key, ObjectRef } from '@belay/k8s';
import type { ReleaseClients } from './clients';
import type { EngineFailure } from './failure';
import type { HealthOptions } from './health-rules';
import type { ObjectWatches } from './objects/watches';
import type { ApplyPlan } from './rules/field-owners';
import type { ChartObject, LiveObject } from './rules/object';
import type { ObjectSelector } from './selector';

export interface ReleaseContext extends ReleaseClients {
  release: Required<Key>;
  /** For the preview of an adoption: where Flux keeps the history, if that is not beside the objects. */
  storedAt?: Required<Key>;
  clock: Clock;
  /** Stops the work at once. It changes no revision, so the work can be resumed. */
  signal: AbortSignal;
  watches: ObjectWatches;
  /** The values that are no secret. A refusal of an object may quote these, and no others. */
  clear?: ReadonlySet<string>;
  /** Only a preview has one. A deploy keeps no object that it has tried, and stops at its first refusal. */
  observer?: { tried(object: TriedObject): void; refused(failure: EngineFailure): void };
}

/** What a dry run was asked, and what it answered. */
export interface TriedObject extends Partial<ApplyPlan> {
  object: ChartObject;
  live?: LiveObject;
  applied?: LiveObject;
  /** The client lacks the permission to apply the object. */
  isDenied?: boolean;
}

/** What must outlive a crash. The caller keeps it, together with the lock. */
export interface EngineState {
  journal?: Journal;
  inventory?: Inventory;
}

/** A release whose lock the caller holds. */
export interface LockedRelease extends ReleaseContext {
  state: EngineState;
  /** Stores the state durably, and throws if the lock was lost. */
  save: (state: EngineState) => Promise<void>;
  /** Throws if the lock was lost. It is called between each read and the write that rests on it. */
  assertLocked: () => Promise<void> | void;
  /** Hears what the work is waiting for and why, and undefined when that wait has ended. */
  onWait?: (wait: Wait | undefined) => void;
}

export interface Wait {
  /** The first of the objects that are waited for. */
  object: ObjectRef;
  message: string;
}

/** Only an uninstall can have no revision: it goes by the inventory if Helm's storage is lost. */
export interface EngineOperation extends LockedRelease {
  revision: Revision | undefined;
  journal: Journal;
  options: EngineOptions;
}

/** An operation on one stored revision. */
export interface Run extends EngineOperation {
  revision: Revision;
}

export interface EngineOptions {
  /** In milliseconds, for each hook and for the wait. */
  timeout: number;
  /** Whether to wait until the objects are ready. */
  wait?: boolean;
  /** Run no hook of the install, the upgrade or the rollback. */
  skipHooks?: boolean;
  /** If the revision fails, delete the objects that it has created. */
  cleanupOnFail?: boolean;
  /** The number of revisions to keep, or 0 for all. */
  maxHistory?: number;
  createNamespace?: boolean;
  /** Objects that exist, and that no live release lists, may be taken over. */
  takeOver?: boolean;
  /** The objects that may be deleted and made again when a change is immutable. */
  recreate?: readonly ObjectSelector[];
  health?: HealthOptions;
  /** Which unfinished hook Jobs and Pods of earlier attempts are deleted. The others are waited for. */
  stopHooks?: 'none' | 'those that cannot start' | 'all';
}

/**
 * How an operation ended. Trouble that says nothing about the revision, such as a 429 or a dead connection, is thrown
 * instead, and the caller repeats the operation.
 */
export type EngineResult<T = object> = ({ ok: true } & T) | FailedOperation;

export interface FailedOperation extends EngineFailure {
  ok: false;
  /** The revision that it was about, if it came as far as to store or to find one. */
  revision?: number;
  /** A write to Helm's storage was refused, so the operation has no outcome yet. It can go on once that is put right. */
  isUnfinished?: true;
}

/** Stores a change of the journal, in one write with that of the inventory if one is given. */
export async function saveJournal(
  run: EngineOperation,
  change: Partial<Journal>,
  inventory?: Inventory,
): Promise<void> {
  const journal = { ...run.journal, ...change, uid: run.revision?.uid };
  await saveState(run, { journal, ...(inventory && { inventory }) });
  run.journal = journal;
}

export async function saveState(locked: LockedRelease, change: EngineState): Promise<void> {
  await locked.save({ ...locked.state, ...change });
  Object.assign(locked.state, change);
}
