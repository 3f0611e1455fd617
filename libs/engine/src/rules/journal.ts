import { distinctObjects, type History, type Revision } from '@belay/helm';
import type { ObjectRef } from '@belay/k8s';
import type { EngineFailure } from '../failure';
import { typeOf } from './object';

export type HookEvent = `${'pre' | 'post'}-${'install' | 'upgrade' | 'rollback' | 'delete'}` | 'test';

/** How far the operation on one revision has come. Each entry is stored before the step that it makes safe to repeat. */
export interface Journal {
  operation: 'install' | 'upgrade' | 'rollback' | 'test' | 'delete';
  revision: number;
  /** Of the revision's Secret, once that exists. Numbers start again at 1 after an uninstall. */
  uid?: string;
  /** What the revision's description was while it was pending, for when a failure has overwritten that. */
  description?: string;
  /** The step that comes next. In an uninstall, `apply` deletes the objects and runs the post-delete hooks. */
  step: 'pre hooks' | 'apply' | 'wait' | 'post hooks' | 'done';
  /** When the wait for the objects times out. */
  deadline?: number;
  hooks: HookRun[];
  /** Hook Jobs and Pods that an earlier operation may have left unfinished. */
  earlierHooks?: ObjectRef[];
  /** Which hooks are left out: all, or the pre-install hooks that are not pre-upgrade hooks too. */
  skips?: 'all hooks' | 'install-only hooks';
  /** The ids of the revision's Jobs with a TTL that have completed, and may have been removed since. */
  completedJobs?: string[];
  /** The ids of the objects that the plan takes over from a release that no longer lists them. */
  takenOver?: string[];
  /** The names of the CRDs in the chart's `crds/`, for the inventory once the revision is deployed. */
  crdNames?: string[];
  /** The first of the objects that the revision prunes. Until that is done, they are those of its plan. */
  pruned?: ObjectRef[];
  /** The objects of hooks that an uninstall leaves. */
  hooksLeft?: ObjectRef[];
  /** Why the attempt failed. In an uninstall, it is the hook that failed and did not stop it. */
  failure?: EngineFailure;
  /** The revision has failed before, so a Job of it that failed is made again. */
  isRetry?: boolean;
}

export interface HookRun {
  event: HookEvent;
  /** Its position among the hooks of the event. */
  index: number;
  object: ObjectRef;
  /** A hook is `Running` from before its object is made. It stays so if that is refused, and after its timeout. */
  phase: 'Running' | 'Succeeded' | 'Failed';
  startedAt: number;
  completedAt?: number;
  deadline?: number;
  /** Of the object that gave the outcome. A delete policy deletes no other. */
  uid?: string;
  /** Why it failed, which the object can no longer tell once its policy has deleted it. */
  message?: string;
}

/** Keeps the journal small. The objects are only named in events. */
export const MAX_LISTED = 100;

/** A new journal must not forget the hooks that the last one left running. */
export function newJournal(operation: Journal['operation'], revision: number, before: Journal | undefined): Journal {
  const earlierHooks = distinctObjects([...(before?.earlierHooks ?? []), ...unfinishedHooks(before?.hooks ?? [])]);
  return { operation, revision, step: 'pre hooks', hooks: [], ...(earlierHooks.length > 0 && { earlierHooks }) };
}

export function unfinishedHooks(hooks: readonly HookRun[]): ObjectRef[] {
  return hooks.filter(({ phase, object }) => phase === 'Running' && isRunnable(object)).map(({ object }) => object);
}

/** A journal with no UID yet records no step, so it is right for whichever revision has its number. */
export function isJournalOf(journal: Journal | undefined, revision: Revision | undefined): journal is Journal {
  if (!journal || !revision) return false;
  return journal.revision === revision.number && (journal.uid ?? revision.uid) === revision.uid;
}

/** Whether the journal is that of the install, upgrade or rollback that made the newest revision. */
export function isRolloutOf(journal: Journal | undefined, history: History): journal is Journal {
  return isJournalOf(journal, history.at(-1)) && journal.operation !== 'test' && journal.operation !== 'delete';
}

/** Another attempt keeps what succeeded and what still runs, with new deadlines. It applies the objects again. */
export function forRetry(journal: Journal): Journal {
  return {
    ...journal,
    isRetry: true,
    step: journal.step === 'wait' ? 'apply' : journal.step,
    deadline: undefined,
    failure: undefined,
    hooks: journal.hooks.filter(({ phase }) => phase !== 'Failed').map((hook) => ({ ...hook, deadline: undefined })),
  };
}

/** Jobs and Pods run, and have an outcome. A hook of any other kind only has to exist. */
export function isRunnable(type: Pick<ObjectRef, 'apiVersion' | 'kind'>): boolean {
  return ['batch/Job', '/Pod'].includes(typeOf(type));
}
