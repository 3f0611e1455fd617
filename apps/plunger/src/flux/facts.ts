import { conditionOf, wokenAt, type FluxMode, type HelmRelease } from '@belay/flux';
import type { History, Problem, Revision } from '@belay/helm';

/** What the HelmRelease alone tells. */
export interface Marks {
  release: HelmRelease;
  mode: FluxMode;
  /** After a step has failed: when the repair may go on. */
  notBefore: number;
  now: number;
}

export type Storage =
  | { ok: true; history: History; problems: readonly Problem[] }
  /** Its claim does not count, or its cluster cannot be used. */
  | { ok: false; message: string };

export interface Facts extends Marks {
  storage: Storage;
  /** A Release of Belay's owns this storage, or a replica holds its lock. */
  isBelays: boolean;
  /** Another HelmRelease, which is staying, has this storage too. */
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
  /** Said once for each `about`. With `again`, it is looked at again, as nothing would tell us of a cure. */
  | { action: 'report'; reason: 'WouldRepair' | 'CannotRepair'; about: string; message: string; again?: true }
  | { action: 'reap'; marker: string }
  | { action: 'resume' | 'let go' | 'forget note' | 'forget revision'; reason: string }
  | { action: 'announce' | 'suspend' | 'record' | 'delete'; revision: Revision }
  | { action: 'amend'; problems: readonly Problem[] }
  | { action: 'wake' }
  | { action: 'sweep' }
  | { action: 'finish'; sweep: boolean }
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

/** Whether Flux's last word on it is such an error. It backs up what storage shows, and never stands alone. */
export function fluxSays(release: HelmRelease, error: RegExp): boolean {
  const ready = conditionOf(release, 'Ready');
  return ready?.status === 'False' && error.test(ready.message ?? '');
}

export const NO_DEPLOYED = /has no deployed releases|unable to determine state for release with status/;

/** When Flux was last asked to look. A time in the future is a token like any other, and must extend no deadline. */
export function lastWoken({ release, now }: Marks): number {
  const time = wokenAt(release) ?? 0;
  return time <= now + CLOCK_SKEW ? time : 0;
}

const CLOCK_SKEW = 60_000;
