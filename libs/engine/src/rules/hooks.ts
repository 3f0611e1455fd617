import { createHash } from 'node:crypto';
import type { Journal } from '@belay/api';
import { asksToBeKept, isNeverDeleted, isVolume, type StoredRelease } from '@belay/helm';
import { isRunnable, type HookEvent } from './journal';
import { mapAt, type ChartObject } from './object';

/** One object of a hook. */
export interface HookStep extends ChartObject {
  /** The position of its hook in the stored revision. */
  position: number;
  events: readonly string[];
  weight: number;
  deletePolicies: readonly string[];
}

/** The hooks of an event, in the order in which they run. Helm has stored them by kind, which breaks the last ties. */
export function hooksFor(hooks: readonly HookStep[], event: HookEvent, { skips }: Pick<Journal, 'skips'>): HookStep[] {
  if (skips === 'all hooks') return [];
  // What these made, such as a random password, may be in use by the objects of the install that failed.
  const isSkipped = ({ events }: HookStep): boolean =>
    event === 'pre-install' && skips === 'install-only hooks' && !events.includes('pre-upgrade');
  return hooks
    .filter((hook) => hook.events.includes(event) && !isSkipped(hook))
    .sort((a, b) => a.weight - b.weight || Buffer.from(a.ref.name).compare(Buffer.from(b.ref.name)));
}

/** A hook that holds data, or asks to be kept, is updated in place and never deleted. */
export function isDeletedBy(
  { ref, body, deletePolicies }: HookStep,
  policy: 'before-hook-creation' | 'hook-succeeded' | 'hook-failed',
): boolean {
  // A finished Job or Pod cannot run again. Were it kept, its old outcome would pass for that of the new revision.
  if (policy === 'before-hook-creation' && isRunnable(ref)) return true;
  if (isVolume(ref) || isNeverDeleted(ref) || asksToBeKept(mapAt(body, 'metadata.annotations'))) return false;
  return deletePolicies.length === 0 ? policy === 'before-hook-creation' : deletePolicies.includes(policy);
}

/**
 * A hook with `generateName` is named as the API server would: at most 58 characters of the prefix, and five more.
 * The same `seed` gives the same name, so a retry replaces the Job that failed and leaves none behind.
 */
export function nameOf({ ref, body }: HookStep, seed: string): string {
  if (ref.name) return ref.name;
  const suffix = createHash('sha256').update(seed).digest().readUInt32BE().toString(36).padStart(5, '0').slice(-5);
  return String(body.metadata.generateName).slice(0, 58) + suffix;
}

/** Empties the hooks of other events, which may be of kinds that are no longer served. Each keeps its position. */
export function onlyOf(hooks: StoredRelease['hooks'], event: HookEvent): StoredRelease['hooks'] {
  return hooks.map((hook) => (hook.events.includes(event) ? hook : { ...hook, manifest: '' }));
}
