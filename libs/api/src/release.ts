import { objectMetaSchema, type Kind } from '@belay/k8s';
import * as z from 'zod';
import { crdPolicySchema, installSchema, remediationSchema, rollbackSchema, upgradeSchema } from './actions';
import { planSchema } from './approval';
import { causeSchema } from './cause';
import { chartSourceSchema } from './chart-source';
import type { Definition } from './definition';
import {
  conditionsSchema,
  dataKey,
  duration,
  helmReleaseName,
  immutable,
  namespaceName,
  objectName,
  objectRefSchema,
  ready,
  rules,
  timestamp,
} from './fields';
import { healthStatusSchema } from './health';
import { API_VERSION } from './names';
import {
  commonMetadataSchema,
  fluxSchema,
  postRendererSchema,
  targetSchema,
  valuesReferenceSchema,
  valuesSchema,
} from './rendering';

const HOW_TO_MOVE =
  'Helm cannot move a release. Create a second Release with the new value, then delete this one once that is Ready';

export const deletionPolicySchema = z.enum(['Uninstall', 'Orphan']);

export const deletionSchema = z.object({
  policy: deletionPolicySchema
    .default('Uninstall')
    .describe('`Orphan` leaves the workload running, and lists it on the Ownership record.'),
  skipHooks: z.boolean().default(false).describe("Uninstall without the chart's delete hooks."),
  timeout: duration('1s').optional().describe('The limit for each delete hook and wait, in place of `spec.timeout`.'),
  orphanAfter: duration('0s')
    .optional()
    .describe('Give up a blocked uninstall this long after the deletion, and record what is left. Unset: never.'),
});

const dependencySchema = z
  .object({
    apiVersion: z
      .string()
      .max(317)
      .regex(/^([a-z0-9][-.a-z0-9]*\/)?[a-z0-9][-a-z0-9]*$/)
      .optional()
      .describe('With `kind`: the API version of the object.'),
    kind: z
      .string()
      .max(63)
      .regex(/^[A-Za-z][-A-Za-z0-9]*$/)
      .optional()
      .describe("The kind of an object in the release's cluster, which is read as its identity. Unset: a Release."),
    name: z
      .string()
      .max(253)
      .regex(/^[^./%][^/%]*$/)
      .describe('Its name.'),
    namespace: namespaceName
      .optional()
      .describe("Its namespace. Default: this Release's, or the target namespace for an object in a remote cluster."),
  })
  .meta(
    rules(
      {
        rule: 'has(self.apiVersion) == has(self.kind)',
        message: 'give both apiVersion and kind, or neither for a Release',
      },
      {
        rule: "has(self.kind) || self.name.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')",
        message: 'the name of a Release has only lower-case letters, digits, - and .',
      },
    ),
  );

const testSchema = z.object({
  enable: z
    .boolean()
    .default(false)
    .describe("Run the chart's tests once per revision. A failure is a failed revision."),
  timeout: duration('1s').optional().describe('The limit for each test, in place of `spec.timeout`.'),
});

const expression = z.string().min(1).max(4096);

const healthRuleSchema = z.object({
  group: z.string().max(253).optional().describe('The API group. Unset: the core group.'),
  kind: z.string().min(1).max(63).describe('The kind.'),
  current: expression.describe("CEL over the object's fields that is true when it is ready."),
  failed: expression.optional().describe('CEL that is true when it has failed. It is asked first.'),
});

const healthSchema = z.object({
  ignore: z
    .array(targetSchema)
    .max(64)
    .optional()
    .describe('The objects that are not waited for, and that `Healthy` leaves out.'),
  rules: z
    .array(healthRuleSchema)
    .max(64)
    .optional()
    .describe('When objects of a kind are ready, in place of kstatus.'),
});

const ignoreRuleSchema = z.object({
  paths: z
    .array(
      z
        .string()
        .max(1024)
        .regex(/^(\/([^~]|~[01])*)?$/),
    )
    .min(1)
    .max(64)
    .describe('JSON pointers, such as `/spec/replicas`. An empty one is the whole object.'),
  target: targetSchema.optional().describe('The objects that they apply to. Unset: all.'),
});

const driftDetectionSchema = z.object({
  mode: z
    .enum(['disabled', 'warn', 'enabled'])
    .default('disabled')
    .describe('Every `interval`, `warn` reports drift, and `enabled` corrects it without a new revision.'),
  ignore: z.array(ignoreRuleSchema).max(64).default([]).describe('Fields that others may change.'),
});

