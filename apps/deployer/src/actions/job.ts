import type { Ownership } from '@belay/api';
import type { Log } from '@belay/k8s';
import { isOwner, withSpec, type Cluster } from '@belay/releases';
import type { Deployer } from '../context';
import type { Observed } from '../facts';
import { observe } from '../observe';

/** What an action starts from. */
export interface Job {
  deployer: Deployer;
  key: string;
  facts: Observed;
  record: Ownership;
  log: Log;
}

export interface Locked {
  facts: Observed;
  record: Ownership;
  cluster: Cluster;
}

/** The facts once the lock is ours, as they would be without it. Undefined if the job has lost its ground. */
export async function observeLocked({ deployer, key, facts: before }: Job): Promise<Locked | undefined> {
  const { facts, cluster } = (await observe(deployer, 'live', key)) ?? {};
  if (!facts || facts.barrier || !cluster || !facts.record) return undefined;
  const isStillOurs = isOwner(facts.record, before.claim) && facts.lock?.replica === deployer.app.replicas.self;
  if (!isStillOurs || !isOwner(facts.record, facts.claim)) return undefined;
  const record = withSpec(facts.record, { lock: undefined });
  return { facts: { ...facts, record, lock: undefined, rightGranted: before.rightGranted }, record, cluster };
}
