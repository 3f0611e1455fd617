import { milliseconds, RETRY_ANNOTATION, type Release } from '@belay/api';
import { inspectDrift, type LockedRelease, type ReleaseContext } from '@belay/engine';
import type { History } from '@belay/helm';
import { formatKey, type Clock } from '@belay/k8s';
import { hash, isDeployedTwice, isOwner, ownsStorage } from '@belay/releases';
import { decide } from './decide';
import type { Drift, Observed } from './facts';
import { syncOf } from './rules/sync';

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
    { release, history, settings }: Observed,
    context: ReleaseContext & Pick<Partial<LockedRelease>, 'assertLocked'>,
  ): Promise<Drift> {
    const newest = history.at(-1);
    const request = { ignore: release.spec.driftDetection.ignore, assertLocked: context.assertLocked };
    const deviations = newest ? await inspectDrift(context, newest, request) : [];
    const isComplete = deviations.every(({ state }) => state !== 'unchecked');
    const period = Math.min(milliseconds(release.spec.interval), isComplete ? Infinity : settings.recheck);
    const drift = { deviations, nextAt: this.clock.now() + period };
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

/** Whether to compare the live objects with the newest revision. A correction clears what it found, so it runs once an interval. */
export function isDriftCheckDue(facts: Observed): boolean {
  const { release, claim, record, history, lock, fluxOwner, drift, now } = facts;
  if (release.spec.driftDetection.mode === 'disabled' || release.spec.suspend || (drift && now < drift.nextAt))
    return false;
  if (!isOwner(record, claim) || !ownsStorage(claim.ownerHash, history, record) || lock || fluxOwner) return false;
  // After a failed revision the live objects are those of no revision. And an upgrade that is due puts them right itself.
  if (history.at(-1)?.status !== 'deployed' || isDeployedTwice(history)) return false;
  const { action } = decide({ ...facts, drift: undefined });
  return action === undefined || syncOf(facts) === 'in sync';
}
