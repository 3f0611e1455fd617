import { objectMetaSchema, parseJson } from '@belay/k8s';
import * as z from 'zod';

const ENVELOPE = { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview' } as const;

const managedFieldsEntrySchema = z.looseObject({
  manager: z.string().optional(),
  operation: z.string().optional(),
  apiVersion: z.string().optional(),
  subresource: z.string().optional(),
  time: z.string().optional(),
  fieldsV1: z.record(z.string(), z.unknown()).optional(),
});

export const managedFieldsSchema = z.array(managedFieldsEntrySchema).optional();

/** The server has not yet filled in its part of the metadata. Older ones send a missing time as null. */
const admittedSchema = z.looseObject({
  metadata: objectMetaSchema
    .partial()
    .extend({ creationTimestamp: z.string().nullish(), managedFields: managedFieldsSchema }),
  spec: z.unknown().optional(),
});

const group = z.string().default('');

const requestSchema = z.object({
  uid: z.string().max(128),
  operation: z.enum(['CREATE', 'UPDATE', 'DELETE']),
  kind: z.object({ kind: z.string() }),
  resource: z.object({ group, version: z.string(), resource: z.string() }),
  subResource: z.string().optional(),
  namespace: z.string().optional(),
  userInfo: z.object({ username: z.string().default('') }),
  dryRun: z.boolean().default(false),
  object: admittedSchema.nullish(),
  oldObject: admittedSchema.nullish(),
});

const reviewSchema = z.object({
  apiVersion: z.literal(ENVELOPE.apiVersion),
  kind: z.literal(ENVELOPE.kind),
  request: requestSchema,
});

export type AdmissionRequest = z.infer<typeof requestSchema>;
export type Admitted = z.infer<typeof admittedSchema>;
export type ManagedFieldsEntry = z.infer<typeof managedFieldsEntrySchema>;

/** RFC 6902. `add` also replaces. */
export type PatchOperation = { op: 'add'; path: string; value: unknown } | { op: 'remove'; path: string };

export const OUTCOMES = ['untouched', 'kept', 'skipped', 'stale', 'warned', 'denied'] as const;

export interface AdmissionResponse {
  /** The label value of the metrics. */
  outcome: (typeof OUTCOMES)[number];
  /** Why the write is refused. Without it, the write is allowed. */
  denial?: string;
  patch?: PatchOperation[];
  warnings?: string[];
}

export const UNTOUCHED: AdmissionResponse = { outcome: 'untouched' };

/** A problem never quotes the body, which holds users' values. */
export function parseReview(body: Buffer): { request: AdmissionRequest } | { problem: string } {
  const json = parseJson(body.toString());
  if (json === undefined) return { problem: 'The body is not JSON.' };
  const review = reviewSchema.safeParse(json);
  if (review.success) return { request: review.data.request };
  // Below this depth the path is made of the sender's own keys.
  const field = review.error.issues[0]?.path.slice(0, 4).join('.') || 'content';
  return { problem: `The body is not an ${ENVELOPE.kind} of ${ENVELOPE.apiVersion}: it has no valid ${field}.` };
}

export function answerTo({ uid }: AdmissionRequest, { denial, patch = [], warnings }: AdmissionResponse): object {
  return {
    ...ENVELOPE,
    response: {
      uid,
      allowed: denial === undefined,
      ...(denial !== undefined && { status: { code: 403, reason: 'Forbidden', message: denial } }),
      ...(patch.length > 0 && { patchType: 'JSONPatch', patch: Buffer.from(JSON.stringify(patch)).toString('base64') }),
      warnings,
    },
  };
}
