import { labelRevision, objectId, type StoredRelease } from '@belay/helm';
import { saveJournal, saveState, type EngineResult, type Run } from '../context';
import { fail, failureOf, refuseExisting, rethrowAsFailure } from '../failure';
import { compileHealth } from '../health-rules';
import { withCrds } from '../inventory';
import { inParallel, readObject } from '../objects/api';
import { explainUnready } from '../objects/explain';
import { contentsOf, type RevisionContents } from '../objects/manifest';
import { waitFor } from '../objects/wait';
import { autoscaledIn } from '../rules/field-owners';
import { outcomeOfHook } from '../rules/health';
import { isRunnable } from '../rules/journal';
import { ttlOf, withoutTtl } from '../rules/normalize';
import { at, isOfAnotherRelease, typeOf, type ChartObject } from '../rules/object';
import { fence, PRE_INSTALL_LABEL, rewrite, setStatus, trimHistory, withStatus } from '../store';
import { applyObjects, recreatable, type ApplyOptions } from './apply';
import { checkObjects } from './check';
import { prune, type PruneResult } from './prune';
import { finishEarlierHooks, runHooks } from './run-hooks';

/** What an install, an upgrade or a rollback has deployed. */
export interface Rollout extends PruneResult {
  revision: number;
}

/** Takes a pending revision from where its journal stands to `deployed` or `failed`. */
export async function rollOut(run: Run, stored: StoredRelease): Promise<EngineResult<Rollout>> {
  const { number: revision } = run.revision;
  const { operation } = run.journal;
  let contents: RevisionContents | undefined;
  let pruned: PruneResult = { deleted: [], kept: [] };
  const failure = await failureOf(async () => {
    contents = await contentsOf(run, stored);
    pruned = await runSteps(run, contents);
  });
  if (failure) {
    await setStatus(run, contents, {
      status: 'failed',
      description: `Release "${run.release.name}" failed: ${failure.message}`,
    });
    return { ok: false, revision, ...failure };
  }

  // In this order no crash leaves two deployed revisions.
  for (const earlier of (await fence(run)).slice(0, -1)) {
    if (earlier.status === 'deployed') await rewrite(run, earlier, withStatus('superseded'));
    if (earlier.status === 'uninstalled')
      await rewrite(run, earlier, withStatus('superseded', 'superseded by new release'));
  }
  const description =
    operation === 'rollback'
      ? stored.info.description
      : operation === 'install'
        ? 'Install complete'
        : 'Upgrade complete';
  await setStatus(run, contents, { status: 'deployed', description });
  return { ok: true, revision, ...pruned };
}

/** Helm's sequence. Each step can be repeated, and the journal says which comes next. */
async function runSteps(run: Run, contents: RevisionContents): Promise<PruneResult> {
  const { clock, options } = run;
  const operation = run.journal.operation as 'install' | 'upgrade' | 'rollback';
  let pruned: PruneResult = { deleted: [], kept: [] };

  if (run.journal.step === 'pre hooks') {
    await trimHistory(run);
    await finishEarlierHooks(run);
    await runHooks(run, contents.hooks, `pre-${operation}`);
    if (operation === 'install' && run.journal.hooks.length > 0) {
      await fence(run);
      await labelRevision(run.client, run.revision, { [PRE_INSTALL_LABEL]: 'succeeded' }, { signal: run.signal });
    }
    // With no hook there is nothing that must not be repeated, so the write is saved.
    if (run.journal.hooks.length > 0) await saveJournal(run, { step: 'apply' });
    else run.journal = { ...run.journal, step: 'apply' };
  }
  if (run.journal.step === 'apply') {
    await applyManifest(run, contents);
    pruned = await prune(run, contents);
    await saveJournal(run, { step: 'wait', deadline: clock.now() + options.timeout });
  }
  if (run.journal.step === 'wait') await waitUntilReady(run, contents.objects);
  if (run.journal.step === 'post hooks') {
    await giveTtls(run, contents.objects);
    await runHooks(run, contents.hooks, `post-${operation}`);
    const { inventory } = run.state;
    await saveState(run, {
      journal: { ...run.journal, step: 'done' },
      inventory: inventory && withCrds({ ...inventory, everDeployed: true }, run.journal.crdNames),
    });
  }
  return pruned;
}

