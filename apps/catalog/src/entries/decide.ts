import { CATALOG_CRD, type CatalogEntry, type EntryReason } from '@belay/api';
import { isTerminating, type CustomResourceDefinition } from '@belay/k8s';
import { sentence, type StatusUpdate } from '@belay/releases';
import { entryTemplateProblem } from '@belay/rollout';
import { conflictWith, crdNameOf, isEstablished } from '../crd';
import type { ChartSchema } from './schema-reader';

/** How long a new rule in a role may take to reach the authorizer before that is worth reporting. */
const RBAC_PROPAGATION = 30_000;

export interface Facts {
  entry: CatalogEntry;
  /** The CRD of the entry's name, whoever made it. */
  crd: CustomResourceDefinition | undefined;
  chartSchema: ChartSchema;
  mayWatch: boolean;
  now: number;
}

export interface EntryStatusUpdate extends Pick<StatusUpdate, 'state' | 'message'> {
  reason: EntryReason;
  /** Only a change of the entry or of its chart can end this state. */
  isPermanent?: true;
}

export type Decision =
  | { action: 'write' | 'roll out'; chartSchema: ChartSchema & { ok: true } }
  | { action: 'report'; status: EntryStatusUpdate };

function report(state: StatusUpdate['state'], reason: EntryReason, message: string): Decision {
  return { action: 'report', status: { state, reason, message } };
}

function reportPermanent(reason: EntryReason, message: string): Decision {
  return { action: 'report', status: { state: 'stalled', reason, message, isPermanent: true } };
}

export function decide({ entry, crd, chartSchema, mayWatch, now }: Facts): Decision {
  const name = crdNameOf(entry);
  const conflict = crd && conflictWith(entry, crd);
  if (conflict) return report('stalled', 'KindConflict', conflict);
  if (crd && isTerminating(crd)) {
    return report(
      'retrying',
      'Progressing',
      `CRD ${name} is being deleted. The catalog makes it again once it is gone.`,
    );
  }
  const problem = entryTemplateProblem(entry);
  if (problem) return reportPermanent('InvalidTemplate', problem);
  if (!chartSchema.ok) {
    const { type: reason, message } = chartSchema;
    if (reason === 'ChartSlow') return report('retrying', 'Progressing', message);
    return reason === 'ChartUnavailable' ? report('retrying', reason, message) : reportPermanent(reason, message);
  }
  if (crd?.metadata.annotations?.[CATALOG_CRD.digest] !== chartSchema.digest) return { action: 'write', chartSchema };

  const names = crd.status?.conditions?.find(({ type }) => type === 'NamesAccepted');
  if (names?.status === 'False') {
    const message = `Another CRD in the group has a name of ${name}: ${sentence(names.message ?? 'no cause given')}`;
    return report('stalled', 'KindConflict', `${message} Delete this entry and ${name}, and choose another kind.`);
  }
  if (!isEstablished(crd) || (!mayWatch && now - Date.parse(crd.metadata.creationTimestamp) < RBAC_PROPAGATION)) {
    return report('working', 'Progressing', `CRD ${name} is about to be served.`);
  }
  if (!mayWatch) {
    const message = `The catalog may not watch ${name}. Check the ClusterRole belay-catalog-instances and its binding.`;
    return report('retrying', 'AccessDenied', message);
  }
  return { action: 'roll out', chartSchema };
}
