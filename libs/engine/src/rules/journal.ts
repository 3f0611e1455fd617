import { distinctObjects } from '@belay/helm';
import type { ObjectRef } from '@belay/k8s';
import { typeOf } from './object';

export type HookEvent = `${'pre' | 'post'}-${'install' | 'upgrade' | 'rollback' | 'delete'}` | 'test';

/** How far the operation on one revision has come. Each entry is stored before the step that it makes safe to repeat. */
export interface Journal {
  operation: 'install' | 'upgrade' | 'rollback' | 'test' | 'delete';
  revision: number;
  /** What the revision's description was while it was pending, for when a failure has overwritten that. */
  description?: string;
  /** The step that comes next. */
  step: 'pre hooks' | 'apply' | 'wait' | 'post hooks' | 'done';
  /** When the wait for the objects times out. */
  deadline?: number;
  hooks: HookRun[];
  /** Hook Jobs and Pods that an earlier operation left unfinished. */
  earlierHooks?: ObjectRef[];
  /** The ids of the revision's Jobs with a TTL that have completed, and may have been removed since. */
  completedJobs?: string[];
  /** The ids of the objects that the plan takes over from a release that no longer lists them. */
  takenOver?: string[];
  /** The names of the CRDs in the chart's `crds/`, for the inventory once the revision is deployed. */
  crdNames?: string[];
  /** The revision has failed before, so a Job of it that failed is made again. */
  isRetry?: boolean;
  /** Of the pre-install hooks, only those that are pre-upgrade hooks too are run. */
  skipsInstallOnlyHooks?: boolean;
}

export interface HookRun {
  event: HookEvent;
  /** Its position among the hooks of the event. */
  index: number;
  /** The name of a hook with `generateName` is chosen before the object is made, so that it can be found again. */
  object: ObjectRef;
  phase: 'Running' | 'Succeeded' | 'Failed';
  startedAt: number;
  completedAt?: number;
  deadline?: number;
  /** Of the object that gave the outcome. A delete policy deletes no other. */
  uid?: string;
}

/** A new journal must not forget the hooks that the last one left running. */
export function newJournal(operation: Journal['operation'], revision: number, before: Journal | undefined): Journal {
  const running = before?.hooks.filter(({ phase, object }) => phase === 'Running' && isRunnable(object)) ?? [];
  const earlierHooks = distinctObjects([...(before?.earlierHooks ?? []), ...running.map(({ object }) => object)]);
  return { operation, revision, step: 'pre hooks', hooks: [], ...(earlierHooks.length > 0 && { earlierHooks }) };
}

/** Another attempt keeps what succeeded and what still runs, with new deadlines. It applies the objects again. */
export function forRetry({ deadline: _, ...journal }: Journal): Journal {
  return {
    ...journal,
    isRetry: true,
    step: journal.step === 'wait' ? 'apply' : journal.step,
    hooks: journal.hooks.filter(({ phase }) => phase !== 'Failed').map(({ deadline: _, ...hook }) => hook),
  };
}

/** Jobs and Pods run, and have an outcome. A hook of any other kind only has to exist. */
export function isRunnable(type: Pick<ObjectRef, 'apiVersion' | 'kind'>): boolean {
  return ['batch/Job', '/Pod'].includes(typeOf(type));
}