async function applyManifest(run: Run, contents: RevisionContents): Promise<void> {
  const { release, journal, options } = run;
  const { objects } = contents;
  // The first check could not judge what a hook Job might change. A refusal must still leave every object as it is.
  if (journal.hooks.some(({ object }) => isRunnable(object))) {
    const live = await inParallel(
      objects,
      async ({ ref }) =>
        [
          objectId(ref),
          await readObject(run, ref).catch((error: unknown) => rethrowAsFailure(error, release, ref)),
        ] as const,
    );
    await checkObjects(run, contents, new Map(live), { ...options, hookJobs: false });
  }

  const review: ApplyOptions['review'] = (object, live) => {
    const { ref } = object;
    if (live && isOfAnotherRelease(live, release) && !journal.takenOver?.includes(objectId(ref))) {
      // A rollback must not be blocked by an object that has moved on, nor take it back.
      return journal.operation === 'rollback' ? 'skip' : refuseExisting(ref, live);
    }
    if (typeOf(ref) !== 'batch/Job') return object;
    if (journal.completedJobs?.includes(objectId(ref))) return 'skip';
    if (live && journal.isRetry && outcomeOfHook(ref, live).state === 'failed') return 'replace';
    return at(live, 'spec.ttlSecondsAfterFinished') === undefined ? withoutTtl(object) : object;
  };
  const autoscaled = autoscaledIn(objects);
  await applyObjects(run, objects, {
    fence: () => fence(run),
    timeout: options.timeout,
    autoscaled,
    review,
    mayRecreate: recreatable(run, options),
  });
}

async function waitUntilReady(run: Run, objects: readonly ChartObject[]): Promise<void> {
  const { clock, journal, options } = run;
  const healthOfObject = compileHealth(options.health);
  const isCompleted = ({ ref }: ChartObject): boolean => journal.completedJobs?.includes(objectId(ref)) ?? false;
  const awaited = options.wait ? objects.filter((object) => !isCompleted(object)) : [];
  const unready = await waitFor(run, awaited, journal.deadline ?? 0, (object, live) => {
    // A Job that had its TTL from an earlier revision may be gone already.
    if (!live && ttlOf(object) !== undefined) return { state: 'ready' };
    return healthOfObject(object, live, clock.now());
  });
  const first = unready.find(({ health }) => health.state === 'failed') ?? unready[0];
  if (!first) return saveJournal(run, { step: 'post hooks' });

  const why = await explainUnready(run, unready);
  const completed = awaited.filter(
    (object) => ttlOf(object) !== undefined && !unready.some(({ ref }) => ref === object.ref),
  );
  if (completed.length > 0) {
    await saveJournal(run, {
      completedJobs: [...(journal.completedJobs ?? []), ...completed.map(({ ref }) => objectId(ref))],
    });
    await giveTtls(run, completed);
  }
  fail(
    'WorkloadFailed',
    first.ref,
    first.health.state === 'failed' ? `${why} failed.` : `Timed out waiting for ${why}.`,
  );
}

/** The journal now says that these Jobs need not run again, so they may go. */
async function giveTtls(run: Run, objects: readonly ChartObject[]): Promise<void> {
  const jobs = objects.filter((object) => ttlOf(object) !== undefined);
  const review: ApplyOptions['review'] = (job, live) =>
    live && !live.metadata.deletionTimestamp && !isOfAnotherRelease(live, run.release) ? job : 'skip';
  await applyObjects(run, jobs, { fence: () => fence(run), timeout: run.options.timeout, review });
}