export const releaseSpecSchema = z
  .object({
    chart: chartSourceSchema.describe('Where the chart comes from.'),
    releaseName: helmReleaseName
      .optional()
      .describe("The name of the Helm release. Default: the Release's name. Immutable."),
    targetNamespace: namespaceName
      .optional()
      .describe("Holds the workload and Helm's storage. Default: the Release's namespace. Immutable."),
    createNamespace: z.boolean().default(false).describe('Create the target namespace if it is missing.'),
    kubeConfig: z
      .object({
        secretRef: z
          .object({
            name: objectName.describe('A Secret in the same namespace.'),
            key: dataKey.default('value').describe('The key that holds the kubeconfig.'),
          })
          .describe('A self-contained kubeconfig: no `exec`, no file paths.'),
      })
      .optional()
      .describe('Deploy to another cluster. Immutable; the Secret may change as long as it reaches the same cluster.'),
    serviceAccountName: objectName
      .optional()
      .describe(
        "The ServiceAccount, in the Release's namespace, that deploys it. Default: `default`, or Belay's `belay-helm` in a trusted namespace, or the kubeconfig's own user.",
      ),
    valuesFrom: z
      .array(valuesReferenceSchema)
      .max(64)
      .optional()
      .describe('Values from Secrets and ConfigMaps. A later entry overrides an earlier one.'),
    values: valuesSchema.optional().describe('Values for the chart. They override `valuesFrom`.'),
    valuesYaml: z
      .string()
      .optional()
      .describe('A values file, which overrides `values`. Use it for a `null`, which a patch of `values` would drop.'),
    postRenderers: z
      .array(postRendererSchema)
      .max(16)
      .optional()
      .describe('Changes to the rendered objects, made in order. `crds/` is not changed.'),
    commonMetadata: commonMetadataSchema
      .optional()
      .describe('Set on each rendered object after `postRenderers`, but not on its Pod template.'),
    postRenderHooks: z
      .boolean()
      .default(false)
      .describe('Apply `postRenderers`, `commonMetadata` and `flux.originLabels` to hooks too.'),
    skipSchemaValidation: z.boolean().optional().describe('Do not check the values against `values.schema.json`.'),
    flux: fluxSchema.optional().describe("Rules of Flux's helm-controller, for a release that it used to deploy."),
    crds: crdPolicySchema
      .default('Upgrade')
      .describe("What each install and upgrade does with the chart's `crds/`. None of them deletes a CRD."),
    takeOver: z.boolean().default(false).describe('May take over objects that exist, and that no live release lists.'),
    recreate: z
      .array(targetSchema)
      .max(64)
      .optional()
      .describe(
        'The objects that may be deleted and made again when a change is immutable. Never one that holds data.',
      ),
    interval: duration('1s')
      .default('10m')
      .describe('How often the source is asked for a new matching chart, and drift is looked for.'),
    timeout: duration('1s').default('5m').describe('The limit for each hook and each wait.'),
    wait: z.boolean().default(true).describe('Count a revision as deployed only once its workloads are ready.'),
    install: installSchema.optional().describe('What differs until the release has been deployed once.'),
    upgrade: upgradeSchema.optional().describe('What differs for an upgrade.'),
    rollback: rollbackSchema.optional().describe('What differs for a rollback.'),
    health: healthSchema.optional().describe('When objects count as ready.'),
    maxHistory: z.number().int().min(0).max(1000).default(5).describe('How many revisions are kept. 0 keeps all.'),
    // No default: the metadata guard must be able to tell "absent" from "false".
    suspend: z
      .boolean()
      .optional()
      .describe('Start no deploy and no repair. The Release keeps its ownership, and can still be deleted.'),
    adopt: z
      .boolean()
      .default(false)
      .describe('May take over a Helm release that was made outside Belay, or that another Release left orphaned.'),
    dependsOn: z
      .array(dependencySchema)
      .max(64)
      .optional()
      .describe(
        'Releases and other objects that must be ready before each install and upgrade. Deleted together with such a Release, this one goes first.',
      ),
    approval: z
      .enum(['Automatic', 'Manual', 'Deletions'])
      .default('Automatic')
      .describe(
        '`Manual`: an upgrade waits for `belay approve`. `Deletions`: only one that deletes or recreates an object does.',
      ),
    test: testSchema.prefault({}).describe("The chart's tests."),
    remediation: remediationSchema.prefault({}).describe('What follows a failed revision.'),
    driftDetection: driftDetectionSchema.prefault({}).describe('Compares the live objects with the deployed revision.'),
    deletion: deletionSchema.prefault({}).describe('What deleting the Release does. Editable while it terminates.'),
  })
  .meta(rules(immutable('targetNamespace', HOW_TO_MOVE), immutable('kubeConfig', HOW_TO_MOVE)));

const existingSchema = z.object({
  revision: z.number().int().describe('Its newest revision.'),
  sameInputs: z
    .boolean()
    .optional()
    .describe("Whether Belay made that from this Release's chart, values and post-renderers, if they can be read."),
  chartName: z
    .string()
    .optional()
    .describe('Its chart, where that decides whether this Release needs `adopt`. Empty if unreadable.'),
});

