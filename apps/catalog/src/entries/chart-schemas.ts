import type { CatalogEntry, OpenApiSchema } from '@belay/api';
import { ChartError, isExactVersion, type FetchProgress } from '@belay/charts';
import type { App } from '@belay/controller';
import {
  chartReference,
  ChartSources,
  describeFetch,
  describeReference,
  SLOW_FETCH,
  versionOf,
  type Reference,
} from '@belay/inputs';
import {
  abortable,
  ConfigMaps,
  isTerminating,
  metadataOnly,
  Secrets,
  withDeadline,
  type Cache,
  type KubeObject,
} from '@belay/k8s';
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
  | { ok: false; type: 'ChartUnavailable' | 'ChartSlow' | 'InvalidSchema'; message: string };

type Pinned = Parameters<ChartSources['fetch']>[1];

/** A fetch of one entry's chart, from its start until a reconcile takes its result. */
interface Fetch {
  /** A hash of all that the result depends on. */
  inputs: string;
  result: Promise<ChartSchema>;
  ending: AbortController;
  progress?: FetchProgress;
  /** A reconcile has stopped waiting for it, so its end must enqueue the entry. */
  isSlow?: boolean;
}

const SLOW = new Error('the chart is slow to arrive');

/** Fetches each entry's chart, and makes a schema of it. */
export class ChartSchemas {
  private readonly sources: ChartSources;
  private readonly references: Record<Reference['kind'], Cache<KubeObject>>;
  private readonly schemas = new LRUCache<string, OpenApiSchema>({ max: 64 });
  private readonly fetches = new Map<string, Fetch>();
  /** The last result for each entry, which stands while the same chart is slow to be checked again. */
  private readonly last = new Map<string, { inputs: string; schema: ChartSchema }>();
  private listener: (entry: string) => void = () => {};

  constructor(private readonly app: App) {
    const { namespace } = app.settings;
    this.sources = new ChartSources(app);
    this.references = {
      ConfigMap: app.watch(metadataOnly(ConfigMaps), { namespace }),
      Secret: app.watch(metadataOnly(Secrets), { namespace }),
    };
  }

  /** Calls back with the name of each entry whose ConfigMap or Secret has changed, or whose slow fetch has ended. */
  onChange(entries: Cache<CatalogEntry>, listener: (entry: string) => void): void {
    this.listener = listener;
    entries.onChange(({ type, object }) => {
      if (type !== 'deleted' && !isTerminating(object)) return;
      this.end(object.metadata.name);
      this.last.delete(object.metadata.name);
    });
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

  /** Waits only briefly. A slower fetch goes on until it ends, or its entry changes. */
  async of(entry: CatalogEntry): Promise<ChartSchema> {
    const { name, uid, generation } = entry.metadata;
    const reference = chartReference(entry.spec.chart, this.app.settings.namespace);
    const object = reference && this.references[reference.kind].cached(reference);
    const pinned = reference && { reference, version: object && versionOf(object) };
    const inputs = hash([uid, generation, pinned?.version]);
    if (this.fetches.get(name)?.inputs !== inputs) this.end(name);
    const fetch = this.fetches.get(name) ?? this.start(entry, pinned, inputs);

    try {
      const deadline = { clock: this.app.clock, after: fetch.isSlow ? 0 : SLOW_FETCH, error: () => SLOW };
      const schema = await withDeadline(deadline, (signal) => abortable(fetch.result, signal));
      this.fetches.delete(name);
      this.last.set(name, { inputs, schema });
      return schema;
    } catch (error) {
      if (error !== SLOW) {
        this.fetches.delete(name);
        throw error;
      }
      if (!fetch.isSlow) void Promise.allSettled([fetch.result]).then(() => this.listener(name));
      fetch.isSlow = true;
      const last = this.last.get(name);
      return last?.inputs === inputs
        ? last.schema
        : { ok: false, type: 'ChartSlow', message: describeFetch(fetch.progress) };
    }
  }

  private start(entry: CatalogEntry, pinned: Pinned, inputs: string): Fetch {
    const ending = new AbortController();
    // `read` starts a moment later, when `fetch` is there to take its progress.
    const result = Promise.resolve().then(() =>
      this.read(entry, pinned, ending.signal, (progress) => void (fetch.progress = progress)),
    );
    const fetch: Fetch = { inputs, result, ending };
    this.fetches.set(entry.metadata.name, fetch);
    return fetch;
  }

  private end(name: string): void {
    this.fetches.get(name)?.ending.abort(SLOW);
    this.fetches.delete(name);
  }

  private async read(
    entry: CatalogEntry,
    pinned: Pinned,
    signal: AbortSignal,
    onFetch: (progress: FetchProgress) => void,
  ): Promise<ChartSchema> {
    const { chart: location, overrideValues } = entry.spec;
    // An exact version names one chart, so any recent listing will do. A range needs a new listing.
    const notBefore = this.app.clock.now() - (isExactVersion(location.version ?? '') ? CHECK_EVERY - 1 : 0);
    // Only administrators write entries. Each has a share of the budget, as a namespace has in the deployer.
    const request = { namespace: entry.metadata.name, isTrusted: true, notBefore, signal, onFetch };
    let subject = '';
    try {
      const { chart } = await this.sources.fetch(location, pinned, request);
      subject = `Chart ${chart.name} ${chart.version}`;
      const key = hash([chart.digest, overrideValues ?? {}]);
      const schema = this.schemas.get(key) ?? (await specSchemaOf(await chart.archive(signal), overrideValues));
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
