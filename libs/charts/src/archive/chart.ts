import * as z from 'zod';
import { permanent } from '../error';
import { formatSize, limits } from '../limits';
import { parseVersion } from '../versions/version';
import { parseYaml } from '../yaml';
import { digestContent } from './digest';
import { badArchive, unpack, type UnpackOptions } from './unpack';

export interface Chart {
  name: string;
  version: string;
  appVersion?: string;
  /** SHA-256 in hex over paths and contents: equal for the same chart repackaged or from another source. */
  digest: string;
  /** Returns the .tgz. If it has to be fetched again, it has the same `digest` or a ChartError is thrown. */
  archive: (signal?: AbortSignal) => Promise<Buffer>;
}

/** What Helm requires of Chart.yaml, and of an entry in an index. */
export const metadataSchema = z.object({
  name: z.string().regex(/^(?!\.\.?$)[^/\p{C}]{1,250}$/u),
  version: z.string().refine((version) => parseVersion(version) !== undefined),
  type: z.enum(['', 'application', 'library']).nullish(),
});

const chartYamlSchema = metadataSchema.extend({ appVersion: z.string().nullish() });

/** Checks that an archive is an installable chart within the limits. Throws a ChartError if not. */
export async function readChart(archive: Buffer, options: UnpackOptions = {}): Promise<Chart> {
  let chartYaml: Buffer | undefined;
  const digest = await digestContent(archive, options, ({ path, content }) => {
    if (path !== 'Chart.yaml') return;
    if (content.length > limits.chartYaml) throw badArchive(`has a Chart.yaml over ${formatSize(limits.chartYaml)}`);
    chartYaml = content;
  });
  if (!chartYaml) throw badArchive('has no Chart.yaml in its top folder. Make it with "helm package"');

  const { name, version, appVersion, type } = parseChartYaml(chartYaml);
  if (type === 'library') {
    throw permanent('The chart is a library chart, which cannot be installed. Use one that depends on it.');
  }
  return { name, version, ...(appVersion && { appVersion }), digest, archive: () => Promise.resolve(archive) };
}

/** The wanted files, by path relative to the chart's root. A packed subchart is one file. */
export async function readChartFiles(archive: Buffer, wanted: (path: string) => boolean): Promise<Map<string, Buffer>> {
  const files = new Map<string, Buffer>();
  for await (const { path, content } of unpack(archive)) {
    if (wanted(path)) files.set(path, content);
  }
  return files;
}

function parseChartYaml(content: Buffer): z.infer<typeof chartYamlSchema> {
  const document = parseYaml(content.toString());
  if (!document.ok) throw badArchive(`has a Chart.yaml that is ${document.problem}`);
  const metadata = chartYamlSchema.safeParse(document.value);
  if (metadata.success) return metadata.data;
  const field = String(metadata.error.issues[0]?.path[0] ?? 'name');
  throw badArchive(`has a Chart.yaml with no valid ${field}. Check it with "helm lint"`);
}
