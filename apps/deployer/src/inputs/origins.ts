import { CatalogEntries, INSTANCE_ANNOTATION, type CatalogEntry, type ChartLocation, type Release } from '@belay/api';
import type { App } from '@belay/controller';
import { formatKey, type Cache } from '@belay/k8s';
import { chartReference, describeReference, entryDigest, type ReadFrom } from '@belay/releases';
import type { Values } from '@belay/values';

/** Where a Release's chart is, once a `catalogRef` has been followed. */
export type Origin =
  | { chart: ChartLocation; namespace: string; overrides?: Values; error?: undefined }
  | { chart?: undefined; overrides?: undefined; error: { message: string; permanent: boolean; harmless?: boolean } };

function originOf({ metadata, spec }: Release, entry: CatalogEntry | undefined, belayNamespace: string): Origin {
  const name = spec.chart.catalogRef?.name;
  if (name === undefined) return { chart: spec.chart, namespace: metadata.namespace };
  if (!entry) {
    return { error: { message: `CatalogEntry ${name} does not exist. Ask an administrator for it.`, permanent: true } };
  }
  // The new chart with the old entry's values would be one upgrade too many, and perhaps a wrong one.
  const madeFrom = metadata.annotations?.[INSTANCE_ANNOTATION.entry];
  if (madeFrom !== undefined && madeFrom !== entryDigest(entry)) {
    const message =
      `CatalogEntry ${name} has changed, and the catalog has not brought this Release up to date yet. ` +
      `If it has no instance any more, remove its annotation ${INSTANCE_ANNOTATION.entry}.`;
    return { error: { message, permanent: false, harmless: true } };
  }
  // Here as well as in the catalog, so that a Release written or edited by hand cannot get round them.
  return { chart: entry.spec.chart, namespace: belayNamespace, overrides: entry.spec.overrideValues };
}

/** Follows each Release's `catalogRef`, and tells when its entry has changed. */
export class Origins {
  private readonly entries: Cache<CatalogEntry>;
  private readonly usersOf: (entry: string) => Release[];
  private readonly entriesUsing: (reference: string) => CatalogEntry[];

  constructor(
    private readonly app: App,
    releases: Cache<Release>,
  ) {
    this.entries = app.watch(CatalogEntries, { optional: true });
    this.usersOf = releases.index(({ spec: { chart } }) => (chart.catalogRef ? [chart.catalogRef.name] : []));
    this.entriesUsing = this.entries.index(({ spec }) => {
      const reference = chartReference(spec.chart, app.settings.namespace);
      return reference ? [describeReference(reference)] : [];
    });
  }

  onChange(listener: (releaseKey: string) => void): void {
    this.entries.onChange((change) => {
      const { name, generation } = change.object.metadata;
      if (change.type === 'updated' && change.previous.metadata.generation === generation) return;
      for (const { metadata } of this.usersOf(name)) listener(formatKey(metadata));
    });
  }

  usersThroughEntries(reference: string): Release[] {
    return this.entriesUsing(reference).flatMap(({ metadata }) => this.usersOf(metadata.name));
  }

  async of(source: ReadFrom, release: Release): Promise<Origin> {
    const ref = release.spec.chart.catalogRef;
    const entry =
      ref && (source === 'live' ? await this.app.client.get(CatalogEntries, ref) : this.entries.cached(ref));
    return originOf(release, entry, this.app.settings.namespace);
  }

  cachedRepository({ spec: { chart } }: Release): string | undefined {
    return (chart.catalogRef ? this.entries.cached(chart.catalogRef)?.spec.chart : chart)?.repository;
  }
}
