import type { Client } from '@belay/k8s';
import { Deployments, replicaCounts, ReplicaSets, type KindSimulator, type WorkloadObject } from './kinds';

/** Writes the status of a workload that succeeded or failed. */
export async function mark(
  client: Client,
  simulator: KindSimulator,
  object: WorkloadObject,
  ok: boolean,
  signal: AbortSignal,
): Promise<void> {
  if (simulator.kind === Deployments) await markReplicaSet(client, object, ok, signal);
  // The time is always the same for one object, so that marking it twice changes it once.
  const time = object.metadata.creationTimestamp;
  // A newer generation is left alone, because it may be meant to be held. It gets a reconcile of its own.
  const change = (live: WorkloadObject): WorkloadObject | undefined =>
    live.metadata.generation === object.metadata.generation && !simulator.isDone(live)
      ? { ...live, status: { ...live.status, ...simulator.status(live, ok, time) } }
      : undefined;
  await client.patchStatus(simulator.kind, object, change, { signal });
}

/** Helm 3 judges a Deployment by the ReplicaSet that has its template. One per Deployment, kept current, will do. */
async function markReplicaSet(
  client: Client,
  deployment: WorkloadObject,
  ok: boolean,
  signal: AbortSignal,
): Promise<void> {
  const { name, namespace, uid } = deployment.metadata;
  const { replicas, selector, template } = deployment.spec;
  const owner = { apiVersion: Deployments.apiVersion, kind: Deployments.kind, name, uid, controller: true };
  const key = { name: `${name.slice(0, 240)}-${uid.slice(0, 8)}`, namespace };
  const metadata = { ...key, labels: template?.metadata.labels, ownerReferences: [owner] };
  const desired = { metadata, spec: { replicas, selector, template } };
  // Server-side apply would refuse a template that has two variables of one name.
  const replaced = await client.replace(ReplicaSets, desired, {}, { signal });
  const replicaSet = replaced.outcome === 'gone' ? await client.create(ReplicaSets, desired, { signal }) : replaced.object;
  const change = (live: WorkloadObject): WorkloadObject => ({ ...live, status: replicaCounts(live, ok) });
  await client.patchStatus(ReplicaSets, replicaSet, change, { signal });
}
