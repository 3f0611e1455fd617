import type { HookRun } from '@belay/api';
import { describeObject } from '@belay/helm';
import type { ObjectRef } from '@belay/k8s';
import { saveJournal, type EngineOperation, type Run } from '../context';
import { fail, failureOf, rethrowAsFailure, StepFailed } from '../failure';
import { deleteObject, readOrFail } from '../objects/api';
import { hookOwnsClaims } from '../objects/data';
import { explainUnready, hookCannotStart } from '../objects/explain';
import { waitFor, waitUntilGone } from '../objects/wait';
import { outcomeOfHook, type Health } from '../rules/health';
import { hooksFor, isDeletedBy, nameOf, type HookStep } from '../rules/hooks';
import { isRunnable, type HookEvent } from '../rules/journal';
import { checkHookList } from '../rules/limits';
import { ttlOf, withoutTtl } from '../rules/normalize';
import type { ChartObject, LiveObject } from '../rules/object';
import { fence } from '../store';
import { applyObjects, type ApplyOptions } from './apply';

/** A Job does not change when its Pod turns out to be unable to start, so the Pods are read this often. */
const CHECK_PODS_EVERY = 5000;

/** Runs the hooks of an event, one at a time. It can be repeated: a Job or a Pod that has succeeded never runs again. */
export async function runHooks(run: Run, all: readonly HookStep[], event: HookEvent): Promise<void> {
  const hooks = hooksFor(all, event, run.journal);
  // No plan has checked the hooks of a test or of an uninstall.
  if (event === 'test' || event.endsWith('-delete'))
    checkHookList([
      ...run.journal.hooks.filter((each) => each.event !== event).map(({ object }) => ({ ref: object })),
      ...hooks,
    ]);
  const entryOf = (index: number): HookRun | undefined =>
    run.journal.hooks.find((each) => each.event === event && each.index === index);
  const cleanUp = async (indexes: number[]): Promise<void> => {
    for (const index of indexes) {
      const [hook, entry] = [hooks[index], entryOf(index)];
      if (hook && entry) await applyDeletePolicy(run, hook, entry);
    }
  };

  // Once the event has its outcome, nothing that a delete policy has removed is made again.
  const phases = hooks.map((_, index) => entryOf(index)?.phase);
  const hasOutcome = phases.includes('Failed') || phases.every((phase) => phase === 'Succeeded');
  for (const [index, hook] of hooks.entries()) {
    const before = entryOf(index);
    const { phase, object, message } =
      before && hasOutcome ? before : await runHook(run, hook, { event, index }, before, index === hooks.length - 1);
    if (phase === 'Succeeded') continue;
    // The hook's failure matters more than one to clean up after it.
    await failureOf(() => cleanUp([index, ...hooks.slice(0, index).keys()]));
    fail('HookFailed', object, `The ${event} hook ${message} failed.`);
  }
  await cleanUp([...hooks.keys()].reverse());
}

/** Returns its outcome, which is in the run's journal by then. A hook that outlasts its timeout has none, and fails. */
async function runHook(
  run: Run,
  hook: HookStep,
  place: Pick<HookRun, 'event' | 'index'>,
  before: HookRun | undefined,
  isLast: boolean,
): Promise<HookRun> {
  const { clock, options } = run;
  if (before?.phase === 'Succeeded' && isRunnable(hook.ref)) return before;
  const record = async (entry: HookRun): Promise<HookRun> => {
    const others = run.journal.hooks.filter(({ event, index }) => event !== place.event || index !== place.index);
    const hooks = [...others, entry];
    // Only a Job or a Pod must not be made twice. That another hook exists is saved with the start of the next.
    const canWait = !isLast && !isRunnable(hook.ref) && entry.phase === 'Succeeded';
    if (canWait) run.journal = { ...run.journal, hooks };
    else await saveJournal(run, { hooks });
    return entry;
  };

  // Once the journal names the object, whatever has that name is this run's. So an older one must be gone first.
  const ref = { ...hook.ref, name: nameOf(hook, [run.revision.uid, place.event, place.index].join()) };
  if (!before && isDeletedBy(hook, 'before-hook-creation')) await removeEarlier(run, ref);
  const found = before && (await readOrFail(run, ref));

  if (before?.phase === 'Succeeded') {
    // A later Job still needs this hook. If it is there, a Job may have written to it, so it is left as it is.
    const uid =
      found && !found.metadata.deletionTimestamp ? found.metadata.uid : await createHook(run, hook, ref, place.event);
    return uid === before.uid ? before : record({ ...before, uid });
  }

  // The timeout counts from the creation of the object, however long an outage has held that up.
  const deadline = (found && before?.deadline) ?? clock.now() + options.timeout;
  const running: HookRun = { startedAt: clock.now(), ...before, ...place, object: ref, phase: 'Running', deadline };
  if (deadline !== before?.deadline) await record(running);
  let uid = found && isRunnable(ref) ? found.metadata.uid : await createHook(run, hook, ref, place.event);

  const unready = await waitFor(run, isRunnable(ref) ? [{ ref }] : [], deadline, (_, live): Health => {
    uid = live?.metadata.uid;
    return live ? outcomeOfHook(ref, live) : { state: 'failed', why: 'it no longer exists' };
  });
  const ended = { ...running, deadline: undefined, completedAt: clock.now(), uid };
  if (!unready[0]) return record({ ...ended, phase: 'Succeeded' });
  const message = await explainUnready(run, unready);
  if (unready[0].health.state === 'failed') return record({ ...ended, phase: 'Failed', message });
  return fail('HookFailed', ref, `The ${place.event} hook ${message} did not end in time. It was left running.`);
}

