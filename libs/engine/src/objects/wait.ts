import { objectId } from '@belay/helm';
import { onAbort, type ObjectRef } from '@belay/k8s';
import type { LockedRelease, ReleaseContext } from '../context';
import { rethrowAsFailure } from '../failure';
import type { Health, Unready } from '../rules/health';
import type { LiveObject } from '../rules/object';
import { inParallel, kindOf, readObject } from './api';
import { explainUnready } from './explain';

/** A watch can be forbidden, or behind, so the objects are also read this often. */
const POLL = 5000;
/** A busy object is read no more often than this. */
const THROTTLE = 100;

/**
 * Waits until no object is `waiting`, or until the deadline, and returns those that are not ready then. The objects
 * are read once more at the deadline, so an outage is thrown and is never taken for a timeout.
 */
export async function waitFor<T extends { ref: ObjectRef }>(
  context: ReleaseContext & Pick<LockedRelease, 'onWait'>,
  objects: readonly T[],
  deadline: number,
  judge: (object: T, live: LiveObject | undefined) => Health,
): Promise<Unready[]> {
  const { client, clock, signal, watches, release } = context;
  const unready = new Map<T, Unready>();
  const changed = new Set<T>();
  const subscriptions = new Map<string, () => void>();
  let interrupt = (): void => {};
  let pollAt = -Infinity;

  const read = async (object: T): Promise<void> => {
    const { ref } = object;
    const live = await readObject(context, ref).catch((error: unknown) => rethrowAsFailure(error, release, ref));
    const health = judge(object, live);
    if (health.state === 'ready') unready.delete(object);
    else unready.set(object, { ref, live, health });
  };
  const subscribe = async ({ ref }: T): Promise<void> => {
    const scope = objectId({ ...ref, name: '' });
    const kind = subscriptions.has(scope) ? undefined : await kindOf(context, ref);
    if (!kind) return;
    const onChange = (name: string): void => {
      for (const each of objects) if (unready.has(each) && objectId(each.ref) === scope + name) changed.add(each);
      if (changed.size > 0) interrupt();
    };
    subscriptions.set(scope, watches.subscribe(client, kind, ref.namespace, onChange));
  };

  try {
    let isOver = clock.now() >= deadline;
    await inParallel(objects, read);
    for (
      let isFirst = true;
      !isOver && [...unready.values()].some(({ health }) => health.state === 'waiting');
      isFirst = false
    ) {
      if (isFirst) {
        // An object may have changed between the first read and the subscription, so each is read again at once.
        for (const object of unready.keys()) await subscribe(object);
      } else {
        await clock.sleep(THROTTLE, signal);
        await new Promise<void>((resolve) => {
          const stops = [
            clock.timer(changed.size > 0 ? 0 : Math.min(pollAt, deadline) - clock.now(), () => interrupt()),
          ];
          interrupt = () => {
            stops.forEach((stop) => stop());
            resolve();
          };
          stops.push(onAbort(signal, interrupt));
        });
      }
      isOver = clock.now() >= deadline;
      const isPoll = isOver || clock.now() >= pollAt;
      const due = isPoll ? [...unready.keys()] : [...changed];
      changed.clear();
      await inParallel(due, read);
      if (!isPoll) continue;
      pollAt = clock.now() + POLL;
      if (context.onWait && unready.size > 0)
        context.onWait(`Waiting for ${await explainUnready(context, [...unready.values()])}.`);
    }
    return objects.flatMap((object) => unready.get(object) ?? []);
  } finally {
    for (const unsubscribe of subscriptions.values()) unsubscribe();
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
