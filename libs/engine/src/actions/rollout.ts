import type { Inventory, Journal } from '@belay/api';
import { objectId } from '@belay/helm';
import type { ObjectRef } from '@belay/k8s';
import { describeRelease, notIn, toRef } from '@belay/releases';
import { saveJournal, type EngineResult, type Run } from '../context';
import { fail, failureOf, refuseExisting } from '../failure';
import { healthIn } from '../health-rules';
import { withCrds } from '../inventory';
import { inParallel, readOrFail } from '../objects/api';
import { findAutoscalers } from '../objects/autoscalers';
import { explainUnready } from '../objects/explain';
import { listedByOthers } from '../objects/listed';
import { HeldObjects } from '../objects/live';
import { withContents, type RevisionContents } from '../objects/manifest';
import { outlineOf, type Outline } from '../objects/revision';
import { waitFor, waitUntilGone } from '../objects/wait';
import { outcomeOfHook } from '../rules/health';
import { hooksFor } from '../rules/hooks';
import { isRunnable, MAX_LISTED } from '../rules/journal';
import { withoutTtl } from '../rules/normalize';
import { at, isOfAnotherRelease, typeOf, type ChartObject, type LiveObject } from '../rules/object';
import { addLabels, fence, PRE_INSTALL_LABEL, setStatus, supersede, trimHistory } from '../store';
import { applyObjects, failAsTerminating, recreatable, StillTerminating, type ApplyOptions } from './apply';
import { checkObjects, isUpToDate, type UpToDate } from './check';
import { cleanUp, prune, type PruneResult } from './prune';
import { finishEarlierHooks, runHooks } from './run-hooks';

/** What an install, an upgrade or a rollback has deployed. */
export interface Rollout extends PruneResult {
  revision: number;
}

/** What the plan has found out already. */
export interface Parsed {
  outline?: Outline;
  upToDate?: UpToDate;
  /** These two are there only for a small revision, and only until it is applied. */
  contents?: RevisionContents;
  toWrite?: ApplyOptions['readEarlier'];
}

/** Takes a pending revision from where its journal stands to `deployed` or `failed`. */
export async function rollOut(run: Run, parsed: Parsed = {}): Promise<EngineResult<Rollout>> {
  const { number: revision } = run.revision;
  let { outline } = parsed;
  let deleted: ObjectRef[] | undefined;
  const failed = await failureOf(async () => {
    outline ??= await whileStored(run, (contents) => outlineOf(contents, run.options));
    if (!run.journal.failure) deleted = await runSteps(run, outline, parsed);
  });
  // An outcome that is in the journal stands, since the writes that follow from it may have begun.
  if (failed && !run.journal.failure && run.journal.step !== 'done') await saveJournal(run, { failure: failed });
  const { failure } = run.journal;
  if (failure) {
    if (run.journal.step === 'wait') await failureOf(() => giveTtls(run, outline?.jobs ?? [], 'ended'));
    if (run.journal.step !== 'pre hooks') await failureOf(() => cleanUp(run, outline?.objects ?? []));
    const description = `Release "${run.release.name}" failed: ${failure.message}`;
    await setStatus(run, outline?.hooks, { status: 'failed', description });
    return { ok: false, revision, ...failure };
  }

  // In this order no crash leaves two deployed revisions.
  for (const earlier of revision > 1 ? (await fence(run)).slice(0, -1) : []) {
    if (earlier.status === 'deployed') await supersede(run, earlier);
    if (earlier.status === 'uninstalled') await supersede(run, earlier, 'superseded by new release');
  }
  const { operation, description } = run.journal;
  await setStatus(run, outline?.hooks, { status: 'deployed', description: COMPLETE[operation] ?? description });
  return { ok: true, ...rolloutOf(run.journal, run.state.inventory), ...(deleted && { deleted }) };
}

async function whileStored<T extends object>(run: Run, work: (contents: RevisionContents) => Promise<T>): Promise<T> {
  const result = await withContents(run, work);
  if (!result)
    throw new Error(`revision ${run.revision.number} of ${describeRelease(run.release)} can no longer be read`);
  return result;
}

/** A rollback keeps the description that names its target. */
const COMPLETE: Partial<Record<Journal['operation'], string>> = {
  install: 'Install complete',
  upgrade: 'Upgrade complete',
};

export function rolloutOf({ revision, pruned = [] }: Journal, inventory: Inventory | undefined): Rollout {
  return { revision, deleted: pruned, kept: inventory?.objects.filter(({ dropped }) => dropped).map(toRef) ?? [] };
}

