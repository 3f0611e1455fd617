import { packChart, unpack, type ChartFile } from '@belay/charts';
import { parseDocument } from 'yaml';

/** Helm ignores a subchart whose name starts with `_` or `.`. */
const IN_CHART = String.raw`^(?:charts/[^/_.][^/]*/)*`;
const PACKED = inAnyChart(String.raw`charts/[^/_.][^/]*\.tgz`);
/** The files that decide which subcharts are on, and what their values are. */
const SWITCHES = inAnyChart(String.raw`(?:Chart|requirements|values)\.yaml`);

/** Matches a path in the chart or in one of its subcharts. */
export function inAnyChart(pattern: string): RegExp {
  return new RegExp(`${IN_CHART}${pattern}$`);
}

/**
 * Every file, also those of one path. A packed subchart becomes a folder, whose name means nothing to Helm unless it
 * ends in .tgz.
 */
export async function* filesOf(archive: Buffer, prefix = ''): AsyncGenerator<ChartFile> {
  for await (const { path, content } of unpack(archive)) {
    if (PACKED.test(path)) yield* filesOf(content, `${prefix}${path}.d/`);
    else yield { path: prefix + path, content };
  }
}

export async function flatten(archive: Buffer, isWanted: (path: string) => boolean): Promise<ChartFile[]> {
  const files = new Map<string, ChartFile>();
  for await (const file of filesOf(archive)) if (isWanted(file.path)) files.set(file.path, file);
  return [...files.values()];
}

/** A chart with no templates, which helm can load with no cluster: the `SWITCHES` of `archive`, and `added`. */
export async function packOutline(archive: Buffer, added: { path: string; content: string }[]): Promise<Buffer> {
  const files = [...(await flatten(archive, (path) => SWITCHES.test(path))), ...added].map(({ path, content }) => ({
    path,
    content: path === 'Chart.yaml' ? forAnyKubernetes(content.toString()) : content,
  }));
  return packChart(files, { level: 1 });
}

/** With no cluster to ask, Helm would check `kubeVersion` against a version of its own. */
function forAnyKubernetes(chartYaml: string): string {
  const document = parseDocument(chartYaml, { schema: 'failsafe', uniqueKeys: false, logLevel: 'silent' });
  return document.errors.length === 0 && document.delete('kubeVersion') ? document.toString() : chartYaml;
}
