import {
  conditionOf,
  lacksHistory,
  repairProgressOf,
  REPAIR_FINALIZER,
  storageErrorOf,
  type HelmRelease,
} from '@belay/flux';
import { unchangedSince, type History } from '@belay/helm';
import { hasFinalizer } from '@belay/k8s';
import { hasNoRelease } from '@belay/releases';
import { wait, type Decision, type Facts } from './facts';

/** Flux writes its history only after an install. One that is over within this time costs no write of ours. */
const FIRST_INSTALL_GRACE = 10_000;

/** From when a deletion could find Flux unable to uninstall what is stored. Undefined if Flux is able. */
export function holdFrom(release: HelmRelease, history: History): number | undefined {
  const { status } = release;
  const newest = history.at(-1);
  if (!newest || hasNoRelease(history) || status.storageNamespace === undefined) return undefined;
  // Helm can decode none of them.
  if (storageErrorOf(release) === 'no readable revision') return 0;
  const known = status.history?.[0];
  // Flux empties its history as soon as it meets an uninstall that it has not noted, so we must be there first.
  if (newest.status === 'uninstalling') return known?.status === 'uninstalling' ? undefined : 0;
  // It does the same when the revision that it knows has been deleted.
  if (known) return (known.version ?? 0) > newest.number ? 0 : undefined;
  return status.inventory === undefined ? unchangedSince(newest) + FIRST_INSTALL_GRACE : 0;
}

/** Keeps our finalizer on a HelmRelease for as long as Flux could not uninstall it. Undefined if it is as it should be. */
export function decideHolding({ release, storage, isBelays, now }: Facts): Decision | undefined {
  const isHeld = hasFinalizer(release, REPAIR_FINALIZER);
  // A repair makes Flux empty its history, or leaves objects that no revision lists.
  if (repairProgressOf(release)) return isHeld ? undefined : { action: 'hold', reason: 'it is being repaired' };
  if (!storage.ok) return isHeld && !lacksHistory(release) ? ABLE : undefined;
  const from = isBelays ? undefined : holdFrom(release, storage.history);
  if (from === undefined) return isHeld ? ABLE : undefined;
  return !isHeld && now >= from ? { action: 'hold', reason: 'Flux could not uninstall it' } : undefined;
}

/** No event tells when an install has outlasted its grace, or has stored a revision in a remote cluster. */
export function awaitHolding({ release, storage, isBelays }: Facts): Decision | undefined {
  if (!storage.ok || isBelays || hasFinalizer(release, REPAIR_FINALIZER) || !lacksHistory(release)) return undefined;
  const from = holdFrom(release, storage.history);
  const isInstalling = from !== undefined || conditionOf(release, 'Ready')?.status === 'Unknown';
  return isInstalling ? wait('Flux is installing it', from) : undefined;
}

const ABLE: Decision = { action: 'let go', reason: 'Flux can uninstall it' };
