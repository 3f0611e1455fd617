import { UNINSTALL_FINALIZER } from '@belay/api';
import { hasFinalizer, isTerminating, parseKey } from '@belay/k8s';
import { atRest, type Verdict } from '@belay/releases';
import type { Context, Finalizer } from './context';
import { endDeletion, glanceAtDeletion } from './deletion-passes';
import { glanceAtProtection, keepProtected } from './protection-passes';

export async function glanceAtRelease(
  finalizer: Finalizer,
  key: string,
  isHomeGoing: boolean,
): Promise<Verdict | undefined> {
  const release = finalizer.caches.releases.cached(parseKey(key));
  if (!release) return atRest();
  if (!isTerminating(release)) return glanceAtProtection(finalizer, release, isHomeGoing);
  return hasFinalizer(release, UNINSTALL_FINALIZER) ? glanceAtDeletion(finalizer, release, isHomeGoing) : atRest();
}

export async function lookAtRelease(context: Context, key: string): Promise<Verdict> {
  const release = await context.caches.release('live', parseKey(key));
  if (!release) return atRest();
  // Deletion comes first, before anything that could fail.
  if (!isTerminating(release)) return keepProtected(context, release);
  return hasFinalizer(release, UNINSTALL_FINALIZER) ? endDeletion(context, release) : atRest();
}
