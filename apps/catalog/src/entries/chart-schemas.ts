import type { CatalogEntry, OpenApiSchema } from '@belay/api';
import { ChartError, isExactVersion } from '@belay/charts';
import type { App } from '@belay/controller';
import { chartReference, ChartSources, describeReference, versionOf, type Reference } from '@belay/inputs';
import { ConfigMaps, metadataOnly, Secrets, type Cache, type KubeObject } from '@belay/k8s';
import { hash, sentence } from '@belay/releases';
import { LRUCache } from 'lru-cache';
import { crdFor } from '../crd';
import { SchemaError } from '../schema/document';
import { specSchemaOf } from '../schema/of-chart';

/** How often an entry's chart is checked. It equals a Release's default `interval`. */
export const CHECK_EVERY = 600_000;

/** The current schema of an entry's chart, or why there is none. */
export type ChartSchema =
  | { ok: true; chart: { name: string; version: string }; schema: OpenApiSchema; digest: string }
  | { ok: false; type: 'ChartUnavailable' | 'InvalidSchema'; message: string };

/** Fetches each entry's chart, and makes a schema of it. */
export class ChartSchemas {
  private readonly sources: ChartSources;
  private readonly references: Record<Reference['kind'], Cache<KubeObject>>;
  private readonly schemas = new LRUCache<string, OpenApiSchema>({ max: 64 });

  constructor(private readonly app: App) {
    const { namespace } = app.settings;
    this.sources = new ChartSources(app);
    this.references = {
      ConfigMap: app.watch(metadataOnly(ConfigMaps), { namespace }),
      Secret: app.watch(metadataOnly(Secrets), { namespace }),
    };
  }

  /** Calls back with the name of each entry whose ConfigMap or Secret has changed. */
  onChange(entries: Cache<CatalogEntry>, listener: (entry: string) => void): void {
    const usersOf = entries.index(({ spec }) => {
      const reference = chartReference(spec.chart, this.app.settings.namespace);
      return reference ? [describeReference(reference)] : [];
    });
    for (const kind of ['ConfigMap', 'Secret'] as const) {
      this.references[kind].onChange(({ object: { metadata } }) => {
        for (const entry of usersOf(describeReference({ ...metadata, kind }))) listener(entry.metadata.name);
      });
    }
  }

  async of(entry: CatalogEntry): Promise<ChartSchema> {
    const { chart: location, overrideValues } = entry.spec;
    const reference = chartReference(location, this.app.settings.namespace);
    const object = reference && this.references[reference.kind].cached(reference);
    const pinned = reference && { reference, version: object && versionOf(object) };
    // An exact version names one chart, so any recent listing will do. A range needs a new listing.
    const notBefore = this.app.clock.now() - (isExactVersion(location.version ?? '') ? CHECK_EVERY - 1 : 0);
    let subject = '';
    try {
      const { chart } = await this.sources.fetch(location, pinned, notBefore);
      subject = `Chart ${chart.name} ${chart.version}`;
      const key = hash([chart.digest, overrideValues ?? {}]);
      const schema = this.schemas.get(key) ?? (await specSchemaOf(await chart.archive(), overrideValues));
      this.schemas.set(key, schema);
      return { ok: true, chart, schema, digest: hash(JSON.stringify(crdFor(entry, schema))) };
    } catch (error) {
      if (error instanceof ChartError) return { ok: false, type: 'ChartUnavailable', message: error.message };
      if (!(error instanceof SchemaError)) throw error;
      const message = `${subject}: ${sentence(error.message)} Correct the chart, or name another version.`;
      return { ok: false, type: 'InvalidSchema', message };
    }
  }
}
