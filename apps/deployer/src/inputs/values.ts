import type { Release, ValuesReference } from '@belay/api';
import { ConfigMaps, formatKey, Secrets, type Client } from '@belay/k8s';
import { describeReference, hash, type Reference, type ReadFrom } from '@belay/releases';
import { checkLimits, literal, mergeValues, readValues, secretsIn, setPath, ValuesError } from '@belay/values';
import type { Values } from '@belay/values';
import { LRUCache } from 'lru-cache';
import type { References } from './references';

const CACHED_BYTES = 32 * 2 ** 20;

export interface ComposedValues {
  ok: true;
  values: Values;
  /** The part that overrides `valuesFrom`. */
  inline: Values;
  /** All that came from Secrets, also where something else overrides it. */
  secrets: readonly string[];
  /** The indexes of the optional entries of `valuesFrom` that are missing. */
  missing: readonly number[];
}

export type Composed = ComposedValues | { ok: false; message: string };

/** The data of a Secret or a ConfigMap. */
type Data = ReadonlyMap<string, Buffer>;

/** Merges a Release's values, given the data of each entry of `valuesFrom`, or undefined for a missing object. */
function composeValues(
  { metadata, spec }: Release,
  found: readonly (Data | undefined)[],
  overrides?: Values,
): Composed {
  let values: Values = {};
  let secrets: string[] = [];
  let source = '';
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
      if (!bytes) return { ok: false, message: missing(reference, index, found[index] !== undefined) };

      source = `${describeReference(reference)}, key ${valuesKey}`;
      const part = targetPath === undefined ? readValues(bytes) : literal(bytes);
      values = checked(
        targetPath === undefined ? mergeValues(values, part as Values) : setPath(values, targetPath, part),
      );
      if (kind === 'Secret') secrets = secrets.concat(secretsIn(part));
    }
    let inline: Values = {};
    const override = (part: Values): void => {
      values = checked(mergeValues(values, part));
      inline = mergeValues(inline, part);
    };
    source = 'spec.values';
    override(spec.values ?? {});
    source = 'spec.valuesYaml';
    if (spec.valuesYaml) override(readValues(spec.valuesYaml));
    source = "the CatalogEntry's overrideValues";
    if (overrides) override(overrides);
    return { ok: true, values, inline, secrets: [...new Set(secrets)], missing: skipped };
  } catch (error) {
    if (error instanceof ValuesError) return { ok: false, message: error.in(source) };
    throw error;
  }
}

/** After each source, so that the message names the one that went too far. */
function checked(values: Values): Values {
  checkLimits(values);
  return values;
}

function missing(entry: Reference & ValuesReference, index: number, objectExists: boolean): string {
  const field = `valuesFrom[${index}]`;
  return objectExists
    ? `${describeReference(entry)} has no key ${entry.valuesKey}. Add it, or correct ${field}.valuesKey.`
    : `${describeReference(entry)} does not exist. Create it, or set ${field}.optional.`;
}

/** Keeps each Release's values until its spec or one of their sources changes, so a pass at rest reads nothing. */
export class ReleaseValues {
  private readonly memories = new Map<string, { occasion: string; composed: Composed }>();
  /** By version. What many Releases name is read once. */
  private readonly objects = new LRUCache<string, Data, Reference>({
    maxSize: CACHED_BYTES,
    sizeCalculation: (data) => [...data.values()].reduce((sum, bytes) => sum + bytes.length, 1024),
    // A read that is pushed out of the cache is still good for those who wait for it.
    ignoreFetchAbort: true,
    fetchMethod: (_version, _stale, { context }) => this.read(context),
  });

  constructor(
    private readonly client: Pick<Client, 'get'>,
    private readonly references: Pick<References, 'version'>,
  ) {}

  async resolve(from: ReadFrom, release: Release, overrides?: Values): Promise<Composed> {
    const { metadata, spec } = release;
    const pinned = await Promise.all(
      (spec.valuesFrom ?? []).map(async ({ kind, name }) => {
        const reference = { kind, namespace: metadata.namespace, name };
        return { reference, version: await this.references.version(from, reference) };
      }),
    );
    const key = formatKey(metadata);
    const occasion = hash([metadata.uid, metadata.generation, pinned, overrides ?? null]);
    const known = this.memories.get(key);
    if (known?.occasion === occasion) return known.composed;

    // Each read follows the look at its version, so it is never older. If it is newer, so is the next version.
    const found = await Promise.all(
      pinned.map(async ({ reference, version }) =>
        version === undefined ? undefined : this.objects.fetch(version, { context: reference }),
      ),
    );
    const composed = composeValues(release, found, overrides);
    this.memories.set(key, { occasion, composed });
    return composed;
  }

  forget(key: string): void {
    this.memories.delete(key);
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
