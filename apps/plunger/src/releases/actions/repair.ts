import type { Attempts } from '@belay/api';
import { takeInventory } from '@belay/engine';
import type { BelayEvent } from '@belay/events';
import { causeOfError, historyFromPayloads, repair, type Problem, type Repaired } from '@belay/helm';
import { messageOf, type Log } from '@belay/k8s';
import { asAccessDenied, describeRelease, sentence } from '@belay/releases';
import { relabelAfterRepair, type Cluster, type HeldLock, type OperationResult } from '@belay/runtime';
import type { Plunger } from '../../context';
import type { Facts, RepairDecision } from '../decide';

interface LockedRepair extends Plunger {
  /** Read after the lock was taken. */
  facts: Facts;
  cluster: Cluster;
  held: HeldLock;
  log: Log;
}

/** The inventory and the storage labels are written first, because afterwards nothing shows that they are due. */
export async function repairStorage(
  job: LockedRepair,
  { problems, isOwnRun }: RepairDecision,
): Promise<OperationResult> {
  const { app, repairs, facts, cluster, held, log } = job;
  const { signal } = held;
  const events: BelayEvent[] = [];
  const done: Repaired[] = [];
  const onRepaired = (repaired: Repaired): void => {
    const event = repairs.countAndDescribe(facts.claim.owner, facts.record.spec.release, repaired);
    log.info({ revision: event.revision, reason: event.reason }, event.message);
    events.push(event);
    done.push(repaired);
  };

  try {
    await recordLateObjects(job, problems);
    await relabelAfterRepair(cluster.client, historyFromPayloads(facts.decodedHistory), problems, { signal });
    await repair(cluster.client, problems, { backups: repairs.backupStore(cluster.id), onRepaired, signal });
  } catch (error) {
    for (const event of signal.aborted ? events : [...events, failure(job, error)]) app.events.publish(event, log);
    throw error;
  }
  if (done.length === 0) return {};
  await repairs.pruneBackups(done.map(({ backup }) => backup));
  return { events, record: ({ attempts }) => ({ attempts: isOwnRun ? dueAt(attempts, app.clock.now()) : undefined }) };
}

/** A helm that finished late made its objects after the next upgrade had pruned, so only its manifest lists them. */
async function recordLateObjects({ facts, cluster, held }: LockedRepair, problems: readonly Problem[]): Promise<void> {
  const before = facts.record.spec.inventory;
  let inventory = before;
  for (const { type, revision } of problems) {
    if (type === 'deployed twice') inventory = await takeInventory(cluster, [revision], inventory);
  }
  if (inventory && inventory !== before) await held.update(() => ({ inventory: { ...inventory, pending: true } }));
}

/** Keeps the count of failed attempts, which broken storage did not cause, but ends their back-off. */
function dueAt(attempts: Attempts | undefined, now: number): Attempts | undefined {
  return attempts && { ...attempts, nextAt: new Date(now).toISOString() };
}

function failure({ facts: { claim, record } }: LockedRepair, error: unknown): BelayEvent {
  const cause = asAccessDenied(causeOfError(error))?.message ?? sentence(messageOf(error));
  return {
    type: 'release.failed',
    object: claim.owner,
    release: record.spec.release,
    reason: 'RepairFailed',
    message: `The repair of ${describeRelease(claim.storage)} failed, and is tried again: ${cause}`,
  };
}
