// The parts of a Release's spec that say how an install, an upgrade and a rollback are run.
import * as z from 'zod';
import { duration } from './fields';

export const crdPolicySchema = z.enum(['Skip', 'Create', 'CreateReplace', 'Upgrade']);

const retrySchema = z.object({
  retries: z
    .number()
    .int()
    .min(0)
    .max(1000)
    .default(3)
    .describe('How many more attempts may fail after the first, before the Release is `Stalled`.'),
  retryInterval: duration('1s').optional().describe('The pause after a failed revision, in place of the back-off.'),
  whenExhausted: z
    .enum(['Stop', 'Continue'])
    .optional()
    .describe('Whether attempts go on, with back-off, once no retries are left. Default: `Stop` with `rollback`.'),
});

export const remediationSchema = retrySchema.extend({
  rollback: z.boolean().default(false).describe('Roll each failed revision back to the last good one.'),
  keepLastFailure: z.boolean().optional().describe('Do not roll back the failure at which the attempts stop.'),
});

const actionSchema = z.object({
  timeout: duration('1s').optional().describe('In place of `spec.timeout`.'),
  wait: z.boolean().optional().describe('In place of `spec.wait`.'),
  skipHooks: z.boolean().optional().describe("Run none of the chart's hooks."),
});

export const installSchema = actionSchema.extend({
  crds: crdPolicySchema.optional().describe('In place of `spec.crds`.'),
  remediation: retrySchema.optional().describe('In place of `spec.remediation`.'),
});

export const upgradeSchema = actionSchema.extend({
  cleanupOnFail: z
    .boolean()
    .optional()
    .describe('If it fails, delete the objects that it has added, except those that hold data.'),
});

export const rollbackSchema = upgradeSchema;
