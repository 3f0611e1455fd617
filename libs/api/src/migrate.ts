// What the first release stored in another form is turned into today's where it is read. A patch is worked out against
// the migrated object, so each step must give the same result when it meets a mixture of the two forms.
import type { Cause, Permission } from './cause';
import { STORAGE_LABEL } from './names';

/** The parts of an Ownership record that are migrated. */
interface StoredRecord {
  spec: {
    inventory?: { revision?: number; pending?: boolean };
    attempts?: { rollback?: { phase?: 'Running' | 'Succeeded' | 'Failed'; outcome?: string } };
  };
}

/** Changes the freshly parsed record in place. */
export function migrateRecord<T extends StoredRecord>(record: T): T {
  const { inventory, attempts } = record.spec;
  // Revision 0 stood for "not known".
  if (inventory?.revision === 0) delete inventory.revision;

  // A rollback's sentence was all that said whether it had ended.
  const rollback = attempts?.rollback;
  if (rollback && (rollback.phase ?? 'Running') === 'Running') {
    const { outcome } = rollback;
    rollback.phase =
      outcome === undefined ? 'Running' : outcome.startsWith('It was rolled back') ? 'Succeeded' : 'Failed';
  }
  return record;
}

/** The first release marked a revision as outdated by overwriting its digest. */
export function migrateStorageLabels(labels: Record<string, string>, revision: number): Record<string, string> {
  const { [STORAGE_LABEL.digest]: digest, ...others } = labels;
  return digest === 'outdated' ? { ...others, [STORAGE_LABEL.outdated]: String(revision) } : labels;
}

/**
 * The first release stored only the reason of a failure. This step is not in `migrateRecord`, because a later patch
 * would then send only the fields in which the new cause differs from one that was never stored.
 */
export function causeOfAttempts(attempts: { cause?: Cause; reason: string; denied?: Permission }): Cause {
  const { cause, reason, denied } = attempts;
  if (cause) return cause;
  if (denied || reason === 'AccessDenied') return { type: 'PermissionMissing', ...(denied && { permission: denied }) };
  return { type: reason === 'ChartUnavailable' ? reason : 'HelmFailed' };
}
