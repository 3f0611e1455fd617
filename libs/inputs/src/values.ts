import { createHash } from 'node:crypto';
import { RETRY_ANNOTATION, type Cause, type Release, type ValuesReference } from '@belay/api';
import { offloadUnlessSmall } from '@belay/helm';
import { formatKey, WorkerLimit, type Client, type Offload } from '@belay/k8s';
import { hash } from '@belay/releases';
import { sourceOf, type Values, type ValuesSource } from '@belay/values';
import { LRUCache } from 'lru-cache';
import { postRenderingOf, type PostRendering } from './post-rendering';
import { describeReference, objectRefOf, type InputReader, type Reference } from './reference';
import { checkSources, digestSources } from './tasks';
import { ValuesObjects, type VersionedEntry } from './values-objects';

/** A Release's values. It holds the text of its own and nothing of `valuesFrom`, so thousands of them take little memory. */
export interface ResolvedValues {
  ok: true;
  /** The indexes of the optional entries of `valuesFrom` that are missing. */
  missing: readonly number[];
  /** Throws if a source has changed since the values were resolved. */
  sources: () => Promise<ValuesSource[]>;
  /** The last of the sources: those that override `valuesFrom`. */
  inlineSources: readonly ValuesSource[];
  /** The digest of the Release's inputs, with this chart. */
  digest(chartDigest: string): Promise<string>;
}

type ValuesProblem = { ok: false; message: string; cause: Cause };
export type ValuesResult = ResolvedValues | ValuesProblem;

/** A source, with what to call it in a message. */
interface NamedSource extends ValuesSource {
  name: string;
  reference?: Reference;
}

/** All that is kept of a Release to make its values again. */
interface Recipe {
  namespace: string;
  entries: VersionedEntry[];
  inlineSources: NamedSource[];
  postRendering: PostRendering;
  hasFluxPaths: boolean;
}

/** docs/reference/limits.md lists it for users. */
const MAX_SOURCES_MIB = 16;

/** Keeps each Release's values until its spec or one of their sources changes, so a reconcile at rest reads nothing. */
export class ValuesResolver {
  private readonly cache = new Map<string, { cacheKey: string; result: ValuesResult }>();
  private readonly objects: ValuesObjects;
  /** What has been worked out from each content, for all the Releases that have the same. */
  private readonly answers = new LRUCache<string, Promise<unknown>>({ max: 1000 });

  constructor(
    client: Pick<Client, 'get'>,
    private readonly offloadFor: (namespace: string) => Offload,
  ) {
    this.objects = new ValuesObjects(client);
  }

  async resolve(reader: InputReader, release: Release, overrides?: Values): Promise<ValuesResult> {
    const { metadata, spec } = release;
    const entries = await Promise.all(
      (spec.valuesFrom ?? []).map(async (entry) => {
        const reference = { kind: entry.kind, namespace: metadata.namespace, name: entry.name };
        return { entry, reference, version: await reader.version(reference) };
      }),
    );
    const key = formatKey(metadata);
    const versions = entries.map(({ version }) => version);
    const cacheKey = hash([
      metadata.uid,
      metadata.generation,
      metadata.annotations?.[RETRY_ANNOTATION],
      versions,
      overrides,
    ]);
    const known = this.cache.get(key);
    if (known?.cacheKey === cacheKey) return known.result;

    const recipe = {
      namespace: metadata.namespace,
      entries,
      inlineSources: inlineSourcesOf(spec, overrides),
      postRendering: postRenderingOf(release),
      hasFluxPaths: spec.flux?.targetPaths ?? false,
    };
    const result = await this.objects.inTurn(entries, () => this.check(recipe));
    this.cache.set(key, { cacheKey, result });
    return result;
  }

  forget(key: string): void {
    this.cache.delete(key);
  }

  private async check(recipe: Recipe): Promise<ValuesResult> {
    const read = await this.read(recipe);
    if (!read.ok) return read;
    const { sources, missing } = read;
    const id = identify(sources);
    const offload = offloadUnlessSmall(sources, this.offloadFor(recipe.namespace));
    try {
      const failure = await this.once([recipe.namespace, id], () => offload(checkSources, sources));
      const source = failure && sources[failure.index];
      if (failure) return invalid(`${source?.name}${failure.problem}`, source?.reference);
    } catch (error) {
      if (!(error instanceof WorkerLimit)) throw error;
      return invalid(`Reading the values ${error.message}. Make them smaller.`);
    }
    return this.resolved(recipe, { id, missing, offload });
  }

