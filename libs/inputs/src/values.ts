import { isDeepStrictEqual } from 'node:util';
import type { Cause, Release, ValuesReference } from '@belay/api';
import { ConfigMaps, formatKey, Secrets, type Client, type ObjectRef } from '@belay/k8s';
import { hash } from '@belay/releases';
import {
  checkLimits,
  isValues,
  literal,
  mergeValues,
  readValues,
  secretsIn,
  setPath,
  ValuesError,
  type Values,
} from '@belay/values';
import { LRUCache } from 'lru-cache';
import { describeReference, objectRefOf, type InputReader, type Reference } from './reference';

const CACHED_BYTES = 32 * 2 ** 20;

export interface ComposedValues {
  ok: true;
  values: Values;
  /** The part that came from no Secret. */
  clearValues: Values;
  /** The part that overrides `valuesFrom`. */
  inline: Values;
  /** All that came from Secrets, also where something else overrides it. */
  secrets: readonly string[];
  /** The indexes of the optional entries of `valuesFrom` that are missing. */
  missing: readonly number[];
}

export type ValuesResult = ComposedValues | { ok: false; message: string; cause: Cause };

/** The data of a Secret or a ConfigMap. */
type Data = ReadonlyMap<string, Buffer>;

/** Merges a Release's values, given the data of each entry of `valuesFrom`, or undefined for a missing object. */
function composeValues(
  { metadata, spec }: Release,
  found: readonly (Data | undefined)[],
  overrides?: Values,
): ValuesResult {
  let values: Values = {};
  let withoutSecrets: Values = {};
  let secrets: string[] = [];
  let source = '';
  let object: ObjectRef | undefined;
  const skipped: number[] = [];
  try {
    for (const [index, entry] of (spec.valuesFrom ?? []).entries()) {
      const { kind, valuesKey, targetPath } = entry;
      const reference = { ...entry, namespace: metadata.namespace };
      const bytes = found[index]?.get(valuesKey);
      if (!bytes && entry.optional) {
        skipped.push(index);
        continue;
      }
      object = objectRefOf(reference);
      if (!bytes) {
        const message = missing(reference, index, found[index] !== undefined);
        return { ok: false, message, cause: { type: 'ValuesMissing', object } };
      }

      source = `${describeReference(reference)}, key ${valuesKey}`;
      const part = targetPath === undefined ? readValues(bytes) : literal(bytes);
      const withPart = (before: Values): Values =>
        targetPath === undefined ? mergeValues(before, part as Values) : setPath(before, targetPath, part);
      // The limits are checked after each source, so that the message names the one that went too far.
      values = checkLimits(withPart(values));
      if (kind === 'Secret') secrets = secrets.concat(secretsIn(part));
      else withoutSecrets = withPart(withoutSecrets);
    }
    let inline: Values = {};
    const override = (part: Values): void => {
      values = checkLimits(mergeValues(values, part));
      inline = mergeValues(inline, part);
    };
    object = undefined;
    source = 'spec.values';
    override(spec.values ?? {});
    source = 'spec.valuesYaml';
    if (spec.valuesYaml) override(readValues(spec.valuesYaml));
    source = "the CatalogEntry's overrideValues";
    if (overrides) override(overrides);
    const hasSecrets = spec.valuesFrom?.some(({ kind }) => kind === 'Secret');
    const clearValues = hasSecrets ? common(values, mergeValues(withoutSecrets, inline)) : values;
    return { ok: true, values, clearValues, inline, secrets: [...new Set(secrets)], missing: skipped };
  } catch (error) {
    if (!(error instanceof ValuesError)) throw error;
    return { ok: false, message: error.in(source), cause: { type: 'InvalidValues', ...(object && { object }) } };
  }
}

/** What both have in the same place. A list counts as a whole. */
function common(values: Values, others: Values): Values {
  const entries = Object.entries(values).flatMap(([key, value]): [string, unknown][] => {
    const other = Object.hasOwn(others, key) ? others[key] : undefined;
    if (isValues(value) && isValues(other)) return [[key, common(value, other)]];
    return isDeepStrictEqual(value, other) ? [[key, value]] : [];
  });
  return Object.fromEntries(entries);
}

function missing(entry: Reference & ValuesReference, index: number, objectExists: boolean): string {
  const field = `valuesFrom[${index}]`;
  return objectExists
    ? `${describeReference(entry)} has no key ${entry.valuesKey}. Add it, or correct ${field}.valuesKey.`
    : `${describeReference(entry)} does not exist. Create it, or set ${field}.optional.`;
}

/** Keeps each Release's values until its spec or one of their sources changes, so a reconcile at rest reads nothing. */
export class ValuesResolver {
  private readonly cache = new Map<string, { cacheKey: string; composed: ValuesResult }>();
  /** The data of each version of an object, so that what many Releases name is read once. */
  private readonly objects = new LRUCache<string, Data, Reference>({
    maxSize: CACHED_BYTES,
    sizeCalculation: (data) => [...data.values()].reduce((sum, bytes) => sum + bytes.length, 1024),
    // A read that is pushed out of the cache is still good for those who wait for it.
    ignoreFetchAbort: true,
    fetchMethod: (_version, _stale, { context }) => this.read(context),
  });

  constructor(private readonly client: Pick<Client, 'get'>) {}

  async resolve(reader: InputReader, release: Release, overrides?: Values): Promise<ValuesResult> {
    const { metadata, spec } = release;
    const pinned = await Promise.all(
      (spec.valuesFrom ?? []).map(async ({ kind, name }) => {
        const reference = { kind, namespace: metadata.namespace, name };
        return { reference, version: await reader.version(reference) };
      }),
    );
    const key = formatKey(metadata);
    const cacheKey = hash([metadata.uid, metadata.generation, pinned, overrides ?? null]);
    const known = this.cache.get(key);
    if (known?.cacheKey === cacheKey) return known.composed;

    // The data is read after its version, so it is never older. If it is newer, the next version replaces it anyway.
    const found = await Promise.all(
      pinned.map(async ({ reference, version }) =>
        version === undefined ? undefined : this.objects.fetch(version, { context: reference }),
      ),
    );
    const composed = composeValues(release, found, overrides);
    this.cache.set(key, { cacheKey, composed });
    return composed;
  }

  forget(key: string): void {
    this.cache.delete(key);
  }

  private async read(reference: Reference): Promise<Data | undefined> {
    if (reference.kind === 'Secret') {
      const secret = await this.client.get(Secrets, reference);
      return secret && new Map(decode(secret.data, 'base64'));
    }
    const configMap = await this.client.get(ConfigMaps, reference);
    return configMap && new Map([...decode(configMap.data, 'utf8'), ...decode(configMap.binaryData, 'base64')]);
  }
}

function decode(data: Record<string, string> | undefined, encoding: BufferEncoding): [string, Buffer][] {
  return Object.entries(data ?? {}).map(([key, text]) => [key, Buffer.from(text, encoding)]);
}
