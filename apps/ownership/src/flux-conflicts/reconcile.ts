import { done, type App, type Result } from '@belay/controller';
import type { Log } from '@belay/k8s';
import type { FluxCaches } from '@belay/runtime';
import { decide } from './decide';
import { observe } from './observe';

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
