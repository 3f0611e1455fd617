// Which revisions of an entry, and which charts, its instances still have.
import { entryRevisionsOf, type CatalogEntry, type EntryRevision, type Release, type RolloutStatus } from '@belay/api';
import { chartAt, findRevision, pinnedChart, revisionForPin, sortedBy } from '@belay/releases';
import type { ChartInUse } from './schema-reader';

/** etcd stores 1.5 MiB, and the entry has its spec too. */
const MAX_BYTES = 600_000;

type StoredRevision = NonNullable<CatalogEntry['status']['revisions']>[number];

interface Use {
  own: EntryRevision;
  pin?: { version: string; from: EntryRevision };
}

/** Each use once, in an order that every replica agrees on. */
function usesOf(entry: CatalogEntry, releases: readonly Release[]): Use[] {
  const uses = new Map<string, Use>();
  for (const { spec, status } of releases) {
    const { revision, version } = spec.chart.catalogRef ?? {};
    const own = findRevision(entry, revision);
    const from = version && revisionForPin(entry, version, { own, deployed: status.chartVersion });
    if (own) uses.set(from ? `${own.id} ${version}` : own.id, { own, ...(from && { pin: { version, from } }) });
  }
  return sortedBy([...uses], ([key]) => key).map(([, use]) => use);
}

export function chartsInUse(entry: CatalogEntry, releases: readonly Release[]): ChartInUse[] {
  return usesOf(entry, releases).map(({ own, pin }) => ({
    ...(pin ? pinnedChart(pin.from, pin.version) : chartAt(own)),
    overrideValues: own.spec.overrideValues,
    template: own.spec.template,
  }));
}

/** Today's comes first. If not all fit, those of the stages go before those that only single instances have. */
export function revisionsToKeep(
  entry: CatalogEntry,
  today: EntryRevision,
  { stages }: RolloutStatus,
  releases: readonly Release[],
): StoredRevision[] {
  const ofStages = new Set(stages.map(({ revision }) => revision));
  const used = new Set(usesOf(entry, releases).flatMap(({ own, pin }) => [own.id, pin?.from.id]));
  const earlier = entryRevisionsOf(entry).filter(({ id }) => id !== today.id);
  const wanted = new Set([
    today,
    ...earlier.filter(({ id }) => ofStages.has(id)),
    ...earlier.filter(({ id }) => used.has(id)),
  ]);
  let size = 0;
  return [...wanted]
    .map(
      (each) =>
        entry.status.revisions?.find(({ id }) => id === each.id) ?? { ...each, spec: JSON.stringify(each.spec) },
    )
    .filter(({ spec }, index) => (size += Buffer.byteLength(spec)) <= MAX_BYTES || index === 0);
}
