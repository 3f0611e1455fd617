import { HelmReleases } from '@belay/flux';
import { objectMetaSchema, type Kind } from '@belay/k8s';
import * as z from 'zod';

const text = z.string().optional();
const action = z
  .object({ timeout: text, disableWait: z.boolean().optional(), keepHistory: z.boolean().optional() })
  .optional();

const snapshotSchema = z.looseObject({
  name: z.string(),
  namespace: z.string(),
  version: z.number(),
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
    chartRef: z.object({ name: z.string(), namespace: text }),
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
      upgradeFailures: z.number().optional(),
      lastAttemptedRevision: text,
      lastAttemptedConfigDigest: text,
      lastHandledReconcileAt: text,
      lastHandledResetAt: text,
    })
    .default({}),
});

/** A HelmRelease with the fields that the stand-in reads and writes. It ignores the rest. */
export type Subject = z.infer<typeof schema>;
export const Subjects: Kind<Subject> = { ...HelmReleases, schema };

export function setCondition(subject: Subject, type: string, holds: boolean, reason: string, message: string): void {
  const status = holds ? 'True' : 'False';
  const observedGeneration = subject.metadata.generation;
  const condition = { type, status, reason, message, observedGeneration, lastTransitionTime: now() };
  dropCondition(subject, type);
  subject.status.conditions?.push(condition);
}

export function dropCondition({ status }: Subject, type: string): void {
  status.conditions = (status.conditions ?? []).filter((condition) => condition.type !== type);
}

export function now(): string {
  return new Date().toISOString().replace(/\.\d+Z$/, 'Z');
}
