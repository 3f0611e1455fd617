import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Cache, Client, Connection, formatKey, isTerminating, messageOf, type Key } from '@belay/k8s';
import type { ControlPlane } from '../control-plane/control-plane';
import { SIMULATORS, type KindSimulator, type WorkloadObject } from './kinds';
import { mark } from './mark';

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

  function enqueue(simulator: KindSimulator, cache: Cache<WorkloadObject>, key: Key): void {
    const id = `${simulator.kind.kind} ${formatKey(key)}`;
    const reconcile = async (): Promise<void> => {
      const object = cache.cached(key);
      if (signal.aborted || !object || isTerminating(object) || simulator.isDone(object)) return;
      try {
        const outcome = outcomeOf(simulator.kind.kind, object);
        if (outcome !== 'hold') await mark(client, simulator, object, outcome === 'succeed', signal);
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
