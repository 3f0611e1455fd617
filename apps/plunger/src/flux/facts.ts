import { conditionOf, reconcileRequestedAt, type FluxMode, type HelmRelease } from '@belay/flux';
import type { Problem, Revision, HelmActivity } from '@belay/helm';
import type { FluxDiagnosis } from '@belay/releases';

/** What is known without reading Helm's storage. */
export interface HelmReleaseFacts {
  release: HelmRelease;
  mode: FluxMode;
  /** Flux's CRD is being deleted, which looks like a deletion of each HelmRelease. */
  isCrdTerminating: boolean;
  /** When a repair that failed may be retried. */
  notBefore: number;
  /** The last error of a terminating HelmRelease, and for how long every reconcile has ended in one. */
  failure?: { message: string; lasted: number };
  now: number;
}

type Storage =
  | (FluxDiagnosis & {
      ok: true;
      /** A sign that the helm of an `uninstalling` revision still runs. It is not read during a deletion. */
      signOfLife?: HelmActivity;
      /** Flux rendered a revision for this very HelmRelease. It is read only during a deletion. */
      isOwn?: boolean;
      /** The HelmRelease looks stuck, names no ServiceAccount, and Flux rendered none of the stored objects for it. */
      isForeign?: boolean;
    })
  /** The HelmRelease may not have this storage, or its cluster cannot be used. */
  | { ok: false; message: string };

export interface Facts extends HelmReleaseFacts {
  storage: Storage;
  /** A Release of Belay's owns this storage, or a replica holds its lock. */
  isOwnedByRelease: boolean;
  /** Another HelmRelease, which is not being deleted, has this storage or these objects too. */
  isShared: boolean;
  strategy: 'amend' | 'delete';
  stuckAfter: number;
}

export type ReadableFacts = Facts & { storage: { ok: true } };

export type PlannedRepair = { revision: Revision } & (
  { type: 'amend'; problems: readonly Problem[] } | { type: 'delete' }
);

export type Decision =
  | { action: 'none' }
  | { action: 'wait'; reason: string; until?: number }
  /** The event is published once for each `dedupKey`. `recheck` requeues, for a cause whose end no watch would show. */
  | { action: 'report'; reason: 'WouldRepair' | 'CannotRepair'; dedupKey: string; message: string; recheck?: true }
  | { action: 'remove marker'; marker: string }
  | { action: 'add finalizer' | 'remove finalizer' | 'resume' | 'orphan'; reason: string }
  | { action: 'clear progress' | 'clear processed revision'; reason: string }
  | { action: 'begin amending' | 'suspend' | 'record' | 'delete' | 'restore history'; revision: Revision }
  | { action: 'amend'; problems: readonly Problem[] }
  | { action: 'request reconcile' | 'prune' | 'restore revision' | 'purge' }
  | { action: 'finish'; pruneObjects: boolean };

export const noAction: Decision = { action: 'none' };

export function wait(reason: string, until?: number): Decision {
  return { action: 'wait', reason, until };
}

export function isReadable(facts: Facts): facts is ReadableFacts {
  return facts.storage.ok;
}

export function readiness(release: HelmRelease): string | undefined {
  return conditionOf(release, 'Ready')?.status;
}

/** When Flux was last asked to reconcile. Anyone can write a future time, which must extend no deadline. */
export function lastRequestedAt({ release, now }: HelmReleaseFacts): number {
  const time = reconcileRequestedAt(release) ?? 0;
  return time <= now + CLOCK_SKEW ? time : 0;
}

const CLOCK_SKEW = 60_000;
