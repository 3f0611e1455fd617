import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { readChartFiles } from '@belay/charts';
import { pack } from 'tar-stream';
import { parseDocument } from 'yaml';

/** A file of a `crds/` folder. */
export interface CrdFile {
  /** The path from the chart's root, through packed subcharts. */
  path: string;
  content: Buffer;
}

export interface ChartCrds {
  /** The files of the chart and of all its subcharts. */
  files: CrdFile[];
  /**
   * The chart without its templates, which may not render until the CRDs exist. It is present if a subchart has CRDs,
   * since values can turn a subchart off. Pass its `helm template` output to `printedIn`.
   */
  outline?: Buffer;
}

/** Helm ignores a subchart whose name starts with `_` or `.`. */
const IN_CHART = String.raw`^(?:charts/[^/_.][^/]*/)*`;
const CRD = new RegExp(String.raw`${IN_CHART}crds/.*\.(?:[Yy][Aa]?[Mm][Ll]|[Jj][Ss][Oo][Nn])$`);
const PACKED = new RegExp(String.raw`${IN_CHART}charts/[^/_.][^/]*\.tgz$`);
const SWITCHES = new RegExp(String.raw`${IN_CHART}(?:Chart|requirements|values)\.yaml$`);

export async function findCrds(chart: Buffer): Promise<ChartCrds> {
  const all = await flatten(chart, (path) => CRD.test(path) || SWITCHES.test(path));
  const files = all.filter(({ path }) => CRD.test(path));
  if (files.every(({ path }) => path.startsWith('crds/'))) return { files };

  const tar = pack();
  const add = (path: string, content: Buffer | string): void => void tar.entry({ name: `chart/${path}` }, content);
  for (const { path, content } of all.filter(({ path }) => SWITCHES.test(path))) {
    add(path, path === 'Chart.yaml' ? forAnyKubernetes(content) : content);
  }
  files.forEach(({ path }, index) => add(path, `${marker(index)}\n`));
  tar.finalize();
  return { files, outline: gzipSync(await buffer(tar)) };
}

export function printedIn(output: string, files: readonly CrdFile[]): CrdFile[] {
  const lines = new Set(output.split('\n'));
  return files.filter((_file, index) => lines.has(marker(index)));
}

function marker(index: number): string {
  return `# belay-crd-${index}`;
}

/** A packed subchart becomes a folder, whose name means nothing to Helm unless it ends in .tgz. */
export async function flatten(archive: Buffer, isWanted: (path: string) => boolean, prefix = ''): Promise<CrdFile[]> {
  const files: CrdFile[] = [];
  for (const [path, content] of await readChartFiles(archive, (path) => PACKED.test(path) || isWanted(path))) {
    if (PACKED.test(path)) files.push(...(await flatten(content, isWanted, `${prefix}${path}.d/`)));
    else files.push({ path: prefix + path, content });
  }
  return files;
}

/** With no cluster to ask, Helm would check `kubeVersion` against a version of its own. */
function forAnyKubernetes(chartYaml: Buffer): Buffer | string {
  const document = parseDocument(chartYaml.toString(), { schema: 'failsafe', uniqueKeys: false, logLevel: 'silent' });
  return document.errors.length === 0 && document.delete('kubeVersion') ? document.toString() : chartYaml;
}
