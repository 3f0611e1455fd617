import { isDeepStrictEqual } from 'node:util';
import type { CatalogEntry, ReleaseSet, RolloutStatus } from '@belay/api';
import type { App } from '@belay/controller';
import type { EventType } from '@belay/events';
import { unlessChanged, type Kind, type Log } from '@belay/k8s';
import type { StatusUpdate } from '@belay/releases';

/**
 * Stores the status of a set or an entry, and publishes what that changes of its rollout. Returns false if the owner
 * has changed since it was read. The status gives the members their places, so no Release may be written then.
 */
export async function storeStatus<T extends ReleaseSet | CatalogEntry>(
  { client, events }: App,
  kind: Kind<T>,
  owner: T,
  { status, ready }: { status: T['status']; ready: Pick<StatusUpdate, 'message'> & { reason: string } },
  log: Log,
): Promise<boolean> {
  if (isDeepStrictEqual(status, owner.status)) return true;
  const { reason, message } = ready;
  const type = status.rollout && rolloutEvent(owner.status.rollout, status.rollout);
  const announce = (): void => {
    const { namespace, name, uid } = owner.metadata;
    if (type) events.publish({ type, object: { kind: kind.kind, namespace, name, uid }, reason, message }, log);
    if (type ?? status.stage !== owner.status.stage) log.info({ reason }, message);
  };
  try {
    const { outcome } = await client.patchStatus(kind, owner, unlessChanged({ ...owner, status }));
    if (outcome === 'written') announce();
    return outcome === 'written';
  } catch (error) {
    // The write may have been stored though its reply was lost, and the next reconcile would then see no change.
    const live = type && (await client.get(kind, owner.metadata));
    if (live && isDeepStrictEqual(live.status.rollout, status.rollout)) announce();
    throw error;
  }
}

/** The event that a write of this status calls for. */
function rolloutEvent(before: RolloutStatus | undefined, after: RolloutStatus): EventType | undefined {
  const { id, phase, plan, stages } = after;
  if (before?.id === id && before.phase === phase && before.plan === plan) return undefined;
  if (phase === 'Halted') return 'rollout.halted';
  if (phase === 'AwaitingApproval' || phase === 'Blocked') return 'rollout.held';
  const hasRun = before !== undefined && before.phase !== 'Finished' && stages.some(({ members }) => members > 0);
  return phase === 'Finished' && hasRun ? 'rollout.finished' : undefined;
}
