import type { EventSubject, EventType, ReleaseId } from '@belay/api';

/** What an object's status says of one type of problem. */
export type Finding =
  | {
      state: 'present';
      /** In whole seconds. */
      since: number;
      generation: number;
      reason: string;
      cause?: string;
      message: string;
      /** The message without what Belay does next, which changes with the attempts. */
      summary: string;
    }
  /** The problem of an event from before `overBefore` is over. That of a later one may just not show yet. */
  | { state: 'absent'; overBefore: number; reason: string; message: string; isRecovery: boolean }
  /** As during a retry: a problem neither begins nor ends. */
  | { state: 'unknown' };

/** All that the app needs of an object whose problems it follows. */
export interface Subject {
  object: EventSubject;
  resourceVersion: string;
  labels?: Record<string, string>;
  release?: ReleaseId;
  revision?: number;
  /** What people call the cluster that it deploys to, if that is another one. */
  target?: string;
  /** By the type of event that reports the problem. An event of any other type has no end. */
  findings: Partial<Record<EventType, Finding>>;
}

export function keyOf({ kind, namespace, name, uid }: EventSubject): string {
  return JSON.stringify([kind, namespace, name, uid]);
}
