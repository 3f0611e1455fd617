import { objectMetaSchema, type Kind } from '@belay/k8s';
import * as z from 'zod';
import { entryChartSchema } from './chart-source';
import type { Definition } from './definition';
import { conditionsSchema, DNS_LABEL, immutable, LABEL_KEY, labelValue, objectName, ready, rules } from './fields';
import { API_VERSION, GROUP } from './names';
import { valuesSchema } from './rendering';

/** The reasons of a CatalogEntry's `Ready` condition, and what each means. */
export const ENTRY_REASONS = {
  Served: "The kind is served, with the schema of today's chart.",
  Progressing: 'The CRD is written, and the API server does not serve it yet.',
  ChartUnavailable: 'The chart cannot be fetched or read. A CRD that exists keeps its schema.',
  InvalidSchema: "The chart's `values.schema.json` or `values.yaml` is broken. A CRD that exists keeps its schema.",
  KindConflict: 'The CRD, or one of its names, belongs to something else.',
  KindRefused: 'The API server refuses the CRD.',
  AccessDenied: 'The catalog has no permission on the instances of the kind.',
} as const;

export type EntryReason = keyof typeof ENTRY_REASONS;

const WHY_FIXED = 'instances and their Releases depend on it. Create a second entry';
const RESERVED_GROUPS = ['k8s.io', 'kubernetes.io'];

const labelsSchema = z.record(z.string(), labelValue).meta({
  maxProperties: 32,
  ...rules(
    {
      rule: `self.all(key, key.matches('${LABEL_KEY}'))`,
      message: 'each key must be the key of a label',
    },
    {
      rule: `self.all(key, !key.startsWith('${GROUP}/'))`,
      message: `labels under ${GROUP}/ are Belay's own`,
    },
  ),
});

const specSchema = z
  .object({
    group: z
      .string()
      .max(63)
      .regex(new RegExp(`^${DNS_LABEL}(\\.${DNS_LABEL})+$`))
      .meta(
        rules({
          rule: `self != '${GROUP}' && !${JSON.stringify(RESERVED_GROUPS)}.exists(own, ('.' + self).endsWith('.' + own))`,
          message: "must be a domain of your own, not one of Kubernetes' or Belay's",
        }),
      )
      .describe('The API group of the new kind, such as `apps.example.com`. Immutable.'),
    version: z
      .string()
      .max(63)
      .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
      .default('v1alpha1')
      .describe("The API version of the new kind, not the chart's. Immutable."),
    kind: z
      .string()
      .max(59)
      .regex(/^[A-Z][a-zA-Z0-9]*$/)
      .describe('The name of the new kind, such as `Postgres`. Immutable.'),
    plural: z
      .string()
      .max(63)
      .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
      .optional()
      .describe('Its plural. Default: the kind in lower case, with `s`, `es` or `ies`. Immutable.'),
    chart: entryChartSchema.describe('Where the chart comes from. A change upgrades every instance.'),
    releasePrefix: z
      .string()
      .max(40)
      .regex(new RegExp(`^(${DNS_LABEL}\\.)*([a-z0-9][-a-z0-9]*)?$`))
      .default('')
      .describe("Goes before an instance's name to make the name of its Release. Immutable."),
    labels: labelsSchema.optional().describe('Labels for each Release.'),
    overrideValues: valuesSchema
      .optional()
      .describe("Values that win over each instance's. Tenants can read them in their Release."),
    serviceAccountName: objectName
      .optional()
      .describe("The ServiceAccount, in the instance's namespace, that deploys it. Default: as for a Release."),
  })
  .meta(rules(...['group', 'version', 'kind', 'plural', 'releasePrefix'].map((field) => immutable(field, WHY_FIXED))));

const statusSchema = z.object({
  observedGeneration: z.number().int().default(-1).describe('The generation that this status is about.'),
  chartName: z.string().optional().describe('The name of the chart that the schema was last taken from.'),
  chartVersion: z.string().optional().describe('Its version.'),
  conditions: conditionsSchema,
});

const bodySchema = z.object({
  spec: specSchema.describe('The kind, and the chart behind it.'),
  status: statusSchema.prefault({}).describe('Whether the kind is served.'),
});

const entrySchema = bodySchema.extend({ metadata: objectMetaSchema });

export type CatalogEntry = z.infer<typeof entrySchema>;

export const CatalogEntries: Kind<CatalogEntry> = {
  apiVersion: API_VERSION,
  kind: 'CatalogEntry',
  plural: 'catalogentries',
  namespaced: false,
  schema: entrySchema,
};

/** It names a CRD, so the rule never changes. */
export function pluralOf({ kind, plural }: Pick<CatalogEntry['spec'], 'kind' | 'plural'>): string {
  const singular = kind.toLowerCase();
  if (plural !== undefined) return plural;
  if (/(s|x|z|ch|sh)$/.test(singular)) return `${singular}es`;
  return /[^aeiou]y$/.test(singular) ? `${singular.slice(0, -1)}ies` : `${singular}s`;
}

export const catalogEntryDefinition: Definition = {
  kind: CatalogEntries,
  body: bodySchema.describe('Offers a chart as a kind of its own. Each instance of that kind becomes a Release.').meta(
    rules({
      rule: 'size(self.metadata.name) <= 63',
      message: 'the name goes into a label, which holds at most 63 characters: shorten it',
    }),
  ),
  columns: [
    { name: 'Kind', type: 'string', jsonPath: '.spec.kind' },
    { name: 'Group', type: 'string', jsonPath: '.spec.group' },
    { name: 'Ready', type: 'string', jsonPath: ready('status') },
    { name: 'Reason', type: 'string', jsonPath: ready('reason') },
    { name: 'Chart', type: 'string', jsonPath: '.status.chartName' },
    { name: 'Version', type: 'string', jsonPath: '.status.chartVersion' },
    { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
    { name: 'Message', type: 'string', jsonPath: ready('message'), priority: 1 },
  ],
};
