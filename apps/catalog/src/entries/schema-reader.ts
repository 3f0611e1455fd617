import type { CatalogEntry, ChartLocation, OpenApiSchema } from '@belay/api';
import { ChartError, isExactVersion, type Chart, type ChartRequest } from '@belay/charts';
import type { ChartSources } from '@belay/inputs';
import type { Clock } from '@belay/k8s';
import { hash, sentence, type EntryChart } from '@belay/releases';
import { LRUCache } from 'lru-cache';
import { crdFor } from '../crd';
import { SchemaError } from '../schema/document';
import { ANY_VALUES, mergeSchemas } from '../schema/merge';
import { specSchemaOf } from '../schema/of-chart';

/** With more charts in use than this, the schema takes any values. */
const MOST_IN_USE = 8;

/** A chart that instances have, with what their revision of the entry adds to its values. */
export type ChartInUse = EntryChart & Pick<CatalogEntry['spec'], 'overrideValues' | 'template'>;

/** The current schema of an entry's chart, or why there is none. */
export type ChartSchema =
  | { ok: true; chart: Pick<Chart, 'name' | 'version' | 'digest'>; schema: OpenApiSchema; digest: string }
  | { ok: false; type: 'ChartUnavailable' | 'ChartSlow' | 'InvalidSchema'; message: string };

/** The ConfigMap or Secret that a chart's location names, and its version. */
export type VersionedReference = Parameters<ChartSources['fetch']>[1];
type Request = ChartRequest & { signal: AbortSignal };

/** Fetches an entry's charts, and makes the schema of its instances from them. */
export class SchemaReader {
  private readonly schemas = new LRUCache<string, OpenApiSchema>({ max: 64 });

  constructor(
    private readonly sources: ChartSources,
    private readonly clock: Clock,
    private readonly referenceOf: (location: ChartLocation) => VersionedReference,
  ) {}

  /** The schema takes the values of today's chart and of each that is in use. */
  async read(entry: CatalogEntry, inUse: readonly ChartInUse[], request: Request): Promise<ChartSchema> {
    const location = entry.spec.chart;
    // An exact version names one chart, so any recent listing will do. A range needs a new listing.
    const notBefore = isExactVersion(location.version ?? '') ? request.notBefore : this.clock.now();
    let subject = '';
    try {
      const { chart } = await this.sources.fetch(location, this.referenceOf(location), { ...request, notBefore });
      subject = `Chart ${chart.name} ${chart.version}`;
      const schemas = [await this.schemaOf(chart, entry.spec, request.signal)];
      if (inUse.length > MOST_IN_USE) schemas.push(ANY_VALUES);
      else for (const each of inUse) schemas.push(...(await this.readInUse(each, request)));
      const schema = mergeSchemas(schemas);
      return { ok: true, chart, schema, digest: hash(JSON.stringify(crdFor(entry, schema))) };
    } catch (error) {
      if (error instanceof ChartError) return { ok: false, type: 'ChartUnavailable', message: error.message };
      if (!(error instanceof SchemaError)) throw error;
      const message = `${subject}: ${sentence(error.message)} Correct the chart, or name another version.`;
      return { ok: false, type: 'InvalidSchema', message };
    }
  }

  /** A chart that is gone or broken deploys no values, so it needs no place in the schema. */
  private async readInUse(inUse: ChartInUse, request: Request): Promise<OpenApiSchema[]> {
    try {
      const { chart } = await this.sources.fetch(inUse.location, this.referenceOf(inUse.location), request);
      return chart.digest === (inUse.content ?? chart.digest)
        ? [await this.schemaOf(chart, inUse, request.signal)]
        : [];
    } catch (error) {
      if (error instanceof ChartError) return error.permanent ? [] : [ANY_VALUES];
      if (error instanceof SchemaError) return [];
      throw error;
    }
  }

  private async schemaOf(
    chart: Chart,
    { overrideValues = {}, template }: Pick<ChartInUse, 'overrideValues' | 'template'>,
    signal: AbortSignal,
  ): Promise<OpenApiSchema> {
    const key = hash([chart.digest, overrideValues, template ?? {}]);
    const schema =
      this.schemas.get(key) ?? (await specSchemaOf(await chart.archive(signal), overrideValues, template?.spec));
    this.schemas.set(key, schema);
    return schema;
  }
}
