import type { ReconcileContext } from '@belay/controller';
import { formatKey } from '@belay/k8s';
import { atRest, lookAgain, Operations, startLoop, type Verdict } from '@belay/releases';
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

  async function look(key: string, { log, signal }: ReconcileContext): Promise<Verdict> {
    const observation = await observer.observe(key, signal);
    if (observation.state === 'not suspect') return atRest();
    if (observation.state === 'unclear') return lookAgain(recheck);

    const decision = decide(observation.facts);
    if (decision.action !== 'repair') {
      log.debug({ reason: decision.reason }, 'not repairing');
      return decision.action === 'wait' ? lookAgain(Math.min(decision.for, recheck)) : atRest();
    }
    operations.start({
      record: observation.facts.record,
      note: { operation: 'repair' },
      log,
      work: async (held) => {
        const locked = await observer.observe(key, held.signal, { holdingLock: true });
        if (locked.state !== 'examined') return undefined;
        const plan = decide(locked.facts);
        return plan.action === 'repair' ? repairLocked({ ...locked, plunger, held, log }, plan) : undefined;
      },
      onEnd: () => loop.nudge(key),
    });
    // A previous owner's repair may still be ending, and that wakes only the previous owner.
    const { metadata, spec } = observation.facts.record;
    return operations.isRunningFor(metadata.name, spec.owner.uid) ? atRest() : lookAgain(recheck);
  }

  const loop = startLoop(app, {
    name: 'releases',
    keys: () => caches.releaseKeys(),
    logFields: (key) => caches.logFieldsOfRelease(key),
    lane: (key) => caches.laneOfRelease(key),
    glance: async (key) => ((await observer.mayNeedRepair(key)) ? undefined : atRest()),
    look,
  });

  caches.onReleaseChange(loop.wake);
  caches.onLockExpired(({ spec }) => loop.nudge(formatKey(spec.owner)));
  app.events.subscribe(['release.failed'], (event) => {
    // Our own failure has a back-off of its own.
    if (event.reason !== 'RepairFailed') for (const key of caches.keysFor(event)) loop.nudge(key);
  });
}
