import type { Offload } from '@belay/k8s';
import { MAX_TEXT } from '../objects/documents';
import { filesOf, inAnyChart, packOutline } from './chart-files';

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

const CRD = inAnyChart(String.raw`crds/.*\.(?:[Yy][Aa]?[Mm][Ll]|[Jj][Ss][Oo][Nn])`);

export async function findCrds(chart: Buffer, offload: Offload): Promise<ChartCrds> {
  const found = new Map<string, CrdFile>();
  let size = 0;
  for await (const file of filesOf(chart)) {
    if (!CRD.test(file.path)) continue;
    if ((size += file.content.length) > MAX_TEXT)
      throw new Error(
        `the chart's crds/ folders hold more than ${MAX_TEXT / 2 ** 20} MiB. Set spec.crds to Skip, and apply them apart`,
      );
    found.set(file.path, file);
  }
  const files = [...found.values()];
  if (files.every(({ path }) => path.startsWith('crds/'))) return { files };
  const markers = files.map(({ path }, index) => ({ path, content: `${marker(index)}\n` }));
  return { files, outline: await offload(packOutline, chart, markers) };
}

export function printedIn(output: string, files: readonly CrdFile[]): CrdFile[] {
  const lines = new Set(output.split('\n'));
  return files.filter((_file, index) => lines.has(marker(index)));
}

function marker(index: number): string {
  return `# belay-crd-${index}`;
}
