import * as z from 'zod';
import { causeSchema } from './cause';
import { objectRefSchema } from './fields';

const time = (what: string): z.ZodNumber => z.number().describe(`${what}, in milliseconds since 1970.`);

const refs = (description: string): z.ZodOptional<z.ZodArray<typeof objectRefSchema>> =>
  z.array(objectRefSchema).optional().describe(description);

const hookRunSchema = z.object({
  event: z.string().describe('Its event, such as `pre-upgrade`.'),
  index: z.number().int().describe('Its position among the hooks of the event.'),
  object: objectRefSchema.describe('Its object.'),
  phase: z
    .enum(['Running', 'Succeeded', 'Failed'])
    .describe('It is `Running` from before its object is made, and stays so after its timeout.'),
  startedAt: time('When it started'),
  completedAt: time('When it ended').optional(),
  deadline: time('When it times out').optional(),
  uid: z.string().optional().describe('The UID of the object that gave the outcome. A delete policy deletes no other.'),
  message: z.string().optional().describe('Why it failed, which a deleted object can no longer tell.'),
});

/** Each entry is stored before the step that it makes safe to repeat. */
export const journalSchema = z.object({
  operation: z.enum(['install', 'upgrade', 'rollback', 'test', 'delete']).describe('What is being done.'),
  revision: z.number().int().describe('The revision that it makes, tests or uninstalls.'),
  uid: z.string().optional().describe("The UID of the revision's Secret. Numbers start again after an uninstall."),
  retry: z.string().optional().describe('A hash of the annotation `belay.dev/retry` when the revision was rendered.'),
  description: z.string().optional().describe("The revision's description while it is pending."),
  step: z
    .enum(['pre hooks', 'apply', 'wait', 'post hooks', 'done'])
    .describe('The step that comes next. In an uninstall, `apply` deletes the objects and runs the post-delete hooks.'),
  deadline: time('When the wait for the objects times out').optional(),
  hooks: z.array(hookRunSchema).describe('The hooks that have been started.'),
  earlierHooks: refs('The hook Jobs and Pods that an earlier operation may have left unfinished.'),
  skips: z
    .enum(['all hooks', 'install-only hooks'])
    .optional()
    .describe('Which hooks are left out: all, or the pre-install hooks that are not pre-upgrade hooks too.'),
  completedJobs: z.array(z.string()).optional().describe('The Jobs with a TTL that have completed, and may be gone.'),
  takenOver: z.array(z.string()).optional().describe('The objects that the revision takes over.'),
  created: z
    .array(z.number().int())
    .optional()
    .describe('With `cleanupOnFail`: the positions, in the manifest, of the objects that the revision creates.'),
  crdNames: z.array(z.string()).optional().describe("The names of the CRDs in the chart's `crds/`."),
  pruned: refs('The first of the objects that the revision prunes.'),
  hooksLeft: refs('The objects of hooks that an uninstall leaves.'),
  failure: z
    .object({ cause: causeSchema.describe('Its cause.'), message: z.string().describe('Its message.') })
    .optional()
    .describe('Why the attempt failed. In an uninstall, it is the hook that failed and did not stop it.'),
  isRetry: z
    .boolean()
    .optional()
    .describe('Whether the revision has failed before, so that a failed Job is made again.'),
  isCounted: z.boolean().optional().describe('Whether `attempts` has counted the failure.'),
});

export type Journal = z.infer<typeof journalSchema>;
export type HookRun = z.infer<typeof hookRunSchema>;
