import type { ChartLocation, Release } from '@belay/api';
import type { Artifact } from '@belay/charts';
import { sourceOf, type Tenancy } from '@belay/releases';
import type { Values } from '@belay/values';
import { chartUnavailable, type InputProblem } from './desired';
import { artifactOf } from './flux-source';
import { chartInEntry } from './in-entry';
import type { InputReader } from './reference';

export type ChartAddress = ChartLocation & { artifact?: Artifact };

/** Where a Release's chart is, once a `catalogRef` or a `sourceRef` has been followed. */
export type ChartOrigin =
  | {
      chart: ChartAddress;
      namespace: string;
      overrides?: Values;
      range?: string;
      content?: string;
      problem?: undefined;
    }
  | { chart?: undefined; overrides?: undefined; range?: undefined; content?: undefined; problem: InputProblem };

export async function originOf(reader: InputReader, release: Release, tenancy: Tenancy): Promise<ChartOrigin> {
  const { metadata, spec } = release;
  const source = sourceOf(release);
  if (source) {
    const found = await artifactOf(reader, release, source, tenancy);
    if ('problem' in found) return found;
    return { chart: { artifact: found.artifact }, namespace: source.namespace, range: found.range };
  }
  const name = spec.chart.catalogRef?.name;
  if (name === undefined) return { chart: spec.chart, namespace: metadata.namespace };
  const entry = await reader.catalogEntry(name);
  if (!entry) {
    const message = `CatalogEntry ${name} does not exist. Ask an administrator for it.`;
    return { problem: chartUnavailable(message, { permanent: true }) };
  }
  const found = chartInEntry(entry, release);
  return 'problem' in found ? found : { ...found, namespace: tenancy.namespace };
}