  /** It is a method of its own so that its closures cannot keep the sources' content alive. */
  private resolved(
    recipe: Recipe,
    { id, missing, offload }: { id: string; missing: number[]; offload: Offload },
  ): ResolvedValues {
    const { entries, postRendering } = recipe;
    const sources = async (): Promise<ValuesSource[]> => {
      const read = await this.read(recipe);
      if (read.ok && identify(read.sources) === id) return read.sources;
      throw new Error('a source of the values has just changed');
    };
    // While a new chart is held back, each reconcile asks about two.
    const digests = new LRUCache<string, string>({ max: 2 });
    const digest = async (chart: string): Promise<string> => {
      const known =
        digests.get(chart) ??
        (await this.once([recipe.namespace, id, chart, postRendering], () =>
          this.objects.inTurn(entries, async () => offload(digestSources, chart, await sources(), postRendering)),
        ));
      digests.set(chart, known);
      return known;
    };
    return { ok: true, missing, sources, digest, inlineSources: recipe.inlineSources };
  }

  private async read(recipe: Recipe): Promise<{ ok: true; sources: NamedSource[]; missing: number[] } | ValuesProblem> {
    const sources: NamedSource[] = [];
    const missing: number[] = [];
    let size = 0;
    for (const [index, versioned] of recipe.entries.entries()) {
      const { entry, reference } = versioned;
      const data = await this.objects.dataOf(versioned);
      const content = data?.get(entry.valuesKey);
      if (!content && !entry.optional) return lacking(reference, entry, index, data !== undefined);
      if (!content) {
        missing.push(index);
        continue;
      }
      const name = `${describeReference(reference)}, key ${entry.valuesKey}`;
      if ((size += content.length) > MAX_SOURCES_MIB * 2 ** 20)
        return invalid(`${name}: with it, the entries of valuesFrom hold more than ${MAX_SOURCES_MIB} MiB.`, reference);
      const format = formatOf(entry, recipe.hasFluxPaths);
      sources.push({ name, reference, content, format, isSecret: entry.kind === 'Secret' });
    }
    return { ok: true, sources: [...sources, ...recipe.inlineSources], missing };
  }

  /** The question names its namespace, or one namespace could wait behind the backlog of another. */
  private once<T>(question: unknown[], answer: () => Promise<T>): Promise<T> {
    const key = hash(question);
    const known = this.answers.get(key) as Promise<T> | undefined;
    if (known) return known;
    const answering = answer();
    this.answers.set(key, answering);
    answering.catch(() => this.answers.delete(key));
    return answering;
  }
}

function formatOf({ targetPath, literal }: ValuesReference, hasFluxPaths: boolean): ValuesSource['format'] {
  if (targetPath === undefined) return 'yaml';
  return hasFluxPaths ? { targetPath, flux: literal ? 'literal' : 'set' } : { targetPath };
}

function inlineSourcesOf({ values, valuesYaml }: Release['spec'], overrides: Values | undefined): NamedSource[] {
  return [
    ...(values ? [{ name: 'spec.values', ...sourceOf(values), isInline: true }] : []),
    ...(valuesYaml ? [{ name: 'spec.valuesYaml', content: valuesYaml, format: 'yaml' as const }] : []),
    ...(overrides ? [{ name: "the CatalogEntry's overrideValues", ...sourceOf(overrides) }] : []),
  ];
}

function identify(sources: readonly ValuesSource[]): string {
  return hash(
    sources.map(({ content, format, isInline }) => [
      createHash('sha256').update(content).digest('hex'),
      format,
      isInline,
    ]),
  );
}

function invalid(message: string, reference?: Reference): ValuesProblem {
  return { ok: false, message, cause: { type: 'InvalidValues', ...(reference && { object: objectRefOf(reference) }) } };
}

function lacking(reference: Reference, entry: ValuesReference, index: number, objectExists: boolean): ValuesProblem {
  const field = `valuesFrom[${index}]`;
  const message = objectExists
    ? `${describeReference(reference)} has no key ${entry.valuesKey}. Add it, or correct ${field}.valuesKey.`
    : `${describeReference(reference)} does not exist. Create it, or set ${field}.optional.`;
  return { ok: false, message, cause: { type: 'ValuesMissing', object: objectRefOf(reference) } };
}
