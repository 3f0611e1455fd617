import { anyKind, hasCondition, objectMetaSchema, type Kind } from '@belay/k8s';
import * as z from 'zod';

const conditionSchema = z.looseObject({ type: z.string(), status: z.string() });

/** The fields that tell whether a workload of any kind below is ready. */
const workloadSchema = z.object({
  metadata: objectMetaSchema,
  spec: z.looseObject({
    replicas: z.number().optional(),
    completions: z.number().optional(),
    suspend: z.boolean().optional(),
    restartPolicy: z.string().optional(),
    type: z.string().optional(),
    template: z
      .looseObject({ metadata: z.looseObject({ labels: objectMetaSchema.shape.labels }).default({}) })
      .optional(),
  }),
  status: z
    .looseObject({
      observedGeneration: z.number().optional(),
      phase: z.string().optional(),
      conditions: z.array(conditionSchema).optional(),
      loadBalancer: z.looseObject({ ingress: z.array(z.unknown()).optional() }).optional(),
    })
    .default({}),
});

export type WorkloadObject = z.infer<typeof workloadSchema>;
type Status = WorkloadObject['status'];

/** What a node, and the controllers that the sandbox lacks, would have reported for one kind. */
export interface KindSimulator {
  kind: Kind<WorkloadObject>;
  /** Whether the workload is ready, has run to its end, or waits for nothing. */
  isDone(object: WorkloadObject): boolean;
  status(object: WorkloadObject, ok: boolean, now: string): Status;
}

const kindOf = (apiVersion: string, kind: string): Kind<WorkloadObject> => ({
  ...anyKind(apiVersion, kind),
  schema: workloadSchema,
});

export const Deployments = kindOf('apps/v1', 'Deployment');
export const ReplicaSets = kindOf('apps/v1', 'ReplicaSet');

/** This address is from the range that is reserved for documentation. */
const LOAD_BALANCER_IP = '192.0.2.1';
const FAILURE = 'The sandbox was told to fail it.';

function condition(type: string, ok: boolean, reason: string, now: string): z.infer<typeof conditionSchema> {
  return { type, status: ok ? 'True' : 'False', reason, lastTransitionTime: now };
}

const isCurrent = ({ metadata, status }: WorkloadObject): boolean => status.observedGeneration === metadata.generation;
const allReady = (object: WorkloadObject): boolean =>
  isCurrent(object) && (object.status.readyReplicas ?? 0) === object.spec.replicas;

export function replicaCounts({ metadata, spec: { replicas = 1 } }: WorkloadObject, ok: boolean): Status {
  const ready = ok ? replicas : 0;
  return { observedGeneration: metadata.generation, replicas, readyReplicas: ready, availableReplicas: ready };
}

export const SIMULATORS: readonly KindSimulator[] = [
  {
    kind: Deployments,
    isDone: allReady,
    status: (object, ok, now) => ({
      ...replicaCounts(object, ok),
      updatedReplicas: object.spec.replicas,
      conditions: [
        condition('Available', ok, ok ? 'MinimumReplicasAvailable' : 'MinimumReplicasUnavailable', now),
        condition('Progressing', ok, ok ? 'NewReplicaSetAvailable' : 'ProgressDeadlineExceeded', now),
      ],
    }),
  },
  {
    kind: kindOf('apps/v1', 'StatefulSet'),
    isDone: allReady,
    status: (object, ok) => {
      const { name, generation } = object.metadata;
      const { replicas } = object.spec;
      const revisions = { currentRevision: `${name}-${generation}`, updateRevision: `${name}-${generation}` };
      return { ...replicaCounts(object, ok), ...revisions, currentReplicas: replicas, updatedReplicas: replicas };
    },
  },
  {
    kind: kindOf('apps/v1', 'DaemonSet'),
    isDone: (object) => isCurrent(object) && object.status.numberReady === 1,
    status: ({ metadata }, ok) => ({
      observedGeneration: metadata.generation,
      desiredNumberScheduled: 1,
      currentNumberScheduled: 1,
      updatedNumberScheduled: 1,
      numberReady: Number(ok),
      numberAvailable: Number(ok),
    }),
  },
  {
    kind: kindOf('batch/v1', 'Job'),
    isDone: (job) => job.spec.suspend === true || hasCondition(job, 'Complete') || hasCondition(job, 'Failed'),
    // The API server accepts a final condition only beside the one that leads to it.
    status: ({ spec: { completions = 1, completionMode } }, ok, now) =>
      ok
        ? {
            startTime: now,
            completionTime: now,
            succeeded: completions,
            ...(completionMode === 'Indexed' && { completedIndexes: completions > 1 ? `0-${completions - 1}` : '0' }),
            conditions: ['SuccessCriteriaMet', 'Complete'].map((type) =>
              condition(type, true, 'CompletionsReached', now),
            ),
          }
        : {
            startTime: now,
            failed: 1,
            conditions: ['FailureTarget', 'Failed'].map((type) => ({
              ...condition(type, true, 'BackoffLimitExceeded', now),
              message: FAILURE,
            })),
          },
  },
  {
    kind: kindOf('v1', 'Pod'),
    isDone: ({ status }) => status.phase !== 'Pending',
    status: ({ metadata, spec }, ok, now) => {
      if (!ok) return { phase: 'Failed', message: FAILURE };
      const ends = spec.restartPolicy !== 'Always' || metadata.annotations?.['helm.sh/hook'] !== undefined;
      // A Pod that has ended is marked Ready too, because Helm 3's --wait checks nothing else.
      return { phase: ends ? 'Succeeded' : 'Running', conditions: [condition('Ready', true, 'MarkedReady', now)] };
    },
  },
  {
    kind: kindOf('v1', 'PersistentVolumeClaim'),
    isDone: ({ status }) => status.phase === 'Bound',
    status: (_claim, ok) => ({ phase: ok ? 'Bound' : 'Lost' }),
  },
  {
    kind: kindOf('v1', 'Service'),
    isDone: ({ spec, status }) => spec.type !== 'LoadBalancer' || Boolean(status.loadBalancer?.ingress?.length),
    status: (_service, ok) => (ok ? { loadBalancer: { ingress: [{ ip: LOAD_BALANCER_IP }] } } : {}),
  },
];
