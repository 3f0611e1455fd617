import type { SourceRef } from '@belay/api';
import { objectMetaSchema, type Kind } from '@belay/k8s';
import * as z from 'zod';
import { lenient, text } from './helm-release';

export const SOURCE_GROUP = 'source.toolkit.fluxcd.io';
export const SOURCE_API = `${SOURCE_GROUP}/v1`;

const conditionSchema = z.object({ type: z.string(), status: z.string(), reason: text, message: text });

const sourceSchema = z.object({
  metadata: objectMetaSchema.omit({ labels: true, annotations: true }).extend({ namespace: z.string() }),
  spec: lenient(
    z.object({
      /** Of a HelmChart. */
      version: text,
      sourceRef: lenient(z.object({ kind: text })),
      /** Of an OCIRepository. */
      ref: lenient(z.object({ digest: text, semver: text })),
    }),
  ),
  status: lenient(
    z.object({
      observedGeneration: lenient(z.number()),
      conditions: lenient(z.array(conditionSchema)),
      artifact: lenient(
        z.object({ url: z.string(), digest: z.string().default(''), revision: z.string().default('') }),
      ),
    }),
  ),
});

/** A HelmChart, an OCIRepository or an ExternalArtifact, as far as Belay reads it. */
export type ChartSource = z.infer<typeof sourceSchema>;

export type SourceCondition = z.infer<typeof conditionSchema>;

const kindOf = (kind: SourceRef['kind'], plural: string): Kind<ChartSource> => ({
  apiVersion: SOURCE_API,
  kind,
  plural,
  namespaced: true,
  schema: sourceSchema,
});

export const CHART_SOURCE_KINDS: Record<SourceRef['kind'], Kind<ChartSource>> = {
  HelmChart: kindOf('HelmChart', 'helmcharts'),
  OCIRepository: kindOf('OCIRepository', 'ocirepositories'),
  ExternalArtifact: kindOf('ExternalArtifact', 'externalartifacts'),
};
