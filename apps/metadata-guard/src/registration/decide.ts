import { isDeepStrictEqual } from 'node:util';
import { ClusterRoles, type KubeObject, type OwnerReference, type WebhookConfiguration } from '@belay/k8s';
import type { WebhookEntries } from './entries';

/** Which replica last wrote a configuration, as `<its start time> <its name>`. Later starts sort later. */
export const REGISTERED_BY_ANNOTATION = 'belay.dev/registered-by';

/** The least time between two writes, so that a fight with another controller stays slow. */
const PAUSE = 1_000;
/** After this many repeats of the same write, the pause doubles with each. */
export const QUICK_REPEATS = 3;
export const LONGEST_PAUSE = 300_000;

export interface Facts {
  live: WebhookConfiguration | undefined;
  desired: WebhookEntries;
  /** The ClusterRole that is to own the configuration, so that uninstalling Belay garbage-collects it. */
  owner: string | undefined;
  /** The configuration was written by a replica that started after this one, and is still alive. */
  hasLaterWriter: boolean;
  sinceLastWrite: number;
  /** How many times in a row this replica has had to write these same entries. */
  repeats: number;
}

export type Decision = { action: 'none' | 'yield' | 'write' } | { action: 'wait'; milliseconds: number };

/** Replicas can want different things, as during a rollout of new settings. Then the one that started last wins. */
export function decide({ live, desired, owner, hasLaterWriter, sinceLastWrite, repeats }: Facts): Decision {
  if (live && isDeepStrictEqual(live.webhooks ?? [], desired) && isOwnedBy(live, owner)) return { action: 'none' };
  if (hasLaterWriter) return { action: 'yield' };
  const pause = Math.min(LONGEST_PAUSE, PAUSE * 2 ** (live ? Math.max(0, repeats - QUICK_REPEATS) : 0));
  return sinceLastWrite < pause ? { action: 'wait', milliseconds: pause - sinceLastWrite } : { action: 'write' };
}

/** The replica that wrote the configuration, if it started after the one whose annotation value is `self`. */
export function laterWriter({ metadata }: WebhookConfiguration, self: string): string | undefined {
  const theirs = metadata.annotations?.[REGISTERED_BY_ANNOTATION];
  return theirs && theirs > self ? /^\d{4}-\S+Z (\S+)$/.exec(theirs)?.[1] : undefined;
}

/** The UID is not compared: the garbage collector removes what an earlier role owned, and the guard makes it anew. */
function isOwnedBy({ metadata }: KubeObject, role: string | undefined): boolean {
  return role === undefined || metadata.ownerReferences?.some((owner) => isRole(owner, role)) === true;
}

export function isRole({ kind, name }: OwnerReference, role: string): boolean {
  return kind === ClusterRoles.kind && name === role;
}
