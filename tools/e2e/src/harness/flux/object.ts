import { HelmReleases } from '@belay/flux';
import { objectMetaSchema, type Kind } from '@belay/k8s';
import * as z from 'zod';

const text = z.string().optional();
const flag = z.boolean().optional();
const count = z.number().optional();
const action = z
  .object({
    timeout: text,
    disableWait: flag,
    disableHooks: flag,
    keepHistory: flag,
    replace: flag,
    remediation: z.object({ retries: count, remediateLastFailure: flag, strategy: text }).optional(),
  })
  .optional();

export const chartSpecSchema = z.object({
  chart: z.string(),
  version: z.string(),
  sourceRef: z.object({ kind: z.string(), name: z.string() }),
});

const snapshotSchema = z.looseObject({
  name: z.string(),
  namespace: z.string(),
  version: z.number(),
  status: z.string(),
  digest: z.string(),
  configDigest: z.string(),
  chartVersion: z.string(),
});

const conditionSchema = z.looseObject({
  type: z.string(),
  status: z.string(),
  reason: z.string(),
  message: z.string(),
});

const schema = z.object({
  metadata: objectMetaSchema.extend({ namespace: z.string() }),
  spec: z.object({
    chartRef: z.object({ name: z.string(), namespace: text }).optional(),
    chart: z.object({ spec: chartSpecSchema }).optional(),
    values: z.unknown().optional(),
    suspend: z.boolean().optional(),
    releaseName: text,
    targetNamespace: text,
    storageNamespace: text,
    serviceAccountName: text,
    kubeConfig: z.object({ secretRef: z.object({ name: z.string(), key: text }) }).optional(),
    timeout: text,
    install: action,
    upgrade: action,
    uninstall: action,
  }),
  status: z
    .object({
      observedGeneration: z.number().optional(),
      conditions: z.array(conditionSchema).optional(),
      storageNamespace: text,
      history: z.array(snapshotSchema).optional(),
      inventory: z.object({ entries: z.array(z.object({ id: z.string(), v: z.string() })) }).optional(),
      helmChart: text,
      installFailures: count,
      upgradeFailures: count,
      lastAttemptedGeneration: count,
      lastAttemptedReleaseAction: z.enum(['install', 'upgrade']).optional(),
      lastAttemptedRevision: text,
      lastAttemptedConfigDigest: text,
      lastHandledReconcileAt: text,
      lastHandledResetAt: text,
    })
    .default({}),
});

/** A HelmRelease with the fields that the stand-in reads and writes. It ignores the rest. */
export type ManagedHelmRelease = z.infer<typeof schema>;
export const ManagedHelmReleases: Kind<ManagedHelmRelease> = { ...HelmReleases, schema };

type ConditionStatus = 'True' | 'False' | 'Unknown';

export function setCondition(
  object: ManagedHelmRelease,
  type: string,
  status: ConditionStatus,
  reason: string,
  message: string,
): void {
  const observedGeneration = object.metadata.generation;
  const before = object.status.conditions?.find((condition) => condition.type === type);
  const lastTransitionTime = before?.status === status ? before.lastTransitionTime : now();
  // `Reconciling` and `Stalled` exclude each other.
  if (type === 'Reconciling') dropCondition(object, 'Stalled');
  if (type === 'Stalled') dropCondition(object, 'Reconciling');
  dropCondition(object, type);
  object.status.conditions?.push({ type, status, reason, message, observedGeneration, lastTransitionTime });
}

/** Sets `Released`, and `Ready` to the same. */
export function setReleased(
  object: ManagedHelmRelease,
  status: ConditionStatus,
  reason: string,
  message: string,
): void {
  for (const type of ['Released', 'Ready']) setCondition(object, type, status, reason, message);
}

export function dropCondition({ status }: ManagedHelmRelease, type: string): void {
  status.conditions = (status.conditions ?? []).filter((condition) => condition.type !== type);
}

export function now(): string {
  return new Date().toISOString().replace(/\.\d+Z$/, 'Z');
}
