import { isDeepStrictEqual } from 'node:util';
import { parseDuration } from '@belay/api';
import { isValues, type Values } from '@belay/values';
import * as z from 'zod';
import { SOURCE_API } from '../chart-source';
import { compact, type Manifest } from './conversion';
import { find } from './known';
import { hasVariable, type SpecReader } from './reader';

export interface ConvertedChart {
  chart: Values | undefined;
  interval: unknown;
  sources: Manifest[];
}

type Metadata = Manifest['metadata'];

const secretRef = z.strictObject({ name: z.string() }).optional();

/** A HelmRepository that asks for nothing that Belay's own client lacks. */
const plainRepositorySchema = z.strictObject({
  url: z.string().regex(/^(https?|oci):\/\/[^/?#@\s]+([/?]\S*)?$/),
  type: z.enum(['default', 'oci']).optional(),
  provider: z.literal('generic').optional(),
  secretRef,
  certSecretRef: secretRef,
  insecure: z.boolean().optional(),
  passCredentials: z.literal(false).optional(),
  suspend: z.literal(false).optional(),
  interval: z.string().optional(),
  timeout: z.string().optional(),
});

export function convertChart(spec: SpecReader, metadata: Metadata, known: readonly Values[]): ConvertedChart {
  const interval = spec.copy('interval');
  if (spec.has('chartRef')) {
    const [kind, name, namespace] = ['kind', 'name', 'namespace'].map((key) => spec.copy(`chartRef.${key}`));
    spec.copy('chartRef.apiVersion');
    if (spec.copy('chart')) spec.lose('chart', 'Flux refuses it beside chartRef, which was converted.', 'Invalid');
    noteSource(spec, 'chartRef', namespace, metadata);
    return { chart: { sourceRef: compact({ kind, name, namespace: namespace || undefined }) }, interval, sources: [] };
  }
  if (!spec.has('chart')) {
    spec.lose('chart', 'It has neither chart nor chartRef.', 'Invalid');
    return { chart: undefined, interval, sources: [] };
  }

  const template = readTemplate(spec);
  const direct = fromRepository(template, metadata, known);
  if (direct) return { chart: direct, interval: shorter(interval, template.spec.interval), sources: [] };

  // Flux deletes its own HelmChart, `<namespace>-<name>`, with the HelmRelease, so this one needs another name.
  const isElsewhere = template.namespace !== undefined && template.namespace !== metadata.namespace;
  const name = [isElsewhere && metadata.namespace, metadata.name, 'chart'].filter(Boolean).join('-');
  const helmChart = {
    apiVersion: SOURCE_API,
    kind: 'HelmChart',
    metadata: { name, ...compact({ namespace: template.namespace ?? metadata.namespace, ...template.metadata }) },
    spec: { ...compact({ ...template.spec, interval: template.spec.interval ?? interval }) },
  };
  noteSource(spec, 'chart', template.namespace, metadata);
  const sourceRef = compact({ kind: 'HelmChart', name, namespace: template.namespace });
  return { chart: { sourceRef }, interval, sources: [helmChart] };
}

interface Template {
  /** Of the source, and so of the HelmChart. */
  namespace: string | undefined;
  metadata: Values | undefined;
  spec: Values & { sourceRef: { kind: unknown; name: unknown } };
}

function readTemplate(spec: SpecReader): Template {
  const copy = (path: string): unknown => spec.copy(`chart.spec.${path}`);
  // Before v2 there was also a single `valuesFile`, which came first.
  const [valuesFile, valuesFiles] = [copy('valuesFile'), copy('valuesFiles')];
  copy('sourceRef.apiVersion');
  return {
    namespace: spec.text('chart.spec.sourceRef.namespace'),
    metadata: compact({
      labels: spec.copy('chart.metadata.labels'),
      annotations: spec.copy('chart.metadata.annotations'),
    }),
    spec: {
      chart: copy('chart'),
      version: spec.text('chart.spec.version'),
      sourceRef: { kind: copy('sourceRef.kind'), name: copy('sourceRef.name') },
      interval: copy('interval'),
      reconcileStrategy: copy('reconcileStrategy'),
      valuesFiles: valuesFile ? [valuesFile, valuesFiles ?? []].flat() : valuesFiles,
      ignoreMissingValuesFiles: copy('ignoreMissingValuesFiles'),
      verify: copy('verify'),
    },
  };
}

/** The chart in its repository, if Belay can fetch the same one without source-controller. */
function fromRepository(template: Template, metadata: Metadata, known: readonly Values[]): Values | undefined {
  const { chart, version = '*', sourceRef, valuesFiles, verify } = template.spec;
  if (sourceRef.kind !== 'HelmRepository' || typeof sourceRef.name !== 'string') return undefined;
  if (verify || template.metadata || (Array.isArray(valuesFiles) && valuesFiles.length > 0)) return undefined;

  const namespace = template.namespace ?? metadata.namespace;
  const [first, ...others] = find(known, { kind: 'HelmRepository', name: sourceRef.name, namespace });
  if (!isValues(first?.spec) || others.some(({ spec }) => !isDeepStrictEqual(spec, first.spec))) return undefined;
  const repository = plainRepositorySchema.safeParse(first.spec).data;
  // The Kustomization that applies the Release may have other variables than the one that applies the repository.
  if (!repository || hasVariable(repository.url)) return undefined;

  // A Release names one Secret, in its own namespace.
  const [secret, ...moreSecrets] = new Set(
    [repository.secretRef, repository.certSecretRef].flatMap((ref) => ref?.name ?? []),
  );
  if (moreSecrets.length > 0 || (secret && namespace !== metadata.namespace)) return undefined;
  return compact({
    repository: repository.url,
    name: chart,
    version,
    secretRef: secret && { name: secret },
    plainHttp: (repository.insecure && repository.url.startsWith('oci:')) || undefined,
  });
}

/** A Release has one interval, for the source and for drift. */
function shorter(one: unknown, other: unknown): unknown {
  const [first, second] = [one, other].map((each) => (typeof each === 'string' ? parseDuration(each) : undefined));
  return one === undefined || (first !== undefined && second !== undefined && second < first) ? other : one;
}

function noteSource(spec: SpecReader, path: string, namespace: unknown, metadata: Metadata): void {
  spec.note('SourceController', path, "The chart comes from Flux's source-controller. Keep that running.");
  if (namespace && namespace !== metadata.namespace)
    spec.note(
      'SourceNamespace',
      path,
      'A source in another namespace needs a Release in a trusted namespace, or an identity that may get the source.',
    );
}
