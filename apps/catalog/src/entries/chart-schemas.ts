import { isDeepStrictEqual } from 'node:util';
import {
  DURATION,
  entryRevisionsOf,
  milliseconds,
  RETRY_ANNOTATION,
  type CatalogEntry,
  type ChartLocation,
} from '@belay/api';
import type { FetchProgress } from '@belay/charts';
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
import { hash } from '@belay/releases';
import { SchemaReader, type ChartInUse, type ChartSchema, type VersionedReference } from './schema-reader';

/** A Release's default `interval`. */
const CHECK_EVERY = 600_000;

/** How often an entry's chart is checked: as often as its Releases would. */
function intervalOf({ spec }: CatalogEntry): number {
  const interval = spec.template?.spec?.interval;
  return typeof interval === 'string' && DURATION.test(interval) ? milliseconds(interval) : CHECK_EVERY;
}

/** Hashes of all that a result depends on. */
interface SchemaInputs {
  own: string;
  others: string;
}

/** A fetch of one entry's chart, from its start until a reconcile takes its result. */
interface Fetch {
  inputs: SchemaInputs;
  result: Promise<ChartSchema>;
  ending: AbortController;
  progress?: FetchProgress;
  /** A reconcile has stopped waiting for it, so its end must enqueue the entry. */
  isSlow?: boolean;
}

const SLOW = new Error('the chart is slow to arrive');

/** The schema of each entry, which is read again when it is due or its inputs change. */
export class ChartSchemas {
  private readonly reader: SchemaReader;
  private readonly references: Record<Reference['kind'], Cache<KubeObject>>;
  private readonly fetches = new Map<string, Fetch>();
  /** The last result for each entry, which stands while the same chart is slow to be checked again. */
  private readonly last = new Map<string, { inputs: SchemaInputs; schema: ChartSchema; dueAt: number }>();
  private listener: (entry: string) => void = () => {};

  constructor(private readonly app: App) {
    const { namespace } = app.settings;
    this.reader = new SchemaReader(new ChartSources(app), app.clock, (location) => this.referenceOf(location));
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
    const usersOf = entries.index((entry) =>
      [entry, ...entryRevisionsOf(entry)].flatMap(({ spec }) => {
        const reference = chartReference(spec.chart, this.app.settings.namespace);
        return reference ? [describeReference(reference)] : [];
      }),
    );
    for (const kind of ['ConfigMap', 'Secret'] as const) {
      this.references[kind].onChange(({ object: { metadata } }) => {
        for (const entry of usersOf(describeReference({ ...metadata, kind }))) listener(entry.metadata.name);
      });
    }
  }

  /** The last result, unless it is time to check the chart again. */
  known(entry: CatalogEntry, inUse: readonly ChartInUse[]): ChartSchema | undefined {
    const { name } = entry.metadata;
    const last = this.last.get(name);
    const isCurrent = last && this.untilDue(name) > 0 && isDeepStrictEqual(last.inputs, this.inputsOf(entry, inUse));
    return isCurrent && !this.fetches.has(name) ? last.schema : undefined;
  }

  /** The time until the entry's chart is to be checked again. The end of a slow fetch enqueues the entry itself. */
  untilDue(name: string): number {
    if (this.fetches.has(name)) return this.app.settings.recheck;
    return Math.max((this.last.get(name)?.dueAt ?? 0) - this.app.clock.now(), 0);
  }

  /** Waits only briefly: a slower fetch goes on until it ends, or its entry changes. */
  async of(entry: CatalogEntry, inUse: readonly ChartInUse[]): Promise<ChartSchema> {
    const known = this.known(entry, inUse);
    if (known) return known;
    const { clock, settings } = this.app;
    const { name } = entry.metadata;
    const inputs = this.inputsOf(entry, inUse);
    if (!isDeepStrictEqual(this.fetches.get(name)?.inputs, inputs)) this.end(name);
    const fetch = this.fetches.get(name) ?? this.start(entry, inUse, inputs);

    try {
      const deadline = { clock, after: fetch.isSlow ? 0 : SLOW_FETCH, error: () => SLOW };
      const schema = await withDeadline(deadline, (signal) => abortable(fetch.result, signal));
      this.fetches.delete(name);
      const isUnavailable = !schema.ok && schema.type === 'ChartUnavailable';
      this.last.set(name, {
        inputs,
        schema,
        dueAt: clock.now() + (isUnavailable ? settings.recheck : intervalOf(entry)),
      });
      return schema;
    } catch (error) {
      if (error !== SLOW) {
        this.fetches.delete(name);
        throw error;
      }
      if (!fetch.isSlow) void Promise.allSettled([fetch.result]).then(() => this.listener(name));
      fetch.isSlow = true;
      const last = this.last.get(name);
      return last?.inputs.own === inputs.own
        ? last.schema
        : { ok: false, type: 'ChartSlow', message: describeFetch(fetch.progress) };
    }
  }

  private inputsOf({ metadata, spec, status }: CatalogEntry, inUse: readonly ChartInUse[]): SchemaInputs {
    const { uid, generation, annotations } = metadata;
    return {
      own: hash([uid, generation, annotations?.[RETRY_ANNOTATION], this.referenceOf(spec.chart)?.version]),
      // Another replica may have found a newer version, which what this one remembers must not take back.
      others: hash([status.rollout?.revision, inUse.map((each) => [each, this.referenceOf(each.location)?.version])]),
    };
  }

  private referenceOf(location: ChartLocation): VersionedReference {
    const reference = chartReference(location, this.app.settings.namespace);
    const object = reference && this.references[reference.kind].cached(reference);
    return reference && { reference, version: object && versionOf(object) };
  }

  private start(entry: CatalogEntry, inUse: readonly ChartInUse[], inputs: SchemaInputs): Fetch {
    const ending = new AbortController();
    const onFetch = (progress: FetchProgress): void => void (fetch.progress = progress);
    // Only administrators write entries. Each has a share of the budget, as a namespace has in the deployer.
    const notBefore = this.app.clock.now() - (CHECK_EVERY - 1);
    const request = { namespace: entry.metadata.name, isTrusted: true, notBefore, signal: ending.signal, onFetch };
    // `read` starts a moment later, when `fetch` is there to take its progress.
    const result = Promise.resolve().then(() => this.reader.read(entry, inUse, request));
    const fetch: Fetch = { inputs, result, ending };
    this.fetches.set(entry.metadata.name, fetch);
    return fetch;
  }

  private end(name: string): void {
    this.fetches.get(name)?.ending.abort(SLOW);
    this.fetches.delete(name);
  }
}
