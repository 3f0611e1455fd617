import * as z from 'zod';
import { duration, rules, timestamp } from './fields';
import { labelSelectorSchema } from './label-selector';

/** The stage of the members that no stage selects. It comes last, and no user's stage can have its name. */
export const OTHERS = '(others)';

const stageSchema = z.object({
  name: z
    .string()
    .max(63)
    .regex(/^[a-zA-Z0-9]([-_.a-zA-Z0-9]*[a-zA-Z0-9])?$/)
    .describe('Its name.'),
  selector: labelSelectorSchema
    .optional()
    .describe(
      'A label selector for its members, of those that no earlier stage has. Empty: none. Unset, in the last stage only: all.',
    ),
  soak: duration('0s').default('0s').describe('How long each member must stay healthy before the next stage starts.'),
  approval: z
    .enum(['Automatic', 'Manual'])
    .default('Automatic')
    .describe('`Manual`: the stage starts only after `belay approve`.'),
});

export type Stage = z.infer<typeof stageSchema>;

// A union would not give a structural schema.
const countOrPercentage = z
  .unknown()
  .refine((value) => (typeof value === 'string' ? /^(100|[1-9]?\d)%$/.test(value) : Number.isInteger(value)))
  .meta({
    'x-kubernetes-int-or-string': true,
    ...rules({
      rule: "type(self) == string ? self.matches('^(100|[1-9]?[0-9])%$') : self >= 0",
      message: 'must be a number such as 2, or a percentage such as 25%',
    }),
  }) as z.ZodType<number | string>;

/** The `spec.rollout` of any kind whose changes go by stages. */
export const rolloutSchema = z.object({
  stages: z
    .array(stageSchema)
    .max(16)
    .meta(
      rules(
        {
          rule: 'self.all(stage, self.exists_one(other, other.name == stage.name))',
          message: 'two stages have the same name',
        },
        {
          rule: 'self.all(stage, has(stage.selector) || stage.name == self[size(self) - 1].name)',
          message: 'a stage without a selector takes all that are left, so only the last may have none',
        },
      ),
    )
    .optional()
    .describe('In order. The members that no stage selects come last.'),
  maxUnavailable: countOrPercentage
    .optional()
    .describe(
      'How many members may be taking a change at once: a number, or a percentage of all, rounded down. At least 1, and at most 100 count. Default: `25%`.',
    ),
});

export type RolloutSpec = z.infer<typeof rolloutSchema>;

const count = (description: string): z.ZodNumber => z.number().int().describe(description);

/** The `status.rollout` of such a kind. Each list is bounded, whatever the number of members. */
export const rolloutStatusSchema = z.object({
  id: z.string().describe('Changes each time that the rollout starts from the first stage.'),
  revision: z.string().describe('A hash of the template that is rolled out, with its chart version.'),
  phase: z
    .enum(['Progressing', 'Soaking', 'AwaitingApproval', 'Blocked', 'Halted', 'Suspended', 'Finished'])
    .describe('What it is doing. `Blocked`: it waits only for members that cannot take the change.'),
  plan: z.string().optional().describe('What an Approval must name to start the stage that waits.'),
  stages: z
    .array(
      z.object({
        name: z.string().describe('Its name, or `(others)`.'),
        startedAt: timestamp.optional().describe('When this rollout reached it.'),
        isApproved: z.boolean().optional().describe('Whether an Approval started it.'),
        revision: z.string().optional().describe('The last revision that was good in it.'),
        members: count('How many members it has.'),
        updated: count('How many of them have the change.'),
        ready: count('How many of them are `Ready`, with the change or without.'),
      }),
    )
    .describe('The stages, in order.'),
  updating: z
    .array(
      z.object({
        name: z.string().describe('Its name.'),
        ticket: z.string().describe('Its Release has this in the annotation `belay.dev/rollout` once it is written.'),
      }),
    )
    .optional()
    .describe('The members that have a place within `maxUnavailable`.'),
  failed: z.array(z.string()).optional().describe('The first 100 members that halt the rollout.'),
});

export type RolloutStatus = z.infer<typeof rolloutStatusSchema>;
