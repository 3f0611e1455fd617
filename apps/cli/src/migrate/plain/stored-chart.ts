import { packChart } from '@belay/charts';
import { encodeValues, type StoredRelease } from '@belay/helm';
import { parseJson } from '@belay/k8s';
import * as z from 'zod';

const filesSchema = z.array(z.object({ name: z.string(), data: z.string().nullish() })).nullish();

const chartSchema = z.object({
  metadata: z.looseObject({
    name: z.string(),
    version: z.string(),
    dependencies: z.array(z.object({ name: z.string() })).nullish(),
  }),
  values: z.record(z.string(), z.unknown()).nullish(),
  schema: z.string().nullish(),
  templates: filesSchema,
  files: filesSchema,
});

export type StoredChart = z.infer<typeof chartSchema>;

export function storedChartOf({ json }: StoredRelease): StoredChart | undefined {
  return chartSchema.safeParse(parseJson(json.chart ?? '')).data;
}

/** Helm stores nothing of subcharts. One that Chart.yaml does not list shows only in what it has rendered. */
export function subchartsOf({ metadata }: StoredChart, { manifest, hooks }: StoredRelease): string[] {
  const paths = [manifest, ...hooks.map(({ path }) => `# Source: ${String(path)}`)].join('\n');
  const rendered = [...paths.matchAll(/^# Source: [^/\n]+\/charts\/([^/\n]+)\//gm)].map(([, name = '']) => name);
  return [...new Set([...(metadata.dependencies ?? []).map(({ name }) => name), ...rendered])];
}

/** Packages a chart that has no subcharts. The same stored chart gives the same bytes. */
export function packStoredChart({ metadata, values, schema, templates, files }: StoredChart): Promise<Buffer> {
  const decode = (data: string | null | undefined): Buffer => Buffer.from(data ?? '', 'base64');
  const contents = new Map<string, Buffer | string>([
    ...[...(templates ?? []), ...(files ?? [])].map(({ name, data }) => [name, decode(data)] as const),
    ['Chart.yaml', encodeValues(metadata)],
    ['values.yaml', encodeValues(values ?? {})],
    ...(schema ? [['values.schema.json', decode(schema)] as const] : []),
  ]);
  return packChart(
    [...contents].map(([path, content]) => ({ path, content })),
    { folder: metadata.name },
  );
}
