import type { Attempts } from '@belay/api';
import type { BelayEvent } from '@belay/events';
import { historyFromPayloads, causeOfError, repair, type Problem, type Repaired } from '@belay/helm';
import { messageOf, type Log } from '@belay/k8s';
import { asAccessDenied, describeRelease, sentence } from '@belay/releases';
import { relabelAfterRepair, takeInventory, type Cluster, type HeldLock, type OperationResult } from '@belay/runtime';
import type { Plunger } from '../context';
import type { Facts, Repair } from './decide';

/** The facts as they were read under the lock. */
export interface Job {
  plunger: Plunger;
  facts: Facts;
  cluster: Cluster;
  held: HeldLock;
  log: Log;
}

/** Whatever must outlive the repair is written before it, since afterwards nothing shows that it is needed. */
export async function repairLocked(job: Job, { problems, isOwnRun }: Repair): Promise<OperationResult> {
  const { plunger, facts, cluster, held, log } = job;
  const { app, repairs } = plunger;
  const { signal } = held;
  const events: BelayEvent[] = [];
  const done: Repaired[] = [];
  const onRepaired = (repaired: Repaired): void => {
    const event = repairs.account(facts.claim.owner, facts.record.spec.release, repaired);
    log.info({ revision: event.revision, reason: event.reason }, event.message);
    events.push(event);
    done.push(repaired);
  };

  try {
    await recordLateObjects(job, problems);
    await relabelAfterRepair(cluster.client, historyFromPayloads(facts.examination), problems, { signal });
    await repair(cluster.client, problems, { backups: repairs.vault(cluster.id), onRepaired, signal });
  } catch (error) {
    for (const event of signal.aborted ? events : [...events, failure(job, error)]) app.events.publish(event, log);
    throw error;
  }
  if (done.length === 0) return {};
  await repairs.prune(done.map(({ backup }) => backup));
  return { events, record: ({ attempts }) => ({ attempts: isOwnRun ? dueAt(attempts, app.clock.now()) : undefined }) };
}

/** A late helm has made its objects after the next revision's clean-up, and only its own manifest lists them. */
async function recordLateObjects({ facts, cluster, held }: Job, problems: readonly Problem[]): Promise<void> {
  const before = facts.record.spec.inventory;
  let inventory = before;
  for (const { type, revision } of problems) {
    if (type === 'deployed twice') inventory = await takeInventory(cluster, [revision], inventory);
  }
  if (inventory && inventory !== before) {
    const updated = { ...inventory, pending: true };
    await held.update(() => ({ inventory: updated }));
  }
}

/** Attempts that failed on their own merits still count, but the next is due. Those that storage failed do not. */
function dueAt(attempts: Attempts | undefined, now: number): Attempts | undefined {
  return attempts && { ...attempts, nextAt: new Date(now).toISOString() };
}

function failure({ facts: { claim, record } }: Job, error: unknown): BelayEvent {
  const cause = asAccessDenied(causeOfError(error))?.message ?? sentence(messageOf(error));
  return {
    type: 'release.failed',
    object: claim.owner,
    release: record.spec.release,
    reason: 'RepairFailed',
    message: `The repair of ${describeRelease(claim.storage)} failed, and is tried again: ${cause}`,
  };
}
