import type { ChartLocation, Release } from '@belay/api';
import type { Values } from '@belay/values';
import { chartUnavailable, type InputProblem } from './desired';
import { chartInEntry } from './in-entry';
import type { InputReader } from './reference';

/** Where a Release's chart is, once a `catalogRef` has been followed. */
export type ChartOrigin =
  | {
      chart: ChartLocation;
      namespace: string;
      overrides?: Values;
      range?: string;
      content?: string;
      problem?: undefined;
    }
  | { chart?: undefined; overrides?: undefined; range?: undefined; content?: undefined; problem: InputProblem };

export async function originOf(reader: InputReader, release: Release, belayNamespace: string): Promise<ChartOrigin> {
  const { metadata, spec } = release;
  const name = spec.chart.catalogRef?.name;
  if (name === undefined) return { chart: spec.chart, namespace: metadata.namespace };
  const entry = await reader.catalogEntry(name);
  if (!entry) {
    const message = `CatalogEntry ${name} does not exist. Ask an administrator for it.`;
    return { problem: chartUnavailable(message, { permanent: true }) };
  }
  const found = chartInEntry(entry, release);
  return 'problem' in found ? found : { ...found, namespace: belayNamespace };
}
