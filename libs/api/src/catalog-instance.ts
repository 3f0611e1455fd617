import { objectMetaSchema, type CustomResourceDefinition, type Kind } from '@belay/k8s';
import * as z from 'zod';
import { pluralOf, type CatalogEntry } from './catalog-entry';
import type { Definition } from './definition';
import { conditionsSchema, ready } from './fields';
import { valuesSchema } from './rendering';

/** The reasons of an instance's `Ready` condition that are not its Release's. */
export const INSTANCE_REASONS = {
  EntryMissing: 'The instance is new or has changed, and its kind has no CatalogEntry. What is deployed stays.',
  InvalidPin: 'The entry does not offer the version in `belay.dev/chart-version`. The chart version stays as it is.',
  ReleaseConflict: 'A Release of that name exists, and the catalog did not make it for this instance.',
  ReleaseRefused: 'The API server refuses the Release, for its name, a quota or a policy.',
} as const;

export type InstanceReason = keyof typeof INSTANCE_REASONS;

const statusSchema = z.object({
  observedGeneration: z.number().int().default(-1).describe('The generation that this status is about.'),
  release: z.string().optional().describe('The name of its Release, in the same namespace.'),
  revision: z.number().int().optional().describe("The newest revision in Helm's storage."),
  chartVersion: z.string().optional().describe('The chart version of that revision.'),
  conditions: conditionsSchema,
});

const bodySchema = z.object({ status: statusSchema.prefault({}).describe('What its Release reports.') });

const instanceSchema = bodySchema.extend({
  metadata: objectMetaSchema.extend({ namespace: z.string() }),
  spec: valuesSchema.optional(),
});

/** An object of a kind that the catalog made. Its `spec` is the chart's values. */
export type Instance = z.infer<typeof instanceSchema>;
export type InstanceStatus = Instance['status'];

/** What the CRDs of all such kinds share: all but the spec. */
export const instanceDefinition: Omit<Definition, 'kind'> = {
  body: bodySchema,
  columns: [
    { name: 'Ready', type: 'string', jsonPath: ready('status') },
    { name: 'Reason', type: 'string', jsonPath: ready('reason') },
    { name: 'Revision', type: 'integer', jsonPath: '.status.revision' },
    { name: 'Version', type: 'string', jsonPath: '.status.chartVersion' },
    { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
    { name: 'Release', type: 'string', jsonPath: '.status.release', priority: 1 },
    { name: 'Message', type: 'string', jsonPath: ready('message'), priority: 1 },
  ],
};

/** For a reader who may not read CRDs. */
export function instanceKindOf({ spec }: CatalogEntry): Kind<Instance> {
  const apiVersion = `${spec.group}/${spec.version}`;
  return { apiVersion, kind: spec.kind, plural: pluralOf(spec), namespaced: true, schema: instanceSchema };
}

export function instancesOf({ spec: { group, names, versions } }: CustomResourceDefinition): Kind<Instance> {
  const version = versions.find(({ storage }) => storage)?.name;
  return {
    apiVersion: `${group}/${version}`,
    kind: names.kind,
    plural: names.plural,
    namespaced: true,
    schema: instanceSchema,
  };
}
