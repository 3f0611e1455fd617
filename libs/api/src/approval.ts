import { objectMetaSchema, type Kind } from '@belay/k8s';
import * as z from 'zod';
import type { Definition } from './definition';
import { objectRefSchema } from './fields';
import { API_VERSION } from './names';

/** What an upgrade does to an object, the gravest first. */
export const PLAN_ACTIONS = ['Delete', 'Recreate', 'TakeOver', 'Change', 'Create', 'Keep'] as const;

export const planSchema = z.object({
  id: z.string().describe('Names the inputs that it was made from. It is random, so it tells nothing of them.'),
  chartVersion: z.string().describe('The chart version that it deploys.'),
  summary: z.string().describe('How many objects it deletes, changes and so on.'),
  changes: z
    .array(
      z.object({
        action: z.enum(PLAN_ACTIONS).describe('`Keep`: the chart no longer has it, and it holds data or asks to stay.'),
        object: objectRefSchema.describe('The object.'),
      }),
    )
    .describe('The first 30 objects that do not stay as they are, the gravest first. `belay diff` shows them all.'),
  hooks: z.array(objectRefSchema).describe('The first 10 hooks that it runs.'),
  isPartial: z
    .boolean()
    .optional()
    .describe('Whether the chart renders only once its new CRDs exist, so that just those are listed.'),
});

export type Plan = z.infer<typeof planSchema>;
export type PlanAction = (typeof PLAN_ACTIONS)[number];

const bodySchema = z.object({
  spec: z
    .object({
      plan: z
        .string()
        .min(1)
        .max(64)
        .describe("A Release's `status.plan.id`, or the `status.rollout.plan` of a rollout."),
    })
    .describe('What is approved.'),
});

const approvalSchema = bodySchema.extend({ metadata: objectMetaSchema.extend({ namespace: z.string() }) });

export type Approval = z.infer<typeof approvalSchema>;

export const Approvals: Kind<Approval> = {
  apiVersion: API_VERSION,
  kind: 'Approval',
  plural: 'approvals',
  namespaced: true,
  schema: approvalSchema,
};

export const approvalDefinition: Definition = {
  kind: Approvals,
  body: bodySchema.describe(
    "Lets the held upgrade of the Release of the same name go ahead or, named `releaseset.NAME` or, in Belay's namespace, `catalogentry.NAME`, the next stage of that rollout. It is a kind of its own so that approving can be granted apart from editing.",
  ),
  columns: [
    { name: 'Plan', type: 'string', jsonPath: '.spec.plan' },
    { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
  ],
};
