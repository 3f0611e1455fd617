import { objectMetaSchema, type Kind } from '@belay/k8s';
import * as z from 'zod';
import type { Definition } from './definition';
import { rules } from './fields';
import { API_VERSION, GROUP } from './names';

/** What no policy may name. With no `resources`, that is the whole group. */
const REFUSED: { group: string; resources?: string[]; why: string }[] = [
  { group: '', resources: ['secrets'], why: 'Secrets cannot be guarded: their contents would be sent to the guard' },
  { group: 'authentication.k8s.io', why: 'reviews cannot be guarded: they hold credentials and are not stored' },
  { group: 'authorization.k8s.io', why: 'reviews cannot be guarded: they are not stored' },
  { group: 'coordination.k8s.io', why: 'Leases cannot be guarded: leader election must never wait for a webhook' },
  { group: 'admissionregistration.k8s.io', why: 'this group cannot be guarded: the API server sends it to no webhook' },
  {
    group: GROUP,
    resources: ['ownerships', 'metadatapolicies'],
    why: 'this resource cannot be guarded: Belay must be able to run, and be repaired, without the guard',
  },
];

const resourceSchema = z
  .object({
    group: z
      .string()
      .max(253)
      .regex(/^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$/)
      .default('')
      .describe('The API group, with no version and no wildcard. Empty for the core group.'),
    resource: z
      .string()
      .max(63)
      .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
      .describe('The plural in lower case, as `kubectl api-resources` prints it. No wildcard and no subresource.'),
  })
  // The guard holds to the list even where someone has edited the rules out of the CRD.
  .superRefine(({ group, resource }, context) => {
    const refusal = REFUSED.find((entry) => entry.group === group && (entry.resources?.includes(resource) ?? true));
    if (refusal) context.addIssue(refusal.why);
  })
  .meta(
    rules(
      ...REFUSED.map(({ group, resources, why }) => ({
        rule: `self.group != '${group}'${resources ? ` || !(self.resource in ${JSON.stringify(resources)})` : ''}`,
        message: why,
      })),
    ),
  );

/** A key of a label or an annotation, or the start of one. */
const keys = z
  .array(
    z
      .string()
      .max(317)
      .regex(/^[a-zA-Z0-9][-a-zA-Z0-9_./]*$/),
  )
  .max(64);

const specSchema = z.object({
  resources: z.array(resourceSchema).min(1).max(64).describe('What to guard, in every version and namespace.'),
  ownedPrefixes: keys
    .optional()
    .describe("Labels and annotations whose keys start with one of these are the writer's own, and are not kept."),
  liveLabels: keys.optional().describe('Labels whose stored value wins over the one in the write.'),
  keepSuspend: z.boolean().default(true).describe('Whether `spec.suspend` is kept when the write does not state it.'),
});

const bodySchema = z.object({ spec: specSchema.describe('What to guard, and how.') });

const policySchema = bodySchema.extend({ metadata: objectMetaSchema });

export type MetadataPolicy = z.infer<typeof policySchema>;

export const MetadataPolicies: Kind<MetadataPolicy> = {
  apiVersion: API_VERSION,
  kind: 'MetadataPolicy',
  plural: 'metadatapolicies',
  namespaced: false,
  schema: policySchema,
};

export const metadataPolicyDefinition: Definition = {
  kind: MetadataPolicies,
  body: bodySchema.describe(
    'Has the metadata guard keep what a full replace would drop. Release and HelmRelease are guarded without one.',
  ),
  columns: [{ name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' }],
};
