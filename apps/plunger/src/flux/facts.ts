import { conditionOf, reconcileRequestedAt, type FluxMode, type HelmRelease } from '@belay/flux';
import type { Problem, Revision, HelmActivity } from '@belay/helm';
import type { FluxDiagnosis } from '@belay/releases';

/** What the HelmRelease alone tells. */
export interface Marks {
  release: HelmRelease;
  mode: FluxMode;
  /** Flux's CRD is being deleted, which looks like a deletion of each HelmRelease. Read only for a terminating one. */
  isFluxGoing: boolean;
  /** After a step has failed: when the repair may go on. */
  notBefore: number;
  /** Of a terminating one: the latest error, and for how long every reconcile has ended in one. */
  failure?: { message: string; lasted: number };
  now: number;
}

export type Storage =
  | (FluxDiagnosis & {
      ok: true;
      /** Of the helm of a revision that is `uninstalling`. Not read for a terminating HelmRelease. */
      sign?: HelmActivity;
      /** Flux rendered a revision for this very HelmRelease. Read only for a terminating one. */
      isOwn?: boolean;
      /** Its account is borrowed, and Flux rendered none of the stored objects for it. Read only if it looks stuck. */
      isForeign?: boolean;
    })
  /** Its claim does not count, or its cluster cannot be used. */
  | { ok: false; message: string };

export interface Facts extends Marks {
  storage: Storage;
  /** A Release of Belay's owns this storage, or a replica holds its lock. */
  isBelays: boolean;
  /** Another HelmRelease, which is staying, has this storage or these objects too. */
  isShared: boolean;
  strategy: 'amend' | 'delete';
  stuckAfter: number;
}

export type Readable = Facts & { storage: { ok: true } };

export type Plan =
  { by: 'amending'; problems: readonly Problem[]; revision: Revision } | { by: 'deleting'; revision: Revision };

export type Decision =
  | { action: 'rest' }
  | { action: 'wait'; reason: string; until?: number }
  /** Said once for each `about`. With `requeueAfter`, it is looked at again, as nothing would tell us of a cure. */
  | { action: 'report'; reason: 'WouldRepair' | 'CannotRepair'; about: string; message: string; requeueAfter?: true }
  | { action: 'reap'; marker: string }
  | { action: 'hold' | 'resume' | 'let go' | 'forget note' | 'forget revision'; reason: string }
  | { action: 'announce' | 'suspend' | 'record' | 'delete' | 'restore history'; revision: Revision }
  | { action: 'amend'; problems: readonly Problem[] }
  | { action: 'wake' }
  | { action: 'sweep' | 'restore revision' | 'purge' }
  | { action: 'finish'; pruneObjects: boolean }
  | { action: 'orphan'; reason: string };

export const rest: Decision = { action: 'rest' };

export function wait(reason: string, until?: number): Decision {
  return { action: 'wait', reason, until };
}

export function isReadable(facts: Facts): facts is Readable {
  return facts.storage.ok;
}

export function readiness(release: HelmRelease): string | undefined {
  return conditionOf(release, 'Ready')?.status;
}

/** When Flux was last asked to look. A time in the future is a token like any other, and must extend no deadline. */
export function lastWoken({ release, now }: Marks): number {
  const time = reconcileRequestedAt(release) ?? 0;
  return time <= now + CLOCK_SKEW ? time : 0;
}

const CLOCK_SKEW = 60_000;
