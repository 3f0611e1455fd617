import { lacksHistory, REPAIR_FINALIZER, repairProgressOf, storageErrorOf, type HelmRelease } from '@belay/flux';
import { unchangedSince, type History } from '@belay/helm';
import { hasFinalizer } from '@belay/k8s';
import { hasNoRelease } from '@belay/releases';
import { readiness, wait, type Decision, type Facts } from '../facts';

/** Flux writes `status.history` only after an install. An install that ends within this time gets no finalizer. */
const FIRST_INSTALL_GRACE = 10_000;

const NOT_NEEDED: Decision = { action: 'remove finalizer', reason: 'Flux can uninstall it' };

/** From when a deletion could find Flux unable to uninstall what is stored. Undefined if Flux is able. */
export function finalizerDueAt(release: HelmRelease, history: History): number | undefined {
  const { status } = release;
  const newest = history.at(-1);
  if (!newest || hasNoRelease(history) || status.storageNamespace === undefined) return undefined;
  if (storageErrorOf(release) === 'no readable revision') return 0;
  const known = status.history?.[0];
  // Flux empties its history when it finds an uninstall that its status lacks, so the finalizer must be on before.
  if (newest.status === 'uninstalling') return known?.status === 'uninstalling' ? undefined : 0;
  // Flux also empties its history when the revision that it names has been deleted.
  if (known) return (known.version ?? 0) > newest.number ? 0 : undefined;
  return status.inventory === undefined ? unchangedSince(newest) + FIRST_INSTALL_GRACE : 0;
}

/** Keeps our finalizer on a HelmRelease while Flux could not uninstall it. Undefined if nothing is to change. */
export function decideFinalizer({ release, storage, isOwnedByRelease, now }: Facts): Decision | undefined {
  const hasOurFinalizer = hasFinalizer(release, REPAIR_FINALIZER);
  // A repair makes Flux empty its history, or leaves objects that no revision lists.
  if (repairProgressOf(release))
    return hasOurFinalizer ? undefined : { action: 'add finalizer', reason: 'it is being repaired' };
  if (!storage.ok) return hasOurFinalizer && !lacksHistory(release) ? NOT_NEEDED : undefined;
  const from = isOwnedByRelease ? undefined : finalizerDueAt(release, storage.history);
  if (from === undefined) return hasOurFinalizer ? NOT_NEEDED : undefined;
  return !hasOurFinalizer && now >= from
    ? { action: 'add finalizer', reason: 'Flux could not uninstall it' }
    : undefined;
}

/** Requeues, because no watch shows the end of an install's grace period, or a revision in a remote cluster. */
export function awaitFirstInstall({ release, storage, isOwnedByRelease }: Facts): Decision | undefined {
  if (!storage.ok || isOwnedByRelease || hasFinalizer(release, REPAIR_FINALIZER) || !lacksHistory(release))
    return undefined;
  const from = finalizerDueAt(release, storage.history);
  const isInstalling = from !== undefined || readiness(release) === 'Unknown';
  return isInstalling ? wait('Flux is installing it', from) : undefined;
}
