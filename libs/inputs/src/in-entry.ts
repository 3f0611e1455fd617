import { INSTANCE_ANNOTATION, type CatalogEntry, type ChartLocation, type Release } from '@belay/api';
import {
  chartAt,
  describeBadPin,
  entryAt,
  entryDigest,
  findRevision,
  pinnedChart,
  revisionForPin,
  type EntryChart,
} from '@belay/releases';
import type { Values } from '@belay/values';
import { chartUnavailable, type InputProblem } from './desired';

type Found = Omit<EntryChart, 'location'> & { chart: ChartLocation; overrides?: Values };

/** The chart and the overrides that an entry has for a Release that names it. */
export function chartInEntry(
  entry: CatalogEntry,
  { metadata, spec, status }: Release,
): Found | { problem: InputProblem } {
  const { name } = entry.metadata;
  const { revision: id, version: pin } = spec.chart.catalogRef ?? {};
  const own = findRevision(entry, id);
  if (id !== undefined && !own)
    return awaitsCatalog(
      `CatalogEntry ${name} no longer has revision ${id}, and its rollout has not reached this Release.`,
    );
  // The new chart with the old entry's values would be one upgrade too many, and perhaps a wrong one.
  const madeFrom = metadata.annotations?.[INSTANCE_ANNOTATION.entry];
  if (!own && madeFrom !== undefined && madeFrom !== entryDigest(entry)) {
    return awaitsCatalog(
      `CatalogEntry ${name} has changed, and the catalog has not brought this Release up to date yet. ` +
        `If it has no instance any more, remove its annotation ${INSTANCE_ANNOTATION.entry}.`,
    );
  }
  // The overrides are applied here as well as in the catalog, so that a hand-written Release cannot get round them.
  const overrides = entryAt(entry, own).spec.overrideValues;
  const found = ({ location, ...rest }: EntryChart): Found => ({ ...rest, chart: location, overrides });
  if (pin === undefined) return found(own ? chartAt(own) : { location: entry.spec.chart });
  const offering = revisionForPin(entry, pin, { own, deployed: status.chartVersion });
  if (offering) return found(pinnedChart(offering, pin));
  return { problem: chartUnavailable(describeBadPin(entry, pin), { permanent: true }) };
}

export function awaitsCatalog(message: string): { problem: InputProblem } {
  return { problem: chartUnavailable(message, { permanent: false, harmless: true }) };
}
