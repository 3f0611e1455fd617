import * as z from 'zod';
import { objectRefSchema } from './fields';

/** The types of `status.cause`, and what each means. */
export const CAUSES = {
  OwnedByAnother: 'Another Release or a HelmRelease, `object` if it is known, has the Helm release.',
  NotAdopted: 'The Helm release exists, and this Release may not adopt it.',
  ChartUnavailable: 'The chart cannot be fetched or read.',
  ChartSlow: 'The chart is still being fetched, or waits for other downloads to end.',
  ChartChanged: 'The repository or the Flux source has withdrawn or replaced the deployed version of the chart.',
  SourcePending: 'The Flux source `object` has yet to make an artifact for its spec, and reports no failure.',
  SourceNotReady: 'The Flux source `object` does not exist, is stalled, or fails to make an artifact for its spec.',
  SourceForbidden: 'The identity `user` may not get the Flux source `object`, which is in another namespace.',
  InvalidValues: 'The values cannot be read, or are past a limit. `object` is their source, if that is one.',
  ValuesMissing: 'A source of values, `object`, or its key does not exist.',
  PermissionMissing: 'The identity that Belay acts as, `user`, lacks `permission`.',
  TargetForbidden: "The target namespace is closed to the Release's namespace.",
  InvalidKubeConfig: 'The kubeconfig in the Secret `object` is missing, unreadable or refused.',
  ClusterUnreachable: 'The cluster of the kubeconfig in the Secret `object` does not answer.',
  ClusterChanged: 'The kubeconfig in the Secret `object` now reaches another cluster.',
  DependencyNotReady:
    'A dependency is missing, not ready, or deploys first. `object` is the first such one that has a `kind`.',
  DependencyCycle: 'The dependencies lead back to this Release.',
  AwaitingApproval: 'The upgrade in `status.plan` needs an approval.',
  RolledBack: '`belay rollback` holds the release at an earlier revision.',
  RepairPending: "Helm's storage shows an unfinished operation, or two deployed revisions, which the plunger repairs.",
  HookRunning: 'The hook `object` is still running, and Belay waits for it.',
  HookFailed: 'The hook or test `object` failed or timed out.',
  WorkloadNotReady: 'Belay is waiting for `object` to become ready.',
  WorkloadFailed: 'The object `object` failed, or did not become ready in time.',
  ImmutableField: 'The revision changes a field of `object` that cannot be changed.',
  ObjectExists: "The object `object` exists already, and is not this release's.",
  MissingApi: 'The cluster does not serve the kind of `object` in the API version that the chart names.',
  CrdConflict: "The CRD `object` cannot be brought up to date safely from the chart's `crds/`.",
  InvalidSpec: 'A pattern, a selector or a CEL expression in the spec cannot be parsed.',
  RenderFailed: 'A template, the schema of the values or a post-renderer failed.',
  RenderLimit:
    'Rendering went past its share of `BELAY_RENDER_MEMORY`, `BELAY_RENDER_TIMEOUT` or the limit on its output.',
  ReleaseTooLarge: "The revision is past a limit, such as the size of Helm's Secret or of the Ownership record.",
  NamespaceMissing: 'The target namespace does not exist.',
  ObjectRefused: 'The API server, an admission policy or a webhook refused a request about `object`.',
  RequestFailed: 'A request to the API server, about `object` if that is known, failed or got no answer.',
  ObjectTerminating: 'The object `object` has been deleted, but a finalizer still holds it.',
  DependentRemains: 'An uninstall waits for the Release `object`, which depends on this one.',
  SuccessorUnknown: 'The Release `object` may take the Helm release over, but its chart or its cluster is not known.',
  HelmFailed: 'Helm failed in a way that has no type of its own. The message has its error.',
} as const;

export type CauseType = keyof typeof CAUSES;

export const permissionSchema = z.object({
  verb: z.string().describe('The verb.'),
  group: z.string().describe('The API group.'),
  resource: z.string().describe('The resource.'),
  namespace: z.string().optional().describe('The namespace, unless it is needed across the cluster.'),
});

export const causeSchema = z.object({
  // It is no enum, so that an older CLI can still read a Release whose cause has a newer type.
  type: z
    .string()
    .describe('What kind of cause it is, such as `HookFailed` or `PermissionMissing`.') as z.ZodType<CauseType>,
  object: objectRefSchema.optional().describe('The object that it is about.'),
  isForeign: z
    .boolean()
    .optional()
    .describe('Whether the running hook belongs to a revision that Belay is not running, and so never stops.'),
  user: z.string().optional().describe("The user that lacks the permission, unless that is a kubeconfig's own."),
  permission: permissionSchema.optional().describe('The permission that is missing.'),
  permissions: z.array(permissionSchema).optional().describe('All that are missing, if there are several.'),
  summary: z
    .string()
    .optional()
    .describe('The cause alone, where the message goes on to give commands or to say what Belay does next.'),
});

export type Cause = z.infer<typeof causeSchema>;
export type Permission = z.infer<typeof permissionSchema>;