/** Helm's sequence. Each step can be repeated, and the journal says which comes next. Returns what it has pruned. */
async function runSteps(run: Run, outline: Outline, parsed: Parsed): Promise<ObjectRef[] | undefined> {
  const { clock, options } = run;
  const operation = run.journal.operation as 'install' | 'upgrade' | 'rollback';
  const hooks = options.skipHooks ? [] : outline.hooks;
  let deleted: ObjectRef[] | undefined;

  if (run.journal.step === 'pre hooks') {
    await trimHistory(run);
    const preHooks = hooksFor(hooks, `pre-${operation}`, {});
    if (run.journal.earlierHooks || preHooks.length > 0) parsed.toWrite = undefined;
    if (run.journal.earlierHooks || preHooks.some(({ ref }) => isRunnable(ref))) parsed.contents = undefined;
    await finishEarlierHooks(run);
    await runHooks(run, hooks, `pre-${operation}`);
    if (run.journal.hooks.length > 0) {
      if (operation === 'install' && !options.skipHooks) await addLabels(run, { [PRE_INSTALL_LABEL]: 'succeeded' });
      await saveJournal(run, { step: 'apply' });
    } else {
      // With no hook there is nothing that must not be repeated, so this needs no write of its own.
      run.journal = { ...run.journal, step: 'apply' };
    }
  }
  if (run.journal.step === 'apply') {
    const { inventory, ...result } = await applyAndPrune(run, parsed);
    deleted = await withPrunedEarlier(run, result.deleted, inventory);
    const pruned = deleted.length > 0 ? deleted.slice(0, MAX_LISTED) : undefined;
    // With nothing left to do, one write of the record stands for every step.
    if (!options.wait && outline.jobs.length === 0 && hooksFor(hooks, `post-${operation}`, {}).length === 0)
      await saveAsDone(run, inventory, { pruned });
    else await saveJournal(run, { step: 'wait', deadline: clock.now() + options.timeout, pruned }, inventory);
  }
  if (run.journal.step === 'wait') {
    await waitUntilReady(run, outline.objects);
    const next = { step: 'post hooks', deadline: undefined } as const;
    // A hook's first entry saves the step too. A Job that is given its TTL may go, and must not be waited for again.
    if (outline.jobs.length > 0) await saveJournal(run, next);
    else run.journal = { ...run.journal, ...next };
  }
  if (run.journal.step === 'post hooks') {
    await giveTtls(run, outline.jobs, 'all');
    await runHooks(run, hooks, `post-${operation}`);
    await saveAsDone(run, run.state.inventory);
  }
  return deleted;
}

function saveAsDone(run: Run, inventory: Inventory | undefined, change?: Partial<Journal>): Promise<void> {
  const deployed = inventory && withCrds({ ...inventory, everDeployed: true }, run.journal.crdNames);
  return saveJournal(run, { ...change, step: 'done' }, deployed);
}

function applyAndPrune(run: Run, parsed: Parsed): ReturnType<typeof prune> {
  const { contents, upToDate, toWrite } = parsed;
  parsed.contents = parsed.upToDate = parsed.toWrite = undefined;
  if (!contents) return applyAndPruneStored(run, upToDate);
  return applyManifest(run, contents, { upToDate, toWrite }).then(() => prune(run, contents));
}

/** A finalizer can hold an object for hours. That wait must not keep other revisions from the memory of this one. */
async function applyAndPruneStored(run: Run, upToDate: UpToDate | undefined): ReturnType<typeof prune> {
  const deadlines = new Map<string, number>();
  for (;;) {
    try {
      return await whileStored(run, async (contents) => {
        await applyManifest(run, contents, { upToDate, isImpatient: true });
        return prune(run, contents);
      });
    } catch (error) {
      if (!(error instanceof StillTerminating)) throw error;
      const { ref, uid } = error;
      const now = run.clock.now();
      const deadline = deadlines.get(objectId(ref)) ?? now + run.options.timeout;
      deadlines.set(objectId(ref), deadline);
      if (now >= deadline || !(await waitUntilGone(run, ref, uid, deadline))) failAsTerminating(ref);
    }
  }
}

/** What the plan was to prune, and is gone now, was deleted before a crash or by an earlier attempt. */
async function withPrunedEarlier(
  run: Run,
  deleted: readonly ObjectRef[],
  { objects }: Inventory,
): Promise<ObjectRef[]> {
  const others = notIn([...deleted, ...objects], run.journal.pruned ?? []);
  const gone = await inParallel(others, async (ref) => {
    const live = await readOrFail(run, ref);
    return !live || live.metadata.deletionTimestamp ? [ref] : [];
  });
  return [...gone.flat(), ...deleted];
}

