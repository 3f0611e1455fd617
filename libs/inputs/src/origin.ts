import { INSTANCE_ANNOTATION, type ChartLocation, type Release } from '@belay/api';
import { entryDigest } from '@belay/releases';
import type { Values } from '@belay/values';
import { chartUnavailable, type InputProblem } from './desired';
import type { InputReader } from './reference';

/** Where a Release's chart is, once a `catalogRef` has been followed. */
export type ChartOrigin =
  | { chart: ChartLocation; namespace: string; overrides?: Values; problem?: undefined }
  | { chart?: undefined; overrides?: undefined; problem: InputProblem };

export async function originOf(
  reader: InputReader,
  { metadata, spec }: Release,
  belayNamespace: string,
): Promise<ChartOrigin> {
  const name = spec.chart.catalogRef?.name;
  if (name === undefined) return { chart: spec.chart, namespace: metadata.namespace };
  const entry = await reader.catalogEntry(name);
  if (!entry) {
    const message = `CatalogEntry ${name} does not exist. Ask an administrator for it.`;
    return { problem: chartUnavailable(message, { permanent: true }) };
  }
  // The new chart with the old entry's values would be one upgrade too many, and perhaps a wrong one.
  const madeFrom = metadata.annotations?.[INSTANCE_ANNOTATION.entry];
  if (madeFrom !== undefined && madeFrom !== entryDigest(entry)) {
    const message =
      `CatalogEntry ${name} has changed, and the catalog has not brought this Release up to date yet. ` +
      `If it has no instance any more, remove its annotation ${INSTANCE_ANNOTATION.entry}.`;
    return { problem: chartUnavailable(message, { permanent: false, harmless: true }) };
  }
  // The overrides are applied here as well as in the catalog, so that a hand-written Release cannot get round them.
  return { chart: entry.spec.chart, namespace: belayNamespace, overrides: entry.spec.overrideValues };
}
