import * as z from 'zod';
import { causeSchema } from './cause';
import { objectRefSchema, timestamp } from './fields';

/** The reasons of a Release's `Healthy` condition, and what each means. */
export const HEALTH_REASONS = {
  Healthy: '`True`: every object of the deployed revision exists and is ready.',
  ObjectMissing: '`False`: an object of the deployed revision does not exist.',
  WorkloadFailed: '`False`: an object has failed, such as a Deployment that has passed its progress deadline.',
  WorkloadNotReady: '`False`: objects have not been ready for `spec.timeout`, or not since one was missing or failed.',
  Progressing: '`Unknown`: a revision is being deployed, or objects have been unready for less than `spec.timeout`.',
  Suspended: '`Unknown`: the health of a suspended Release is not followed.',
  AccessDenied: "`Unknown`: the Release's identity may not get, list or watch some of the objects.",
  InvalidSpec: '`Unknown`: a target or a rule in `spec.health` cannot be parsed.',
  Unreadable: '`Unknown`: the cluster, or the API of some of the objects, cannot be used.',
} as const;

export type HealthReason = keyof typeof HEALTH_REASONS;

export const healthStatusSchema = z.object({
  revision: z.number().int().describe('The deployed revision that it is about.'),
  revisionUid: z.string().describe("The UID of that revision's Secret, since an uninstall starts the numbers again."),
  objects: z
    .array(objectRefSchema.extend({ missing: z.boolean().optional().describe('Whether it does not exist.') }))
    .optional()
    .describe('The first 20 objects that are missing, have failed or are not ready.'),
  unreadySince: timestamp.optional().describe('Since when there have been such objects.'),
  firstHealthyAt: timestamp
    .optional()
    .describe('When this revision was first healthy. Only `False` or a new revision starts that again.'),
  degraded: z
    .boolean()
    .optional()
    .describe('Whether `Healthy` has been `False` since it was last `True`. `release.recovered` ends that.'),
  cause: causeSchema.optional().describe('What keeps Belay from telling, where the cluster itself can be used.'),
});

export type HealthStatus = z.infer<typeof healthStatusSchema>;
