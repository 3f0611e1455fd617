import { objectMetaSchema, type Kind } from '@belay/k8s';
import * as z from 'zod';
import type { Definition } from './definition';
import { conditionsSchema, immutable, MAX_RELEASE_NAME, ready, rules } from './fields';
import { labelSelectorSchema } from './label-selector';
import { API_VERSION } from './names';
import { valuesSchema } from './rendering';
import { rolloutSchema, rolloutStatusSchema } from './rollout';
import { templateSpecSchema } from './template';

/** The reasons of a ReleaseSet's `Ready` condition, and what each means. */
export const SET_REASONS = {
  RolledOut: "Every selected cluster has today's template, and is `Ready`.",
  Progressing: 'A stage is taking the change, or soaking.',
  AwaitingApproval: 'The stage in `status.stage` waits for `belay approve`.',
  Halted: 'A cluster has failed with the change. No other gets it until that one recovers or the template changes.',
  Blocked: 'The rollout waits only for clusters that cannot take the change, such as those that do not answer.',
  ClustersNotReady: 'The rollout has finished, and some clusters are not `Ready` now.',
  NoClusters: 'The selector selects no cluster.',
  Suspended: '`spec.suspend` holds a change back.',
  InvalidTemplate: 'The template has an unknown variable, or gives no valid Release for some clusters.',
  ChartUnavailable: 'The range of chart versions cannot be resolved.',
  Deleting: 'The set is being deleted, and waits for its Releases to go.',
} as const;

export type SetReason = keyof typeof SET_REASONS;

const templateSpec = templateSpecSchema(
  'cluster[.](name|labels[.][^}]+)',
  ['kubeConfig'],
  [
    immutable('releaseName', 'Helm cannot move a release. Create a second set with the new name'),
    { rule: '!has(self.suspend) || !self.suspend', message: "suspend does not belong in a template; use the set's" },
  ],
);

const overrideSchema = z.object({
  selector: labelSelectorSchema.describe('A label selector for the clusters. An empty one selects none.'),
  values: valuesSchema.describe(
    "Merged over the template's `values`, so its `valuesYaml` still wins. It may have the same variables.",
  ),
});

const specSchema = z.object({
  clusters: z
    .object({
      selector: labelSelectorSchema.describe(
        "A label selector for kubeconfig Secrets (key `value`) and Cluster API Clusters in the set's namespace. An empty one selects none.",
      ),
    })
    .describe('The clusters that get a Release.'),
  template: z
    .object({
      spec: templateSpec.describe(
        "A Release's spec without `kubeConfig`. Its strings may have `${cluster.name}` and `${cluster.labels.KEY}`. `releaseName` defaults to the set's name.",
      ),
    })
    .describe('What each cluster gets.'),
  overrides: z.array(overrideSchema).max(64).optional().describe('Values for some clusters. A later entry wins.'),
  rollout: rolloutSchema.optional().describe('How a change reaches the clusters, which are its members.'),
  whenUnselected: z
    .enum(['Keep', 'Uninstall', 'Orphan'])
    .default('Keep')
    .describe('What becomes of the Release of a cluster that still exists, and is no longer selected.'),
  suspend: z.boolean().optional().describe('Create, change and delete no Release. The set can still be deleted.'),
});

const count = (description: string): z.ZodOptional<z.ZodNumber> => z.number().int().optional().describe(description);

const statusSchema = z.object({
  observedGeneration: z.number().int().default(-1).describe('The generation that this status is about.'),
  clusters: count('How many clusters are selected.'),
  updated: count("How many of them have been given today's template."),
  ready: count('How many of them are `Ready`, with that template or an earlier one.'),
  stage: z.string().optional().describe('The stage that the rollout is at, until it has finished.'),
  chart: z
    .object({
      source: z.string().describe("A hash of the template's `chart`."),
      version: z.string().describe('The version that its range resolves to.'),
    })
    .optional()
    .describe('The version that the Releases are pinned to, if the template has a range.'),
  selector: z.string().optional().describe('A hash of the last selector that selected a cluster.'),
  unselected: z
    .array(z.string())
    .optional()
    .describe('The first 100 clusters that are not selected, and keep their Release.'),
  rollout: rolloutStatusSchema.optional().describe('Where the rollout stands.'),
  conditions: conditionsSchema,
});

const bodySchema = z.object({
  spec: specSchema.describe('The clusters, and the release that is wanted on them.'),
  status: statusSchema.prefault({}).describe('What Belay found, derived from the Releases.'),
});

const releaseSetSchema = bodySchema.extend({ metadata: objectMetaSchema.extend({ namespace: z.string() }) });

export type ReleaseSet = z.infer<typeof releaseSetSchema>;

export const ReleaseSets: Kind<ReleaseSet> = {
  apiVersion: API_VERSION,
  kind: 'ReleaseSet',
  plural: 'releasesets',
  namespaced: true,
  schema: releaseSetSchema,
};

export const releaseSetDefinition: Definition = {
  kind: ReleaseSets,
  body: bodySchema.describe('Keeps a Release for each selected cluster, and rolls changes out in stages.').meta(
    rules(
      {
        rule: 'size(self.metadata.name) <= 63',
        message: 'the name goes into a label, which holds at most 63 characters: shorten it',
      },
      {
        rule: `has(self.spec.template.spec.releaseName) || size(self.metadata.name) <= ${MAX_RELEASE_NAME}`,
        message: `Helm allows a release name of at most ${MAX_RELEASE_NAME} characters: shorten the name, or set spec.template.spec.releaseName`,
      },
    ),
  ),
  columns: [
    { name: 'Ready', type: 'string', jsonPath: ready('status') },
    { name: 'Reason', type: 'string', jsonPath: ready('reason') },
    { name: 'Clusters', type: 'integer', jsonPath: '.status.clusters' },
    { name: 'Updated', type: 'integer', jsonPath: '.status.updated' },
    { name: 'Ready Clusters', type: 'integer', jsonPath: '.status.ready' },
    { name: 'Stage', type: 'string', jsonPath: '.status.stage' },
    { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
    { name: 'Message', type: 'string', jsonPath: ready('message'), priority: 1 },
  ],
};
