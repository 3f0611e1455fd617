import { CATALOG_CRD, type CatalogEntry, type EntryReason } from '@belay/api';
import { isTerminating, type CustomResourceDefinition } from '@belay/k8s';
import { sentence, type StatusUpdate } from '@belay/releases';
import { conditionOf, crdNameOf, isEstablished, whyNotOf } from '../crd';
import type { Offer } from './offers';

/** How long a new rule in a role may take to reach the authorizer before that is worth reporting. */
const RIGHTS_ARRIVE_WITHIN = 30_000;

export interface Facts {
  entry: CatalogEntry;
  /** The CRD of the entry's name, whoever made it. */
  crd: CustomResourceDefinition | undefined;
  offer: Offer;
  mayWatch: boolean;
  now: number;
}

export interface Saying extends Pick<StatusUpdate, 'state' | 'message'> {
  reason: EntryReason;
}

export type Decision = { action: 'write'; offer: Offer & { ok: true } } | { action: 'report'; saying: Saying };

const report = (state: Saying['state'], reason: EntryReason, message: string): Decision => ({
  action: 'report',
  saying: { state, reason, message },
});

export function decide({ entry, crd, offer, mayWatch, now }: Facts): Decision {
  const name = crdNameOf(entry);
  const conflict = crd && whyNotOf(entry, crd);
  if (conflict) return report('stalled', 'KindConflict', conflict);
  if (crd && isTerminating(crd)) {
    return report(
      'retrying',
      'Progressing',
      `CRD ${name} is being deleted. The catalog makes it again once it is gone.`,
    );
  }
  if (!offer.ok) return report(offer.reason === 'InvalidSchema' ? 'stalled' : 'retrying', offer.reason, offer.message);
  if (crd?.metadata.annotations?.[CATALOG_CRD.digest] !== offer.digest) return { action: 'write', offer };

  const names = conditionOf(crd, 'NamesAccepted');
  if (names?.status === 'False') {
    const message = `Another CRD in the group has a name of ${name}: ${sentence(names.message ?? 'no cause given')}`;
    return report('stalled', 'KindConflict', `${message} Delete this entry and ${name}, and choose another kind.`);
  }
  if (!isEstablished(crd) || (!mayWatch && now - Date.parse(crd.metadata.creationTimestamp) < RIGHTS_ARRIVE_WITHIN)) {
    return report('working', 'Progressing', `CRD ${name} is about to be served.`);
  }
  if (!mayWatch) {
    const message = `The catalog may not watch ${name}. Check the ClusterRole belay-catalog-instances and its binding.`;
    return report('retrying', 'AccessDenied', message);
  }
  const { kind, group, version } = entry.spec;
  return report('ready', 'Served', `${kind} is served in ${group}/${version}.`);
}
