import { objectMetaSchema, type Kind } from '@belay/k8s';
import * as z from 'zod';
import { planSchema } from './approval';
import { causeSchema, permissionSchema } from './cause';
import type { Definition } from './definition';
import { duration, objectRefSchema, timestamp } from './fields';
import { journalSchema } from './journal';
import { migrateRecord } from './migrate';
import { API_VERSION } from './names';
import { deletionPolicySchema } from './release';

export const releaseIdSchema = z.object({
  cluster: z.string().describe("`local`, or the UID of a remote cluster's `kube-system`."),
  namespace: z.string().describe("The namespace of Helm's storage."),
  name: z.string().describe('The name of the Helm release.'),
});

export const ownerRefSchema = z.object({
  kind: z.string().describe('Its kind.'),
  namespace: z.string().describe('Its namespace.'),
  name: z.string().describe('Its name.'),
  uid: z.string().describe('Its UID. A new UID under the same name rebinds.'),
});

const accessSchema = z.object({
  user: z.string().optional().describe('The user that is impersonated.'),
  kubeConfig: z
    .object({
      namespace: z.string().describe("The Secret's namespace."),
      name: z.string().describe("The Secret's name."),
      key: z.string().describe('The key in its data.'),
    })
    .optional()
    .describe('Where the kubeconfig of a remote cluster is.'),
});

const lockOperationSchema = z.enum([
  'install',
  'upgrade',
  'rollback',
  'test',
  'uninstall',
  'repair',
  'settle',
  'stamp',
  'drift correction',
  'CRD update',
]);

const lockSchema = z.object({
  replica: z.string().describe('The process that holds the lock, and the name of its Lease.'),
  operation: lockOperationSchema.describe(
    "What it does. `settle` syncs this record with Helm's storage, and `stamp` sets the owner label there.",
  ),
  since: timestamp.describe('When it took the lock.'),
  digest: z.string().optional().describe('The digest of the inputs that it deploys.'),
  revision: z
    .number()
    .int()
    .optional()
    .describe('The revision that an install, an upgrade or a rollback makes, or that is tested.'),
});

const lastRunSchema = z.object({
  operation: z.string().describe('`rollback` or `uninstall`.'),
  revision: z.number().int().optional().describe('The revision that it expected to make.'),
  until: timestamp.describe('When its lock was freed or replaced.'),
});

const intentSchema = z.object({
  recordUid: z.string().describe("This record's UID, which a restore from backup changes."),
  crdUid: z.string().describe("The Release CRD's UID, which deleting the CRD changes."),
  policy: deletionPolicySchema.describe("The owner's deletion policy."),
  skipHooks: z.boolean().describe("The owner's `deletion.skipHooks`."),
  timeout: duration('0s').describe("The owner's timeout."),
});

const rollbackSchema = z.object({
  to: z.number().int().describe('The revision that it goes back to.'),
  revision: z.number().int().describe('The revision that it expects to make.'),
  phase: z.enum(['Running', 'Succeeded', 'Failed']).optional().describe('Whether it has ended, and how.'),
  outcome: z.string().optional().describe('How it ended, in words.'),
  chartVersion: z.string().optional().describe('The chart version that it deployed.'),
});

const testResultSchema = z.object({
  revision: z.number().int().describe('The revision.'),
  passed: z.boolean().describe('Whether its tests passed.'),
});

const attemptsSchema = z.object({
  of: z.string().describe('A hash of what was attempted. Other inputs start afresh.'),
  failures: z.number().int().describe('How many attempts in a row failed.'),
  failedRevisions: z.number().int().optional().describe('How many of them left a failed revision.'),
  revision: z.number().int().optional().describe('The revision that the last failure left, if it left one.'),
  rollback: rollbackSchema.optional().describe('The rollback of that revision.'),
  reason: z.string().describe('The reason of the last failure.'),
  cause: causeSchema.optional().describe('The cause of the last failure.'),
  message: z.string().describe('The message of the last failure.'),
  nextAt: timestamp.describe('When the next attempt is due.'),
  denied: permissionSchema
    .optional()
    .describe('The permission that was missing. Granting it brings the next attempt forward.'),
});

