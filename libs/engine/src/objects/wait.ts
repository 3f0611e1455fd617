import { objectId } from '@belay/helm';
import { backoff, onAbort, type ObjectRef } from '@belay/k8s';
import type { LockedRelease, ReleaseContext } from '../context';
import type { Health, Unready } from '../rules/health';
import type { LiveObject } from '../rules/object';
import { inParallel, kindOf, readOrFail } from './api';
import { explainUnready } from './explain';
import { HeldObjects } from './live';

/** A watch can be forbidden or behind, and sees no Pods, so the objects are also polled, ever more slowly. */
const POLL = { base: 1000, max: 20_000 };
/** A busy object is read no more often than this. */
const THROTTLE = 100;
/** Thousands of operations may be waiting, so each holds little of its objects. */
const HELD_BYTES = 2 ** 15;

/**
 * Waits until no object is `waiting`, or until the deadline, and returns those that are not ready then. The objects
 * are read once more after the deadline, so an outage is thrown and is never taken for a timeout.
 */
export async function waitFor<T extends { ref: ObjectRef }>(
  context: ReleaseContext & Pick<LockedRelease, 'onWait'>,
  objects: readonly T[],
  deadline: number,
  judge: (object: T, live: LiveObject | undefined) => Health | Promise<Health>,
): Promise<Unready[]> {
  const { clock } = context;
  const unready = new Map<T, Unready>();
  let held = new HeldObjects(HELD_BYTES);
  const read = async (object: T): Promise<void> => {
    const { ref } = object;
    const live = await readOrFail(context, ref);
    const health = await judge(object, live);
    if (health.state === 'ready') unready.delete(object);
    else unready.set(object, { ref, live: held.hold(live), health });
  };

  const changes = new Changes(context);
  let pending = objects;
  let [polls, pollAt] = [0, -Infinity];
  try {
    for (;;) {
      const now = clock.now();
      const isPoll = now >= Math.min(pollAt, deadline);
      if (isPoll) held = new HeldObjects(HELD_BYTES);
      const due = pending.filter(({ ref }) => changes.take(ref) || isPoll);
      await inParallel(due, read);
      pending = pending.filter((object) => unready.has(object));
      const found = pending.flatMap((object) => unready.get(object) ?? []);
      const first = found.find(({ health }) => health.state === 'waiting');
      if (now >= deadline || !first) return found;

      if (isPoll) {
        pollAt = now + backoff(++polls, POLL);
        context.onWait?.({ object: first.ref, message: `Waiting for ${await explainUnready(context, found)}.` });
      }
      await changes.next(found, Math.min(pollAt, deadline));
    }
  } finally {
    changes.close();
    if (polls > 0) context.onWait?.(undefined);
  }
}

/** Waits until an object is gone, or has been replaced. Returns false at the deadline. */
export async function waitUntilGone(
  context: ReleaseContext,
  ref: ObjectRef,
  uid: string,
  deadline: number,
): Promise<boolean> {
  const judge = (_: unknown, live: LiveObject | undefined): Health =>
    live?.metadata.uid === uid ? { state: 'waiting', why: 'it is still being deleted' } : { state: 'ready' };
  return (await waitFor(context, [{ ref }], deadline, judge)).length === 0;
}

/** Remembers which objects of one wait may have changed since they were read. */
class Changes {
  /** By the id of the object, the function that stops watching it. */
  readonly #subscriptions = new Map<string, () => void>();
  readonly #changed = new Set<string>();
  #notify = (): void => {};

  constructor(private readonly context: ReleaseContext) {}

  /** Whether the object may have changed since the last call. */
  take(ref: ObjectRef): boolean {
    return this.#changed.delete(objectId(ref));
  }

  /** Resolves when one of the objects may have changed, or at that time. */
  async next(objects: readonly { ref: ObjectRef }[], until: number): Promise<void> {
    const { clock, signal } = this.context;
    for (const { ref } of objects) await this.#watch(ref);
    await clock.sleep(THROTTLE, signal);
    if (objects.some(({ ref }) => this.#changed.has(objectId(ref)))) return;
    const woken = new Promise<void>((resolve) => (this.#notify = resolve));
    const stops = [clock.timer(until - clock.now(), this.#notify), onAbort(signal, this.#notify)];
    await woken;
    for (const stop of stops) stop();
    signal.throwIfAborted();
  }

  close(): void {
    for (const unsubscribe of this.#subscriptions.values()) unsubscribe();
  }

  async #watch(ref: ObjectRef): Promise<void> {
    const { client, watches } = this.context;
    const id = objectId(ref);
    const kind = this.#subscriptions.has(id) ? undefined : await kindOf(this.context, ref);
    if (!kind) return;
    const onChange = (): void => {
      this.#changed.add(id);
      this.#notify();
    };
    this.#subscriptions.set(id, watches.subscribe(client, kind, ref, onChange));
    // The object may have changed between the read and the subscription.
    this.#changed.add(id);
  }
}