async function applyManifest(
  run: Run,
  contents: RevisionContents,
  { upToDate, toWrite: readEarlier, isImpatient }: Parsed & Pick<ApplyOptions, 'isImpatient'>,
): Promise<void> {
  const { release, journal, options } = run;
  const { objects } = contents;
  const held = new HeldObjects();
  const readAll = (): Promise<{ ref: ObjectRef; live: LiveObject | undefined }[]> =>
    inParallel(objects, async ({ ref }) => ({
      ref,
      live: held.hold(await readOrFail(run, ref)),
    }));
  // The first check could not judge what a hook Job might change. A refusal must still leave every object as it is.
  if (journal.hooks.some(({ object }) => isRunnable(object))) {
    readEarlier = new Map((await readAll()).map(({ ref, live }) => [objectId(ref), live]));
    ({ upToDate } = await checkObjects(run, contents, readEarlier, { ...options, hookJobs: false, upToDate }));
  }
  const takenOver = new Set(journal.takenOver);
  // An object may have appeared after the plan was made, and have failed the last attempt.
  if (journal.isRetry && options.takeOver) {
    const existing = (await readAll()).flatMap(({ ref, live }) => (live ? { ref, live } : []));
    const listed = await listedByOthers(run, existing);
    for (const { ref } of existing) if (!listed.has(objectId(ref))) takenOver.add(objectId(ref));
  }

  const completed = new Set(journal.completedJobs);
  const review: ApplyOptions['review'] = (object, live) => {
    const { ref } = object;
    if (live && isOfAnotherRelease(live, release) && !takenOver.has(objectId(ref))) {
      // A rollback must not be blocked by an object that has moved on, nor take it back.
      return journal.operation === 'rollback' ? 'skip' : refuseExisting(ref, live);
    }
    if (typeOf(ref) !== 'batch/Job') return object;
    if (completed.has(objectId(ref))) return 'skip';
    if (live && journal.isRetry && outcomeOfHook(ref, live).state === 'failed') return 'replace';
    return at(live, 'spec.ttlSecondsAfterFinished') === undefined ? withoutTtl(object) : object;
  };
  const autoscaled = await findAutoscalers(run, objects);
  await applyObjects(run, objects, {
    fence: () => fence(run),
    timeout: options.timeout,
    isImpatient,
    autoscaled,
    readEarlier,
    // No dry run knows that a retry makes a failed Job again, or that a workload loses its autoscaler.
    isUpToDate: ({ ref }, live) =>
      isUpToDate(upToDate, ref, live) &&
      !(journal.isRetry && typeOf(ref) === 'batch/Job') &&
      autoscaled.get(objectId(ref)) !== 'removed',
    review,
    mayRecreate: recreatable(run, options),
  });
}

async function waitUntilReady(run: Run, objects: Outline['objects']): Promise<void> {
  const { journal, options } = run;
  const healthOf = healthIn(run, options.health);
  const completedBefore = new Set(journal.completedJobs);
  const awaited = options.wait ? objects.filter(({ ref }) => !completedBefore.has(objectId(ref))) : [];
  const unready = await waitFor(
    run,
    awaited.filter(({ isIgnored }) => !isIgnored),
    journal.deadline ?? 0,
    ({ ref, hasTtl }, live) =>
      // A Job that had its TTL from an earlier revision may be gone already.
      !live && hasTtl ? { state: 'ready' } : healthOf(ref, live),
  );
  const first = unready.find(({ health }) => health.state === 'failed') ?? unready[0];
  if (!first) return;

  const why = await explainUnready(run, unready);
  const unreadyRefs = new Set(unready.map(({ ref }) => ref));
  const completed = awaited.filter(({ ref, hasTtl }) => hasTtl && !unreadyRefs.has(ref));
  if (completed.length > 0) {
    await saveJournal(run, {
      completedJobs: [...(journal.completedJobs ?? []), ...completed.map(({ ref }) => objectId(ref))],
    });
  }
  fail(
    'WorkloadFailed',
    first.ref,
    first.health.state === 'failed' ? `${why} failed.` : `Timed out waiting for ${why}.`,
  );
}

/** The journal now has the outcome of these Jobs, so they may go. A retry makes a failed one again in any case. */
async function giveTtls(run: Run, jobs: readonly ChartObject[], which: 'all' | 'ended'): Promise<void> {
  const review: ApplyOptions['review'] = (job, live) => {
    if (!live || live.metadata.deletionTimestamp || isOfAnotherRelease(live, run.release)) return 'skip';
    const isCompleted = run.journal.completedJobs?.includes(objectId(job.ref));
    return which === 'all' || isCompleted || outcomeOfHook(job.ref, live).state === 'failed' ? job : 'skip';
  };
  await applyObjects(run, jobs, { fence: () => fence(run), timeout: run.options.timeout, review });
}
