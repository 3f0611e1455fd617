import { objectMetaSchema, parseJson, type Kind } from '@belay/k8s';
import * as z from 'zod';
import { entryChartSchema } from './chart-source';
import type { Definition } from './definition';
import { conditionsSchema, DNS_LABEL, immutable, LABEL_KEY, labelValue, objectName, ready, rules } from './fields';
import { API_VERSION, GROUP } from './names';
import { valuesSchema } from './rendering';
import { rolloutSchema, rolloutStatusSchema } from './rollout';
import { templateSpecSchema } from './template';

/** The reasons of a CatalogEntry's `Ready` condition, and what each means. */
export const ENTRY_REASONS = {
  Served: "The kind is served, with the schema of today's chart, and the rollout has finished.",
  Progressing: 'The API server does not serve the CRD yet, or a stage is taking a change or soaking.',
  AwaitingApproval: 'The stage in `status.stage` waits for `belay approve`.',
  Halted: 'The change has broken an instance. No other gets it until that one recovers or the entry changes.',
  Blocked: 'The rollout waits only for instances that cannot take the change.',
  Suspended: '`spec.suspend` holds a change back.',
  InvalidTemplate: 'The template has an unknown variable, or gives no valid Release. No instance gets it.',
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

const templateSchema = z.object({
  spec: templateSpecSchema(
    'instance[.]name',
    ['chart', 'releaseName', 'targetNamespace', 'createNamespace', 'kubeConfig', 'suspend'],
    [
      {
        rule: "!has(self.serviceAccountName) || !self.serviceAccountName.contains('${')",
        message: 'serviceAccountName takes no variable, or a tenant could choose the identity by naming an instance',
      },
    ],
  )
    .optional()
    .describe(
      "A Release's spec without its chart, its target and `suspend`. Its strings may have `${instance.name}`. An instance's values win over its `values`.",
    ),
});

/** What of an entry goes by stages. */
const stagedSchema = z.object({
  chart: entryChartSchema,
  overrideValues: valuesSchema.optional(),
  serviceAccountName: objectName.optional(),
  template: templateSchema.optional(),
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
    chart: entryChartSchema.describe('Where the chart comes from. A change reaches the instances by `rollout`.'),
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
    template: templateSchema.optional().describe("Further fields of its instances' Releases."),
    rollout: rolloutSchema
      .optional()
      .describe(
        'How a change reaches the instances, which are its members. Without `maxUnavailable` it starts with one, and doubles up to 25%.',
      ),
    suspend: z
      .boolean()
      .optional()
      .describe("Give a change of the entry to no further instance. Tenants' edits go on."),
  })
  .meta(rules(...['group', 'version', 'kind', 'plural', 'releasePrefix'].map((field) => immutable(field, WHY_FIXED))));

const revisionSchema = z.object({
  id: z.string().describe("A hash of the rest, which a Release's `catalogRef.revision` names."),
  chartVersion: z.string().describe('The version that its chart resolved to.'),
  chartDigest: z.string().optional().describe('The digest of its chart, if that is in a ConfigMap.'),
  // As an object, it would lose the nulls of its values in a merge patch.
  spec: z.string().describe("The entry's `chart`, `overrideValues`, `serviceAccountName` and `template`, as JSON."),
});

export type EntryRevision = Omit<z.infer<typeof revisionSchema>, 'spec'> & { spec: z.infer<typeof stagedSchema> };

const count = (description: string): z.ZodOptional<z.ZodNumber> => z.number().int().optional().describe(description);

const statusSchema = z.object({
  observedGeneration: z.number().int().default(-1).describe('The generation that this status is about.'),
  chartName: z.string().optional().describe('The name of the chart that the schema was last taken from.'),
  chartVersion: z.string().optional().describe('Its version.'),
  instances: count('How many instances there are.'),
  updated: count("How many of them have been given today's entry, and are not pinned to another version."),
  ready: count("How many of them are `Ready`, with today's entry or an earlier one."),
  stage: z.string().optional().describe('The stage that the rollout is at, until it has finished.'),
  rollout: rolloutStatusSchema.optional().describe('Where the rollout stands.'),
  revisions: z
    .array(revisionSchema)
    .optional()
    .describe('What is rolled out, followed by the earlier revisions that stages or instances still have.'),
  conditions: conditionsSchema,
});

const bodySchema = z.object({
  spec: specSchema.describe('The kind, and the chart behind it.'),
  status: statusSchema.prefault({}).describe('Whether the kind is served, and where its rollout stands.'),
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

const parsedRevisions = new WeakMap<object, EntryRevision[]>();

/** The revisions in an entry's status, today's first. Each instance asks, so they are parsed once. */
export function entryRevisionsOf({ status }: CatalogEntry): EntryRevision[] {
  const { revisions = [] } = status;
  const parsed =
    parsedRevisions.get(revisions) ??
    revisions.flatMap((revision) => {
      const spec = stagedSchema.safeParse(parseJson(revision.spec)).data;
      return spec ? { ...revision, spec } : [];
    });
  parsedRevisions.set(revisions, parsed);
  return parsed;
}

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
    { name: 'Instances', type: 'integer', jsonPath: '.status.instances' },
    { name: 'Updated', type: 'integer', jsonPath: '.status.updated' },
    { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
    { name: 'Stage', type: 'string', jsonPath: '.status.stage', priority: 1 },
    { name: 'Message', type: 'string', jsonPath: ready('message'), priority: 1 },
  ],
};
