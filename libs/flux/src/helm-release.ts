import type { OwnerRef } from '@belay/api';
import { objectMetaSchema, type Kind, type ObjectRef } from '@belay/k8s';
import * as z from 'zod';
import { FINALIZER_MANAGER, FLUX_FINALIZER } from './names';

/** Flux may change its schema, so a field that we cannot parse counts as absent and does not hide the object. */
export const lenient = <T extends z.ZodType>(schema: T): z.ZodOptional<z.ZodCatch<z.ZodOptional<T>>> =>
  schema.optional().catch(undefined).optional();

/** To Flux an empty string is an unset one. */
export const text = lenient(z.string().min(1));

const suspendManagerSchema = z.object({
  manager: z.string().default(''),
  fieldsV1: z.object({ 'f:spec': z.object({ 'f:suspend': z.object({}) }) }),
});

const finalizerManagerSchema = z.object({
  manager: z.literal(FINALIZER_MANAGER),
  fieldsV1: z.object({
    'f:metadata': z.object({ 'f:finalizers': z.object({ [`v:"${FLUX_FINALIZER}"` as const]: z.object({}) }) }),
  }),
});

const managerSchema = z.union([suspendManagerSchema, finalizerManagerSchema]);

const metadataSchema = objectMetaSchema.extend({
  namespace: z.string(),
  /** Only the entries that hold `spec.suspend`, or Flux's finalizer if Belay added it, and only those fields. */
  managedFields: lenient(
    z.array(z.unknown()).transform((entries) => entries.flatMap((one) => managerSchema.safeParse(one).data ?? [])),
  ),
});

// The fields that locate or suspend the release are parsed strictly, because a guess could repair the wrong release.
const specSchema = z.object({
  suspend: z.boolean().optional(),
  releaseName: z.string().optional(),
  targetNamespace: z.string().optional(),
  storageNamespace: z.string().optional(),
  serviceAccountName: z.string().optional(),
  kubeConfig: z.object({ secretRef: lenient(z.object({ name: z.string(), key: text })) }).optional(),
  timeout: text,
  uninstall: lenient(z.object({ timeout: text })),
});

const conditionSchema = z.object({
  type: z.string(),
  status: z.string(),
  reason: text,
  message: text,
  observedGeneration: lenient(z.number()),
});

const snapshotSchema = z.object({
  name: z.string(),
  namespace: text,
  version: lenient(z.number()),
  status: text,
  chartName: text,
  chartVersion: text,
});

const statusSchema = z.object({
  observedGeneration: lenient(z.number()),
  conditions: lenient(z.array(conditionSchema)),
  storageNamespace: text,
  lastHandledReconcileAt: text,
  /** The HelmChart that Flux made for it, until Flux has deleted that. */
  helmChart: text,
  /** Newest first. */
  history: lenient(z.array(snapshotSchema)),
  inventory: lenient(z.object({ entries: z.array(z.object({ id: z.string(), v: z.string() })) })),
});

const helmReleaseSchema = z.object({
  metadata: metadataSchema,
  spec: specSchema.default({}),
  status: statusSchema.default({}),
});

/** The fields that Belay reads. The values are not among them. */
export type HelmRelease = z.infer<typeof helmReleaseSchema>;
export type FluxCondition = z.infer<typeof conditionSchema>;

export const HelmReleases: Kind<HelmRelease> = {
  apiVersion: 'helm.toolkit.fluxcd.io/v2',
  kind: 'HelmRelease',
  plural: 'helmreleases',
  namespaced: true,
  schema: helmReleaseSchema,
};

export function ownerRefOf({ metadata: { namespace, name, uid } }: HelmRelease): OwnerRef {
  return { kind: HelmReleases.kind, namespace, name, uid };
}

export function conditionOf({ status }: HelmRelease, type: string): FluxCondition | undefined {
  return status.conditions?.find((condition) => condition.type === type);
}

/** Whether Flux has reconciled the current generation, which a deletion raises too. */
export function isObserved({ metadata, status }: HelmRelease): boolean {
  return status.observedGeneration === metadata.generation;
}

/** The objects of the release, as Flux last listed them. */
export function inventoryOf({ status }: HelmRelease): ObjectRef[] {
  return (status.inventory?.entries ?? []).flatMap(({ id, v }) => {
    const [, namespace, name, group, kind] = /^([^_]*)_(.+)_([^_]*)_([^_]+)$/.exec(id) ?? [];
    if (!name || !kind) return [];
    // Flux writes the colons in the names of RBAC objects as two underscores.
    const ref = { apiVersion: group ? `${group}/${v}` : v, kind, name: name.replaceAll('__', ':') };
    return namespace ? { ...ref, namespace } : ref;
  });
}
