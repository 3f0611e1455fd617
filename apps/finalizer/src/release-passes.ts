import { UNINSTALL_FINALIZER } from '@belay/api';
import { done, type Result } from '@belay/controller';
import { hasFinalizer, isTerminating, parseKey } from '@belay/k8s';
import type { Context, Finalizer } from './context';
import { endDeletion, glanceAtDeletion } from './deletion-passes';
import { glanceAtProtection, keepProtected } from './protection-passes';

export async function glanceAtRelease(
  finalizer: Finalizer,
  key: string,
  isHomeGoing: boolean,
): Promise<Result | undefined> {
  const release = finalizer.caches.releases.cached(parseKey(key));
  if (!release) return done;
  if (!isTerminating(release)) return glanceAtProtection(finalizer, release, isHomeGoing);
  return hasFinalizer(release, UNINSTALL_FINALIZER) ? glanceAtDeletion(finalizer, release, isHomeGoing) : done;
}

export async function lookAtRelease(context: Context, key: string): Promise<Result> {
  const release = await context.caches.release('live', parseKey(key));
  if (!release) return done;
  // Deletion comes first, before anything that could fail.
  if (!isTerminating(release)) return keepProtected(context, release);
  return hasFinalizer(release, UNINSTALL_FINALIZER) ? endDeletion(context, release) : done;
}
