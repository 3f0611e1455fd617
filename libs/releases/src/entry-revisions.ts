// While a change of a CatalogEntry is rolled out, its instances are at different revisions of it. A Release only names
// its revision, and the entry's status holds it, so that nobody who may write a Release can choose what it says.
import { entryRevisionsOf, type CatalogEntry, type ChartLocation, type EntryRevision } from '@belay/api';
import { isExactVersion, satisfies } from '@belay/charts';
import { entryDigest } from './catalog-link';
import { hash } from './hash';

/** The one chart that a revision or a pin stands for. */
export interface EntryChart {
  location: ChartLocation;
  /** The range that the version in `location` was chosen from. */
  range?: string;
  /** The digest that the chart in a ConfigMap had. Other content there belongs to another revision. */
  content?: string;
}

/** The revision that an entry's spec is, while its source offers this chart. */
export function entryRevisionOf(entry: CatalogEntry, offered: { version: string; digest: string }): EntryRevision {
  const { chart, overrideValues, serviceAccountName, template } = entry.spec;
  const resolved = { chartVersion: offered.version, ...(chart.configMapRef && { chartDigest: offered.digest }) };
  const id = hash([entryDigest(entry), chart, template?.spec ?? {}, resolved]).slice(0, 20);
  return { id, ...resolved, spec: { chart, overrideValues, serviceAccountName, template } };
}

/** Changes whenever the entry may have something else for a Release, and not with each step of its rollout. */
export function offerOf({ metadata, status }: CatalogEntry): string {
  const ids = [status.revisions?.map(({ id }) => id), status.rollout?.stages.map(({ revision }) => revision)];
  return JSON.stringify([metadata.generation, status.observedGeneration, ids]);
}

export function findRevision(entry: CatalogEntry, id: string | undefined): EntryRevision | undefined {
  return entryRevisionsOf(entry).find((revision) => revision.id === id);
}

/** The entry as it was at a revision. */
export function entryAt(entry: CatalogEntry, revision: EntryRevision | undefined): CatalogEntry {
  if (!revision) return entry;
  const { chart, overrideValues, serviceAccountName, template } = revision.spec;
  return { ...entry, spec: { ...entry.spec, chart, overrideValues, serviceAccountName, template } };
}

export function chartAt({ spec: { chart }, chartVersion, chartDigest }: EntryRevision): EntryChart {
  const range = rangeOf(chart);
  // A tag that is no range may name a chart of any version.
  if (range !== undefined && satisfies(chartVersion, range))
    return { location: { ...chart, version: chartVersion }, range };
  return { location: chart, content: chartDigest };
}

export function rangeOf({ version, digest }: ChartLocation): string | undefined {
  return digest === undefined && version && !isExactVersion(version) ? version : undefined;
}

/**
 * The revision whose source gives a pinned version, or undefined if the entry does not allow that. A pin may go to a
 * version in today's range, or to one that a stage has. It may also stay at `deployed`, whatever the range has become.
 */
export function revisionForPin(
  entry: CatalogEntry,
  pin: string,
  { own, deployed }: { own: EntryRevision | undefined; deployed: string | undefined },
): EntryRevision | undefined {
  if (!isExactVersion(pin)) return undefined;
  const revisions = entryRevisionsOf(entry);
  const offers = ({ spec, chartVersion }: EntryRevision): boolean =>
    satisfies(chartVersion, pin) || satisfies(pin, rangeOf(spec.chart) ?? chartVersion);
  const isPin = (version = ''): boolean => satisfies(version, pin);
  const ofStages = entry.status.rollout?.stages.map(({ revision }) => findRevision(entry, revision)?.chartVersion);
  const isAllowed = revisions.findIndex(offers) === 0 || isPin(deployed) || ofStages?.some(isPin);
  // Its own revision comes first, so that a new repository reaches a pinned instance only with the rollout.
  return isAllowed ? [...(own ? [own] : []), ...revisions].find(offers) : undefined;
}

export function pinnedChart(revision: EntryRevision, pin: string): EntryChart {
  const { location, content } = chartAt(revision);
  return { location: satisfies(revision.chartVersion, pin) ? location : { ...location, version: pin }, content };
}

export function describeBadPin({ metadata, spec, status }: CatalogEntry, pin: string): string {
  if (!isExactVersion(pin)) return 'The pin must be one exact version, such as 1.4.2.';
  const offered = rangeOf(spec.chart) ?? status.revisions?.[0]?.chartVersion ?? spec.chart.version;
  return `CatalogEntry ${metadata.name} does not offer chart version ${pin}${offered ? `, only ${offered}` : ''}.`;
}