const pinnedChartSchema = z.object({
  source: z.string().describe('A hash of the `spec.chart` that resolved to it.'),
  name: z.string().describe('Its name.'),
  version: z.string().describe('Its version.'),
  digest: z.string().describe('The digest of its content.'),
});

const inventorySchema = z.object({
  revision: z
    .number()
    .int()
    .optional()
    .describe("The newest revision that the list covers, if Helm's storage had one to read."),
  storedAt: timestamp
    .optional()
    .describe(
      'When the newest revision that it was read from was stored. A release that is installed anew is younger.',
    ),
  pending: z.boolean().optional().describe('Whether the list has yet to be completed, or objects on it to be pruned.'),
  pendingObjects: z
    .number()
    .int()
    .optional()
    .describe('Until a new revision has pruned: how many objects it has. They are listed first.'),
  chartVersion: z.string().optional().describe('The chart version of the newest revision that Belay made.'),
  everDeployed: z.boolean().describe('Whether any revision has reached `deployed`.'),
  objects: z
    .array(
      objectRefSchema.extend({
        keep: z.boolean().optional().describe('Whether the chart asks to keep it.'),
        dropped: z
          .boolean()
          .optional()
          .describe('Whether it holds data, and is kept though the newest revision no longer has it.'),
      }),
    )
    .describe('The objects.'),
  unlisted: z.number().int().optional().describe("How many more did not fit the record. Helm's storage lists them."),
  crds: z.array(z.string()).optional().describe('The names of the CRDs that its charts have had in `crds/`.'),
});

const crdStateSchema = z.object({
  policy: z.string().describe('The `spec.crds` that they were last applied under.'),
  differing: z
    .array(z.string())
    .optional()
    .describe("The CRDs that differ from the chart's, and were left as they are."),
  cause: causeSchema.optional().describe('Why they could not be applied.'),
  message: z.string().optional().describe('The same, for people.'),
  nextAt: timestamp.optional().describe('When they are compared again, if any differs.'),
  retry: z.string().optional().describe('A hash of the annotation `belay.dev/retry`. A new one brings that forward.'),
});

