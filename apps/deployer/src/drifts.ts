import { milliseconds, RETRY_ANNOTATION, type Release } from '@belay/api';
import { inspectDrift, type LockedRelease, type ReleaseContext } from '@belay/engine';
import type { History } from '@belay/helm';
import { formatKey, type Clock } from '@belay/k8s';
import { hash } from '@belay/releases';
import type { Drift, Observed } from './facts';

/** Remembers each Release's last comparison. A restart forgets them, which only brings the next one forward. */
export class Drifts {
  private readonly cache = new Map<string, { cacheKey: string; drift: Drift }>();

  constructor(private readonly clock: Clock) {}

  known(release: Release, history: History): Drift | undefined {
    const entry = this.cache.get(formatKey(release.metadata));
    return entry && entry.cacheKey === cacheKeyOf(release, history) ? entry.drift : undefined;
  }

  /** With `assertLocked`, it corrects what it finds. */
  async inspect(
    { release, history }: Observed,
    context: ReleaseContext & Pick<Partial<LockedRelease>, 'assertLocked'>,
  ): Promise<Drift> {
    const newest = history.at(-1);
    const request = { ignore: release.spec.driftDetection.ignore, assertLocked: context.assertLocked };
    const deviations = newest ? await inspectDrift(context, newest, request) : [];
    const drift = { deviations, nextAt: this.clock.now() + milliseconds(release.spec.interval) };
    this.cache.set(formatKey(release.metadata), { cacheKey: cacheKeyOf(release, history), drift });
    return drift;
  }

  forget(key: string): void {
    this.cache.delete(key);
  }
}

/** When this changes, the objects are compared again at once. */
function cacheKeyOf({ metadata }: Release, history: History): string {
  return hash([metadata.uid, metadata.generation, metadata.annotations?.[RETRY_ANNOTATION], history.at(-1)?.uid]);
}
