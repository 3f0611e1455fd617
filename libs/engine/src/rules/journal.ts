import type { HookRun, Journal } from '@belay/api';
import { distinctObjects, type History, type Revision } from '@belay/helm';
import type { ObjectRef } from '@belay/k8s';
import { typeOf } from './object';

export type HookEvent = `${'pre' | 'post'}-${'install' | 'upgrade' | 'rollback' | 'delete'}` | 'test';

/** Keeps the journal small. The objects are only named in events. */
export const MAX_LISTED = 100;

/** A new journal must not forget the hooks that the last one left running. Only an uninstall cares about a test's. */
export function newJournal(operation: Journal['operation'], revision: number, before: Journal | undefined): Journal {
  const hooks = before?.hooks.filter(({ event }) => event !== 'test' || operation === 'delete') ?? [];
  const earlierHooks = distinctObjects([...(before?.earlierHooks ?? []), ...unfinishedHooks(hooks)]);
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
  const wasCleanedUp = journal.step === 'post hooks' && journal.created !== undefined;
  return {
    ...journal,
    isRetry: true,
    isCounted: undefined,
    step: journal.step === 'wait' || wasCleanedUp ? 'apply' : journal.step,
    deadline: undefined,
    failure: undefined,
    hooks: journal.hooks.filter(({ phase }) => phase !== 'Failed').map((hook) => ({ ...hook, deadline: undefined })),
  };
}

/** Jobs and Pods run, and have an outcome. A hook of any other kind only has to exist. */
export function isRunnable(type: Pick<ObjectRef, 'apiVersion' | 'kind'>): boolean {
  return ['batch/Job', '/Pod'].includes(typeOf(type));
}
