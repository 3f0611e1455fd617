import { labelRevision, readHistory } from '@belay/helm';
import { holdsStorage, labelOwner, type OperationResult, type HeldLock } from '@belay/releases';
import { decide, outdatedLabels } from '../decide';
import { syncOf, unrecordedRollback } from '../remediation';
import { keepBooks } from './bookkeeping';
import { bringHistory } from './bring-history';
import { observeLocked, type Job } from './job';
import { recordRollback } from './roll-back';

export function settle(job: Job, reason: string): void {
  const { deployer, key, record, log } = job;
  deployer.operations.start({
    record,
    note: { operation: 'settle' },
    log,
    work: (held) => {
      log.debug({ reason }, 'settling');
      return settleLocked(job, held);
    },
    onEnd: () => deployer.loop.nudge(key),
  });
}

async function settleLocked(job: Job, held: HeldLock): Promise<OperationResult | undefined> {
  const locked = await observeLocked(job);
  if (!locked || decide(locked.facts).action !== 'settle') return undefined;
  const { facts, record, cluster } = locked;
  const { claim, fluxOrphan } = facts;
  if (fluxOrphan) return bringHistory(job, locked, fluxOrphan, held);
  const rolledBack = unrecordedRollback(record, facts.history);
  if (rolledBack) return recordRollback(job, locked, rolledBack);

  let { history } = facts;
  if (!holdsStorage(claim.ownerHash, history, record)) {
    await labelOwner(cluster, history, claim);
    history = await readHistory(cluster.storage, claim.storage);
  }
  const synced = await keepBooks(locked, history, record.spec.inventory, held.signal);
  const isSynced = syncOf({ ...facts, history }) === 'in sync';
  const newest = history.at(-1);
  const labels = isSynced && outdatedLabels(facts);
  if (newest && labels) await labelRevision(cluster.client, newest, labels);
  return { record: (spec) => ({ ...synced.record(spec), ...(isSynced && { attempts: undefined }) }) };
}
