import { storageOwnership } from '@belay/releases';
import type { Facts } from '../decide';

/**
 * Decides on the annotation `belay.dev/waited-as`. A restore brings Releases back in any order and with no status, so a
 * waiting Release that asks to adopt could take its owner's release for abandoned. The annotation holds the UID under
 * which it waited, and a restore changes the UID.
 */
export function decideWaitedAs({ claim, claims, history }: Facts): 'set' | 'remove' | undefined {
  if (!history || (!claim.adopt && claim.waitedAs === undefined)) return undefined;
  const ownership = storageOwnership(claim, history, claims);
  if (ownership === 'owned by another') return claim.waitedAs === claim.owner.uid ? undefined : 'set';
  return ownership === 'own' && claim.waitedAs !== undefined ? 'remove' : undefined;
}