/** Returns the UID of its object. */
async function createHook(run: Run, hook: HookStep, ref: ObjectRef, event: string): Promise<string | undefined> {
  const object = named(withoutTtl(hook), ref);
  try {
    const applied = await applyObjects(run, [object], { fence: () => fence(run), timeout: run.options.timeout });
    return applied.get(object);
  } catch (error) {
    if (!(error instanceof StepFailed)) throw error;
    throw new StepFailed({ ...error.failure, message: `The ${event} hook ${error.message}` });
  }
}

/** Deletes the object that gave the outcome, if its policy says so. Otherwise a Job now gets its TTL. */
async function applyDeletePolicy(run: Run, hook: HookStep, { object: ref, phase, uid }: HookRun): Promise<void> {
  if (isDeletedBy(hook, phase === 'Succeeded' ? 'hook-succeeded' : 'hook-failed')) {
    if (!(await hookOwnsClaims(run, ref))) await removeObject(run, ref, uid);
  } else if (ttlOf(hook) !== undefined) {
    const review: ApplyOptions['review'] = (object, live) =>
      live && live.metadata.uid === uid && !live.metadata.deletionTimestamp ? object : 'skip';
    await applyObjects(run, [named(hook, ref)], { fence: () => fence(run), timeout: run.options.timeout, review });
  }
}

/** Waits for the hooks that an earlier operation left running, or stops them. Two migrations must never run at once. */
export async function finishEarlierHooks(run: EngineOperation): Promise<void> {
  if (!run.journal.earlierHooks?.length) return;
  for (const ref of run.journal.earlierHooks) await finishEarlier(run, ref);
  await saveJournal(run, { earlierHooks: undefined });
}

async function removeEarlier(run: Run, ref: ObjectRef): Promise<void> {
  const live = isRunnable(ref) ? await finishEarlier(run, ref) : await readOrFail(run, ref);
  if (live && !(await hookOwnsClaims(run, ref))) await removeObject(run, ref, live.metadata.uid);
}

/** Returns the Job or Pod if it is still there, which it then is with an outcome. */
async function finishEarlier(run: EngineOperation, ref: ObjectRef): Promise<LiveObject | undefined> {
  const { clock, options } = run;
  const isRunning = (live: LiveObject | undefined): boolean =>
    live !== undefined && outcomeOfHook(ref, live).state === 'waiting';
  const deadline = clock.now() + options.timeout;
  for (;;) {
    const isOver = clock.now() >= deadline;
    const live = await readOrFail(run, ref);
    if (!live || !isRunning(live)) return live;
    const { stopHooks } = options;
    if (stopHooks === 'all' || (stopHooks === 'those that cannot start' && (await hookCannotStart(run, ref, live)))) {
      // Its Pods must be gone too before the next hook starts.
      await removeObject(run, ref, live.metadata.uid, 'Foreground');
      return undefined;
    }
    if (isOver) {
      const message = `The hook ${describeObject(ref)} of an earlier attempt is still running.`;
      fail('HookRunning', ref, `${message} Wait for it, or stop it with belay retry.`);
    }
    await waitFor(run, [{ ref }], Math.min(deadline, clock.now() + CHECK_PODS_EVERY), (_, now) =>
      isRunning(now) ? { state: 'waiting', why: 'a hook of an earlier attempt has not ended' } : { state: 'ready' },
    );
  }
}

/** Deletes the object if it has this UID, and waits until it is gone. */
async function removeObject(
  run: EngineOperation,
  ref: ObjectRef,
  uid: string | undefined,
  propagation?: 'Foreground',
): Promise<void> {
  const refused = (error: unknown): never => rethrowAsFailure(error, run.release, ref);
  for (let isDeleted = false; !isDeleted;) {
    const live = await readOrFail(run, ref);
    if (!live || live.metadata.uid !== uid) return;
    await fence(run);
    isDeleted =
      Boolean(live.metadata.deletionTimestamp) ||
      (await deleteObject(run, ref, live, propagation).catch(refused)) !== 'changed';
  }
  if (await waitUntilGone(run, ref, uid as string, run.clock.now() + run.options.timeout)) return;
  const message = `The hook ${describeObject(ref)} was deleted, and did not go in time.`;
  fail('HookFailed', ref, `${message} See to the controller behind its finalizer.`);
}

function named({ body }: ChartObject, ref: ObjectRef): ChartObject {
  return { ref, body: { ...body, metadata: { ...body.metadata, name: ref.name } } };
}
