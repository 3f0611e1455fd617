import { randomUUID } from 'node:crypto';
import { describeObject } from '@belay/helm';
import type { ObjectRef } from '@belay/k8s';
import { saveJournal, type Run } from '../context';
import { fail, rethrowAsFailure } from '../failure';
import { deleteObject, readObject } from '../objects/api';
import { cannotStart, explainUnready } from '../objects/explain';
import { waitFor, waitUntilGone } from '../objects/wait';
import { outcomeOfHook, type Health } from '../rules/health';
import { hooksFor, isDeletedBy, type HookStep } from '../rules/hooks';
import { isRunnable, type HookEvent, type HookRun } from '../rules/journal';
import { ttlOf, withoutTtl } from '../rules/normalize';
import type { ChartObject, LiveObject } from '../rules/object';
import { fence } from '../store';
import { applyObjects, type ApplyOptions } from './apply';

/** Runs the hooks of an event, one at a time. It can be repeated: a Job or a Pod that has succeeded never runs again. */
export async function runHooks(run: Run, all: readonly HookStep[], event: HookEvent): Promise<void> {
  const hooks = hooksFor(all, event, run.journal);
  const entryOf = (index: number): HookRun | undefined =>
    run.journal.hooks.find((each) => each.event === event && each.index === index);
  const cleanUp = async (index: number): Promise<void> => {
    const [hook, entry] = [hooks[index], entryOf(index)];
    if (hook && entry) await applyDeletePolicy(run, hook, entry);
  };

  // Hooks that only have to exist are made again for the Jobs that still need them, and for those alone.
  const hasSucceeded = hooks.every((_, index) => entryOf(index)?.phase === 'Succeeded');
  for (const [index, hook] of hasSucceeded ? [] : hooks.entries()) {
    const { phase, object } = await runHook(run, hook, { event, index }, entryOf(index));
    if (phase === 'Succeeded') continue;
    const [live] = await waitFor(run, [{ ref: object }], 0, judgeHook);
    const why = live ? await explainUnready(run, [live]) : describeObject(object);
    // A hook that still runs may need those before it.
    if (phase === 'Running')
      fail('HookFailed', object, `The ${event} hook ${why} did not end in time. It was left running.`);
    for (const earlier of [index, ...hooks.slice(0, index).keys()]) await cleanUp(earlier);
    fail('HookFailed', object, `The ${event} hook ${why} failed.`);
  }
  for (const index of [...hooks.keys()].reverse()) await cleanUp(index);
}

async function runHook(
  run: Run,
  hook: HookStep,
  place: Pick<HookRun, 'event' | 'index'>,
  before: HookRun | undefined,
): Promise<HookRun> {
  const { clock, options } = run;
  if (before && before.phase !== 'Running' && isRunnable(hook.ref)) return before;
  const record = async (entry: HookRun): Promise<HookRun> => {
    const others = run.journal.hooks.filter(({ event, index }) => event !== place.event || index !== place.index);
    await saveJournal(run, { hooks: [...others, entry] });
    return entry;
  };

  // Once the journal names the object, whatever has that name is this run's. So an older one must be gone first.
  const ref = before?.object ?? { ...hook.ref, name: hook.ref.name || generateName(hook) };
  if (!before && isDeletedBy(hook, 'before-hook-creation')) await removeEarlier(run, ref);
  let entry = before ?? { ...place, object: ref, phase: 'Running', startedAt: clock.now() };
  const deadline = entry.deadline ?? clock.now() + options.timeout;
  if (entry.deadline === undefined && entry.phase === 'Running') entry = await record({ ...entry, deadline });

  const object = named(withoutTtl(hook), ref);
  const review: ApplyOptions['review'] = (_, live) => (live && isRunnable(ref) ? 'skip' : object);
  const applied = await applyObjects(run, [object], { fence: () => fence(run), timeout: options.timeout, review });
  let uid = applied.get(object)?.metadata.uid;
  if (entry.phase === 'Succeeded') return uid === entry.uid ? entry : record({ ...entry, uid });

  const [unready] = !isRunnable(ref)
    ? []
    : await waitFor(run, [{ ref }], deadline, (each, live) => {
        uid = live?.metadata.uid;
        return judgeHook(each, live);
      });
  if (unready?.health.state === 'waiting') return entry;
  return record({ ...entry, phase: unready ? 'Failed' : 'Succeeded', completedAt: clock.now(), uid });
}

