import { isValues, TARGET_PATH } from '@belay/values';
import * as z from 'zod';
import { dataKey, objectName } from './fields';

/** Not a record, which zod would copy without its `__proto__` key. */
export const valuesSchema = z
  .unknown()
  .refine(isValues)
  .meta({ type: 'object', 'x-kubernetes-preserve-unknown-fields': true }) as z.ZodType<Record<string, unknown>>;

export const valuesReferenceSchema = z.object({
  kind: z.enum(['Secret', 'ConfigMap']).describe('The kind of object that holds the values.'),
  name: objectName.describe('Its name, in the same namespace.'),
  valuesKey: dataKey.default('values.yaml').describe('The key to read, in `data` or `binaryData`.'),
  targetPath: z
    .string()
    .max(250)
    .regex(TARGET_PATH)
    .optional()
    .describe('Set the content as one string at this path, written as for `helm --set`. Unset: it is a values file.'),
  literal: z.boolean().optional().describe('With `flux.targetPaths`: the content is one string all the same.'),
  optional: z.boolean().default(false).describe('Leave this entry out while the object or the key is missing.'),
});

export type ValuesReference = z.infer<typeof valuesReferenceSchema>;

const selector = (description: string): z.ZodOptional<z.ZodString> =>
  z.string().max(1024).optional().describe(description);

/** Selects objects of a release, as kustomize does. */
export const targetSchema = z.object({
  group: selector('A regular expression for the whole API group.'),
  version: selector('A regular expression for the whole API version.'),
  kind: selector('A regular expression for the whole kind.'),
  name: selector('A regular expression for the whole name.'),
  namespace: selector('A regular expression for the whole namespace.'),
  labelSelector: selector('As for `kubectl get -l`.'),
  annotationSelector: selector('The same syntax, for annotations.'),
});

const patchSchema = z.object({
  patch: z.string().min(1).describe('A strategic merge patch or a JSON 6902 patch, as YAML or JSON.'),
  target: targetSchema.optional().describe('The objects to patch. Unset: the one that a strategic merge patch names.'),
});

const imageSchema = z.object({
  name: z.string().min(1).describe('The image to change, without its tag.'),
  newName: z.string().optional().describe('Replaces the name.'),
  newTag: z.string().optional().describe('Replaces the tag.'),
  digest: z.string().optional().describe('Pins the image to this digest.'),
});

export const postRendererSchema = z.object({
  kustomize: z
    .object({
      patches: z.array(patchSchema).optional().describe('Applied in order.'),
      images: z.array(imageSchema).optional().describe('Applied after the patches.'),
    })
    .describe('What kustomize is to change.'),
});

export const commonMetadataSchema = z.object({
  labels: z.record(z.string(), z.string().max(63)).optional().describe("They override the chart's labels."),
  annotations: z.record(z.string(), z.string()).optional().describe("They override the chart's annotations."),
});

export const fluxSchema = z.object({
  originLabels: z
    .boolean()
    .optional()
    .describe("Label each rendered object `helm.toolkit.fluxcd.io/name` and `/namespace`, with the Release's."),
  targetPaths: z
    .boolean()
    .optional()
    .describe("Parse the content for a `targetPath` as `helm --set` does, and merge it with `values` in Flux's order."),
});
