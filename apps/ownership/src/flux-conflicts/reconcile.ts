import { done, type App, type Result } from '@belay/controller';
import { isTerminating, parseKey, type Log } from '@belay/k8s';
import type { FluxCaches } from '@belay/runtime';
import { decide, type Facts } from './decide';

/** `reported` has the id of the conflict that was last reported for each HelmRelease. */
export async function reconcile(
  app: App,
  flux: FluxCaches,
  reported: Map<string, string>,
  key: string,
  log: Log,
): Promise<Result> {
  const facts = await observe(flux, key);
  const conflict = facts && decide(facts, app.settings);
  if (!conflict) {
    reported.delete(key);
  } else if (reported.get(key) !== conflict.id) {
    reported.set(key, conflict.id);
    log.warn({ reason: conflict.event.reason }, conflict.event.message);
    app.events.publish(conflict.event, log);
  }
  return done;
}

/** Returns undefined if the HelmRelease is gone, terminating, in the mode `off`, or in a cluster out of reach. */
async function observe(flux: FluxCaches, key: string): Promise<Facts | undefined> {
  const release = await flux.get('cached', parseKey(key));
  if (!release || isTerminating(release) || (await flux.modeOf('cached', release)) === 'off') return undefined;
  const claim = flux.claimOf(release);
  return claim && { release, claim, sharers: await flux.sharersOf(release) };
}
