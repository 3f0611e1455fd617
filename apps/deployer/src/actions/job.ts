import type { Ownership } from '@belay/api';
import { isTerminating, parseKey, type Log } from '@belay/k8s';
import { isOwner, clusterProbe, withSpec, type Cluster, type Operation } from '@belay/releases';
import type { Deployer } from '../context';
import type { Observed } from '../facts';
import { observe } from '../observe';

/** What an action starts from. Thousands may wait for a slot, so it keeps only the facts that are not read again. */
export interface Job {
  deployer: Deployer;
  key: string;
  facts: Pick<Observed, 'claim' | 'permissionGranted' | 'now'>;
  record: Ownership;
  log: Log;
}

export interface Locked {
  facts: Observed;
  record: Ownership;
  cluster: Cluster;
}

/** The facts once the lock is ours, as they would be without it. Undefined if the job has lost its ground. */
export async function observeLocked({ deployer, key, facts: before, log }: Job): Promise<Locked | undefined> {
  const { facts, cluster } = (await observe(deployer, 'live', key, log)) ?? {};
  if (!facts || facts.barrier || !cluster || !facts.record) return undefined;
  const isStillOurs = isOwner(facts.record, before.claim) && facts.lock?.replica === deployer.app.replicas.self;
  if (!isStillOurs || !isOwner(facts.record, facts.claim)) return undefined;
  const record = withSpec(facts.record, { lock: undefined });
  return { facts: { ...facts, record, lock: undefined, permissionGranted: before.permissionGranted }, record, cluster };
}

/** Starts work that runs helm: it waits for a slot, and is stopped when its Release is deleted or its cluster lost. */
export function startHelm(job: Job, operation: Pick<Operation, 'note' | 'onLock' | 'work'>): void {
  const { deployer, key, facts, record, log } = job;
  const { caches, helm, operations, loop } = deployer;
  const isClusterLost = clusterProbe(caches, facts.claim);
  operations.start({
    ...operation,
    record,
    log,
    gate: (signal, work) => helm.slot(signal, work),
    stopReason: async () => {
      const live = await caches.release('live', parseKey(key));
      const isDeleted = live?.metadata.uid !== facts.claim.owner.uid || isTerminating(live);
      return isDeleted ? 'its Release is being deleted' : isClusterLost();
    },
    onEnd: () => loop.nudge(key),
  });
}
