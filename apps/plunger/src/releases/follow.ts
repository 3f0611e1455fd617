import { done, requeueAfter, type ReconcileContext, type Result } from '@belay/controller';
import { formatKey } from '@belay/k8s';
import { Operations } from '@belay/runtime';
import type { Plunger } from '../context';
import { decide } from './decide';
import { Observer } from './observe';
import { repairLocked } from './repair';

/** Repairs the storage of the Helm releases that Releases own. */
export function followReleases(plunger: Plunger): void {
  const { app, caches } = plunger;
  const { recheck } = app.settings;
  const observer = new Observer(plunger);
  const operations = new Operations(app, caches.records);

  async function look(key: string, { log, signal }: ReconcileContext): Promise<Result> {
    const observation = await observer.observe(key, signal);
    if (observation.state === 'not suspect') return done;
    if (observation.state === 'unclear') return requeueAfter(recheck);

    const decision = decide(observation.facts);
    if (decision.action !== 'repair') {
      log.debug({ reason: decision.reason }, 'not repairing');
      return decision.action === 'wait' ? requeueAfter(Math.min(decision.for, recheck)) : done;
    }
    operations.start({
      record: observation.facts.record,
      lock: { operation: 'repair' },
      log,
      work: async (held) => {
        const locked = await observer.observe(key, held.signal, { holdingLock: true });
        if (locked.state !== 'examined') return undefined;
        const plan = decide(locked.facts);
        return plan.action === 'repair' ? repairLocked({ ...locked, plunger, held, log }, plan) : undefined;
      },
      onEnd: () => queue.addLive(key),
    });
    // A previous owner's repair may still be ending, and that wakes only the previous owner.
    const { metadata, spec } = observation.facts.record;
    return operations.isRunningFor(metadata.name, spec.owner.uid) ? done : requeueAfter(recheck);
  }

  const queue = app.queue({
    name: 'releases',
    keys: () => caches.releaseKeys(),
    logFields: (key) => caches.logFieldsOfRelease(key),
    lane: (key) => caches.laneOfRelease(key),
    checkCache: async (key) => ((await observer.mayNeedRepair(key)) ? undefined : done),
    reconcile: look,
  });

  caches.onReleaseChange(queue.add);
  caches.onLockExpired(({ spec }) => queue.addLive(formatKey(spec.owner)));
  app.events.subscribe(['release.failed'], (event) => {
    // Our own failure has a back-off of its own.
    if (event.reason !== 'RepairFailed') for (const key of caches.keysFor(event)) queue.addLive(key);
  });
}