function judgeHook({ ref }: { ref: ObjectRef }, live: LiveObject | undefined): Health {
  return live ? outcomeOfHook(ref, live) : { state: 'failed', why: 'it no longer exists' };
}

/** Deletes the object that gave the outcome, if its policy says so. Otherwise a Job now gets its TTL. */
async function applyDeletePolicy(run: Run, hook: HookStep, { object: ref, phase, uid }: HookRun): Promise<void> {
  if (isDeletedBy(hook, phase === 'Succeeded' ? 'hook-succeeded' : 'hook-failed')) {
    await removeObject(run, ref, (live) => live.metadata.uid === uid);
  } else if (ttlOf(hook) !== undefined) {
    const review: ApplyOptions['review'] = (object, live) =>
      live && live.metadata.uid === uid && !live.metadata.deletionTimestamp ? object : 'skip';
    await applyObjects(run, [named(hook, ref)], { fence: () => fence(run), timeout: run.options.timeout, review });
  }
}

/** Waits for the hooks that an earlier operation left running, or stops them. Two migrations must never run at once. */
export async function finishEarlierHooks(run: Run): Promise<void> {
  if (!run.journal.earlierHooks) return;
  for (const ref of run.journal.earlierHooks) await finishEarlier(run, ref);
  await saveJournal(run, { earlierHooks: undefined });
}

async function removeEarlier(run: Run, ref: ObjectRef): Promise<void> {
  if (isRunnable(ref)) await finishEarlier(run, ref);
  await removeObject(run, ref, () => true);
}

async function finishEarlier(run: Run, ref: ObjectRef): Promise<void> {
  const { stopHooks, timeout } = run.options;
  const judge = (_: unknown, live: LiveObject | undefined): Health =>
    live && outcomeOfHook(ref, live).state === 'waiting'
      ? { state: 'waiting', why: 'a hook of an earlier attempt has not ended' }
      : { state: 'ready' };
  const [running] = await waitFor(run, [{ ref }], 0, judge);
  if (!running?.live) return;
  if (stopHooks === 'all' || (stopHooks === 'those that cannot start' && (await cannotStart(run, ref, running.live)))) {
    // Its Pods must be gone too before the next hook starts.
    return removeObject(run, ref, () => true, 'Foreground');
  }
  if ((await waitFor(run, [{ ref }], run.clock.now() + timeout, judge)).length === 0) return;
  fail(
    'HookRunning',
    ref,
    `The hook ${describeObject(ref)} of an earlier attempt is still running. Wait for it, or stop it with belay retry.`,
  );
}

/** Deletes the object if `isMeant` says so of it, and waits until it is gone. */
async function removeObject(
  run: Run,
  ref: ObjectRef,
  isMeant: (live: LiveObject) => boolean,
  propagation?: 'Foreground',
): Promise<void> {
  const refused = (error: unknown): never => rethrowAsFailure(error, run.release, ref);
  for (;;) {
    const live = await readObject(run, ref).catch(refused);
    if (!live || !isMeant(live)) return;
    await fence(run);
    if (!live.metadata.deletionTimestamp && !(await deleteObject(run, ref, live, propagation).catch(refused))) continue;
    if (await waitUntilGone(run, ref, live.metadata.uid, run.clock.now() + run.options.timeout)) return;
    fail(
      'HookFailed',
      ref,
      `The hook ${describeObject(ref)} was deleted, and did not go in time. See to the controller behind its finalizer.`,
    );
  }
}

function named({ body }: ChartObject, ref: ObjectRef): ChartObject {
  return { ref, body: { ...body, metadata: { ...body.metadata, name: ref.name } } };
}

/** As the API server would: at most 58 characters of the prefix, and five random ones. */
function generateName({ body }: HookStep): string {
  return String(body.metadata.generateName).slice(0, 58) + randomUUID().slice(0, 5);
}
