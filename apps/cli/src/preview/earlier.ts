// A live object may hold what a Secret held when it was deployed. That render cannot be repeated, so a live value is
// shown only if all its words are known from somewhere that is no secret.
import { hasSecretPaths } from '@belay/inputs';
import type { Revision } from '@belay/helm';
import { childOf, clearValuesOf, isValues, secretPathsOf, secretsOf, type ValuesSource } from '@belay/values';
import * as z from 'zod';
import { callsLookup, type Variants } from './variants';

export interface EarlierSecrets {
  /** Whether a live value may hold a secret. `shown` is text beside it that is known to hold none. */
  mayBeIn(text: string, shown?: () => string): boolean;
  /** Whether it has a secret as it was written. For names and keys, which are of no use hidden. */
  areIn(text: string): boolean;
}

export const NO_SECRETS: EarlierSecrets = { mayBeIn: () => false, areIn: () => false };

const WORD = /[\p{L}\p{N}]+/gu;
/** The parts of a version, and counts. */
const SMALL_NUMBER = /^v?\d{1,3}$/;
/** A shorter secret counts only as a whole value, or it would be found in everything. */
const FOUND_INSIDE = 6;

const filesSchema = z.array(z.object({ name: z.string(), data: z.string().nullish() })).catch([]);
const chartSchema = z.object({
  metadata: z.looseObject({ dependencies: z.array(z.unknown()).nullish() }),
  values: z.unknown(),
  templates: filesSchema,
  files: filesSchema,
});

export interface EarlierRevision {
  revision: Revision;
  chart: unknown;
  config: unknown;
}

export interface EarlierFacts {
  /** Those that may have made the live objects. */
  revisions: readonly EarlierRevision[];
  values: readonly ValuesSource[];
  variants: Variants;
  /** Text that is no secret, such as the Release's spec. */
  known: unknown;
}

export function earlierSecrets({ revisions, values, variants, known }: EarlierFacts): EarlierSecrets {
  const clear = [...variants.texts, ...textsIn([known, clearValuesOf(values)], true)];
  const suspects: string[] = [];
  let mayHaveAny = variants.blind !== undefined;
  for (const { revision, ...stored } of revisions) {
    const chart = chartSchema.safeParse(stored.chart).data;
    const files = [...(chart?.templates ?? []), ...(chart?.files ?? [])].filter(
      ({ name }) => !/^crds\/|\.md$/.test(name),
    );
    const texts = [
      ...files.map(({ data }) => Buffer.from(data ?? '', 'base64').toString()),
      ...textsIn([chart?.metadata, chart?.values], true),
    ];
    const config = splitValues(revision, stored.config, values);
    for (const text of [...texts, ...config.clear]) clear.push(text);
    for (const text of config.suspects) suspects.push(text);
    // Helm stores no subchart, so nothing tells whether one called `lookup`.
    const isKnownWhole = chart !== undefined && !chart.metadata.dependencies?.length;
    mayHaveAny ||= !hasSecretPaths(revision, []) || !isKnownWhole || [...texts, ...config.clear].some(callsLookup);
  }
  if (!mayHaveAny) return NO_SECRETS;

  const asWritten = new Set(textsIn([known, clearValuesOf(values)], false));
  const secrets = [...new Set([...suspects, ...secretsOf(values)])].filter(
    (text) => text !== '' && !asWritten.has(text),
  );
  const areIn = (text: string): boolean =>
    secrets.some((secret) => (secret.length < FOUND_INSIDE ? text === secret : text.includes(secret)));
  const shortSecrets = new Set(secrets.filter(({ length }) => length < FOUND_INSIDE));
  let words: Set<string> | undefined;
  return {
    areIn,
    mayBeIn(text, shown) {
      const vocabulary = (words ??= wordsIn(clear));
      const all = text.match(WORD) ?? [];
      if (areIn(text) || all.some((word) => shortSecrets.has(word))) return true;
      const unknown = all.filter((word) => !vocabulary.has(word) && !SMALL_NUMBER.test(word));
      return unknown.some((word) => !shown?.().includes(word));
    },
  };
}

/** The values that a revision stored, by whether they are known to have come from no Secret. */
function splitValues(
  revision: Revision,
  config: unknown,
  today: readonly ValuesSource[],
): { clear: string[]; suspects: string[] } {
  if (hasSecretPaths(revision, [])) return { clear: textsIn(config, true), suspects: [] };
  const paths = secretPathsOf(today);
  if (!hasSecretPaths(revision, paths)) return { clear: keysIn(config), suspects: textsIn(config, false) };
  const suspects = textsIn(
    paths.map((path) => path.reduce<unknown>(childOf, config)),
    false,
  );
  const isSuspect = new Set(suspects);
  return { clear: textsIn(config, true).filter((text) => !isSuspect.has(text)), suspects };
}

function textsIn(value: unknown, withKeys: boolean): string[] {
  if (typeof value === 'string' || typeof value === 'number') return [String(value)];
  if (Array.isArray(value)) return value.flatMap((item) => textsIn(item, withKeys));
  return isValues(value) ? textsIn(withKeys ? Object.entries(value) : Object.values(value), withKeys) : [];
}

function keysIn(value: unknown): string[] {
  if (Array.isArray(value)) return value.flatMap(keysIn);
  return isValues(value) ? [...Object.keys(value), ...Object.values(value).flatMap(keysIn)] : [];
}

function wordsIn(texts: readonly string[]): Set<string> {
  const words = new Set(['true', 'false', 'null']);
  for (const text of new Set(texts)) for (const word of text.match(WORD) ?? []) words.add(word);
  return words;
}