const statusSchema = z.object({
  observedGeneration: z.number().int().default(-1).describe('The generation that this status is about.'),
  observedRequests: z
    .string()
    .optional()
    .describe('A hash of the annotations of `belay retry`, `rollback` and `redeploy` that this status is about.'),
  revision: z.number().int().optional().describe("The newest revision in Helm's storage, finished or not."),
  chartName: z.string().optional().describe('The name inside the chart that the spec asks for, once it was fetched.'),
  chartVersion: z.string().optional().describe('The chart version of the newest revision that Belay made.'),
  existing: existingSchema
    .optional()
    .describe('Without `adopt`: the Helm release that is there already, while this Release does not own it.'),
  cluster: z
    .string()
    .optional()
    .describe(
      'With `kubeConfig`: the cluster that the Release is bound to, as `local` or the UID of its `kube-system`.',
    ),
  drift: z
    .array(z.string())
    .optional()
    .describe('The first 20 objects that have drifted, or could not be compared or corrected.'),
  kept: z
    .array(objectRefSchema)
    .optional()
    .describe('The objects that hold data and still exist, though the newest revision no longer has them.'),
  differingCrds: z
    .array(z.string())
    .optional()
    .describe("The CRDs that differ from the chart's, and that `crds: Create` or a missing permission leaves alone."),
  heldInputs: z
    .array(
      z.object({
        change: z.string().describe('What has changed.'),
        id: z
          .string()
          .describe('`belay retry` accepts the change by putting this in the annotation `belay.dev/accept`.'),
      }),
    )
    .optional()
    .describe('Changes of the inputs that nobody may have meant, and that are deployed only once they are accepted.'),
  plan: planSchema.optional().describe('The upgrade that waits for approval.'),
  health: healthStatusSchema.optional().describe('What the condition `Healthy` rests on.'),
  cause: causeSchema.optional().describe('What keeps the Release from being `Ready`, or holds a change back.'),
  nextAttemptAt: timestamp.optional().describe('When Belay tries again after a failure.'),
  conditions: conditionsSchema,
});

const bodySchema = z.object({
  spec: releaseSpecSchema.describe('The Helm release that is wanted.'),
  status: statusSchema.prefault({}).describe("What Belay found, derived from Helm's storage."),
});

const releaseSchema = bodySchema.extend({ metadata: objectMetaSchema.extend({ namespace: z.string() }) });

export type Release = z.infer<typeof releaseSchema>;
export type ExistingRelease = z.infer<typeof existingSchema>;
export type ReleaseStatus = Release['status'];
export type HeldInput = NonNullable<ReleaseStatus['heldInputs']>[number];

export const Releases: Kind<Release> = {
  apiVersion: API_VERSION,
  kind: 'Release',
  plural: 'releases',
  namespaced: true,
  schema: releaseSchema.transform(withValuesAsText),
};

/** Every app caches every Release, and parsed values can take twenty times the memory of their text. */
function withValuesAsText(release: Release): Release {
  const text = release.spec.values && JSON.stringify(release.spec.values);
  if (text && text.length > 4096)
    Object.defineProperty(release.spec, 'values', { enumerable: true, get: (): unknown => JSON.parse(text) });
  return release;
}

const nameOf = (object: string): string =>
  `(has(${object}.spec.releaseName) ? ${object}.spec.releaseName : ${object}.metadata.name)`;

export const releaseDefinition: Definition = {
  kind: Releases,
  body: bodySchema.describe('A Helm release that Belay installs, upgrades once per change, and uninstalls.').meta(
    rules(
      {
        rule: `size(${nameOf('self')}) <= 53`,
        message: 'Helm allows a release name of at most 53 characters: shorten the name, or set spec.releaseName',
      },
      {
        rule: `${nameOf('self')} == ${nameOf('oldSelf')}`,
        message: `releaseName is immutable: ${HOW_TO_MOVE}`,
        fieldPath: '.spec.releaseName',
      },
    ),
  ),
  columns: [
    { name: 'Ready', type: 'string', jsonPath: ready('status') },
    { name: 'Reason', type: 'string', jsonPath: ready('reason') },
    { name: 'Revision', type: 'integer', jsonPath: '.status.revision' },
    { name: 'Chart', type: 'string', jsonPath: '.status.chartName' },
    { name: 'Version', type: 'string', jsonPath: '.status.chartVersion' },
    { name: 'Healthy', type: 'string', jsonPath: '.status.conditions[?(@.type=="Healthy")].status' },
    { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
    { name: 'Suspended', type: 'boolean', jsonPath: '.spec.suspend', priority: 1 },
    { name: 'Message', type: 'string', jsonPath: ready('message'), priority: 1 },
  ],
};
