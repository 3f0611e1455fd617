import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Cache, Client, Connection, formatKey, isTerminating, messageOf, type Key } from '@belay/k8s';
import type { ControlPlane } from '../control-plane/control-plane';
import { Deployments, replicaCounts, ReplicaSets, SIMULATORS, type KindSimulator, type WorkloadObject } from './kinds';

const RETRY_AFTER = 250;

/** On a workload: `hold` keeps it pending and `fail` fails it, for as long as the annotation is there. */
export const OUTCOME_ANNOTATION = 'sandbox.belay.dev/outcome';

export type WorkloadOutcome = 'succeed' | 'hold' | 'fail';

export interface Workload {
  kind: string;
  namespace: string;
  name: string;
  /** Its `helm.sh/hook` annotation, if it is a hook. */
  hook: string | undefined;
  object: WorkloadObject;
}

type Override = (workload: Workload) => WorkloadOutcome | undefined;

/** Stands in for the nodes that the sandbox lacks. No container ever runs. */
export interface Workloads {
  /** Lets `decide` overrule the annotation, in place of any earlier override, and enqueues every workload again. */
  override(decide: Override): void;
  stop(): Promise<void>;
}

/** Marks Deployments, StatefulSets, DaemonSets, Jobs, Pods, claims and load balancers ready or complete. */
export function startWorkloads(plane: ControlPlane): Workloads {
  const connection = Connection.load({ kubeconfig: plane.kubeconfig });
  const client = new Client(connection, { fieldManager: 'sandbox-workloads' });
  const stopping = new AbortController();
  const { signal } = stopping;
  const watched = SIMULATORS.map((simulator) => ({ simulator, cache: new Cache(client, simulator.kind) }));
  /** The last reconcile of each object. The next one waits for it, so an older spec is never marked over a newer. */
  const queues = new Map<string, Promise<void>>();

  let override: Override | undefined;

  function outcomeOf(kind: string, object: WorkloadObject): WorkloadOutcome {
    const { namespace = '', name, annotations = {} } = object.metadata;
    const annotated = annotations[OUTCOME_ANNOTATION];
    const byDefault = annotated === 'hold' || annotated === 'fail' ? annotated : 'succeed';
    return override?.({ kind, namespace, name, hook: annotations['helm.sh/hook'], object }) ?? byDefault;
  }

  /** Writes the status of a workload that succeeded or failed. */
  async function mark(simulator: KindSimulator, object: WorkloadObject, ok: boolean): Promise<void> {
    if (simulator.kind === Deployments) await markReplicaSet(object, ok);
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
  async function markReplicaSet(deployment: WorkloadObject, ok: boolean): Promise<void> {
    const { name, namespace, uid } = deployment.metadata;
    const { replicas, selector, template } = deployment.spec;
    const owner = { apiVersion: Deployments.apiVersion, kind: Deployments.kind, name, uid, controller: true };
    const key = { name: `${name.slice(0, 240)}-${uid.slice(0, 8)}`, namespace };
    const metadata = { ...key, labels: template?.metadata.labels, ownerReferences: [owner] };
    const desired = { metadata, spec: { replicas, selector, template } };
    // Server-side apply would refuse a template that has two variables of one name.
    const replaced = await client.replace(ReplicaSets, desired, {}, { signal });
    const replicaSet =
      replaced.outcome === 'gone' ? await client.create(ReplicaSets, desired, { signal }) : replaced.object;
    const change = (live: WorkloadObject): WorkloadObject => ({ ...live, status: replicaCounts(live, ok) });
    await client.patchStatus(ReplicaSets, replicaSet, change, { signal });
  }

  function enqueue(simulator: KindSimulator, cache: Cache<WorkloadObject>, key: Key): void {
    const id = `${simulator.kind.kind} ${formatKey(key)}`;
    const reconcile = async (): Promise<void> => {
      const object = cache.cached(key);
      if (signal.aborted || !object || isTerminating(object) || simulator.isDone(object)) return;
      try {
        const outcome = outcomeOf(simulator.kind.kind, object);
        if (outcome !== 'hold') await mark(simulator, object, outcome === 'succeed');
      } catch (error) {
        if (signal.aborted) return;
        appendFileSync(join(plane.dir, 'workloads.log'), `${id}: ${messageOf(error)}\n`);
        await sleep(RETRY_AFTER);
        enqueue(simulator, cache, key);
      }
    };
    const queued = (queues.get(id) ?? Promise.resolve()).then(reconcile).then(() => {
      if (queues.get(id) === queued) queues.delete(id);
    });
    queues.set(id, queued);
  }

  const running = watched.map(({ simulator, cache }) => {
    cache.onChange(({ object }) => enqueue(simulator, cache, object.metadata));
    return cache.run(signal);
  });

  return {
    override(decide) {
      override = decide;
      for (const { simulator, cache } of watched)
        for (const { metadata } of cache.all()) enqueue(simulator, cache, metadata);
    },
    async stop() {
      stopping.abort();
      await Promise.all([...running, ...queues.values()]);
      connection.close();
    },
  };
}