const specSchema = z.object({
  release: releaseIdSchema.describe('The Helm release.'),
  scope: z
    .string()
    .optional()
    .describe('The tenant namespace that this record is confined to, when a tenant brings its own kubeconfig.'),
  owner: ownerRefSchema.describe('The one object that may drive the release; of an orphan, the last one that did.'),
  phase: z
    .enum(['Owned', 'Releasing', 'Orphaned'])
    .describe('`Releasing`: the owner is leaving with no successor. `Orphaned`: it left, and something stayed.'),
  targetNamespace: z
    .string()
    .optional()
    .describe("Where a HelmRelease has the release's objects, if that is not the namespace of Helm's storage."),
  fluxRevision: z
    .string()
    .optional()
    .describe('The UID of the Secret of the last revision that Flux made. Owner labels up to it do not count.'),
  releasedAt: timestamp.optional().describe('When the phase became `Releasing`.'),
  leftovers: z.array(objectRefSchema).optional().describe('What a deletion left behind.'),
  unlistedLeftovers: z.number().int().optional().describe('How many more leftovers did not fit the record.'),
  orphaned: z
    .object({ at: timestamp.describe('When.'), because: z.string().describe('Why.') })
    .optional()
    .describe('How the release was orphaned.'),
  previousOwner: ownerRefSchema.optional().describe('During a hand-over: the leaving owner, who keeps its finalizer.'),
  inheritedStamp: z
    .string()
    .optional()
    .describe("During a hand-over: the owner label on Helm's storage that the owner may treat as its own."),
  access: accessSchema.optional().describe('How the owner reaches the release. Kept for when the owner is gone.'),
  deletionPolicy: deletionPolicySchema
    .optional()
    .describe("The owner's policy, if it is `Orphan`. Kept for when the owner is gone."),
  lock: lockSchema
    .optional()
    .describe("Held by whoever changes Helm's storage. The owner changes only while it is free."),
  lastRun: lastRunSchema
    .optional()
    .describe("Belay's last rollback or uninstall. It marks what that left unfinished as Belay's."),
  confirmedAs: z
    .string()
    .optional()
    .describe("This record's UID when a live owner last used it. If that differs, it comes from a backup."),
  intent: intentSchema
    .optional()
    .describe('Covers a first install until its finalizer is on: lets Belay remove it if the owner vanishes.'),
  attempts: attemptsSchema.optional().describe('Failed attempts to deploy or to uninstall.'),
  plan: planSchema
    .extend({
      of: z.string().describe('A hash of what an approval of it covers. Other inputs get another `id`.'),
      basis: z.string().describe('A hash of what else it rests on. When that changes, it is made again.'),
    })
    .optional()
    .describe('The upgrade that needs approval, until it is deployed.'),
  journal: journalSchema.optional().describe('How far the newest operation has come, until it has succeeded.'),
  crds: crdStateSchema.optional().describe("What became of the chart's `crds/`. Unset: as under `Create`."),
  tests: z.array(testResultSchema).optional().describe("The results of the chart's tests, for the stored revisions."),
  chart: pinnedChartSchema
    .optional()
    .describe('The chart of the newest revision that Belay made, for when its source is down.'),
  inventory: inventorySchema
    .optional()
    .describe("Every object that the release may have made. It outlives Helm's storage, and covers failed revisions."),
  uninstall: z
    .enum(['Purging', 'Done'])
    .optional()
    .describe("`Purging`: if Helm's storage is gone, Belay removed it. `Done`: the objects are gone too."),
});

const bodySchema = z.object({ spec: specSchema.describe('Like a Lease, the record is all spec, which backups keep.') });

const ownershipSchema = bodySchema.extend({ metadata: objectMetaSchema });

export type Ownership = z.infer<typeof ownershipSchema>;
export type OwnershipSpec = Ownership['spec'];
export type ReleaseId = z.infer<typeof releaseIdSchema>;
export type OwnerRef = z.infer<typeof ownerRefSchema>;
export type Access = z.infer<typeof accessSchema>;
export type CrdState = z.infer<typeof crdStateSchema>;
export type Intent = z.infer<typeof intentSchema>;
export type Lock = z.infer<typeof lockSchema>;
export type LastRun = z.infer<typeof lastRunSchema>;
export type Attempts = z.infer<typeof attemptsSchema>;
export type Rollback = z.infer<typeof rollbackSchema>;
export type PinnedChart = z.infer<typeof pinnedChartSchema>;
export type Inventory = z.infer<typeof inventorySchema>;

export const Ownerships: Kind<Ownership> = {
  apiVersion: API_VERSION,
  kind: 'Ownership',
  plural: 'ownerships',
  namespaced: false,
  schema: ownershipSchema.transform(migrateRecord),
};

export const ownershipDefinition: Definition = {
  kind: Ownerships,
  body: bodySchema.describe('Says which object may drive one Helm release. Written only by Belay.'),
  columns: [
    { name: 'Kind', type: 'string', jsonPath: '.spec.owner.kind' },
    { name: 'Namespace', type: 'string', jsonPath: '.spec.owner.namespace' },
    { name: 'Owner', type: 'string', jsonPath: '.spec.owner.name' },
    { name: 'Phase', type: 'string', jsonPath: '.spec.phase' },
    { name: 'Operation', type: 'string', jsonPath: '.spec.lock.operation' },
    { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
    { name: 'Cluster', type: 'string', jsonPath: '.spec.release.cluster', priority: 1 },
    { name: 'Replica', type: 'string', jsonPath: '.spec.lock.replica', priority: 1 },
  ],
};
