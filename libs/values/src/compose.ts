import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { LRUCache } from 'lru-cache';
import { ValuesError } from './error';
import { assignAsFlux, type Merging } from './flux-order';
import { checkLimits, sizeOf } from './limits';
import { mergeValues } from './merge';
import { readValues } from './read';
import { secretsIn } from './secrets';
import { assignmentsIn, type Assignment } from './set-syntax';
import { literal, setPath, stepsOf } from './target-path';
import { isValues, type Values } from './values';

/**
 * One source of a release's values, as it was written. Values travel in this form, because parsed they can take a
 * thousand times the memory. A later source overrides an earlier one.
 */
export interface ValuesSource {
  content: Buffer | string;
  /** `yaml` is a values file, and `json` what the API server holds. */
  format: 'yaml' | 'json' | TargetPath;
  isSecret?: boolean;
  /** It is `spec.values`, which Flux's order treats apart. */
  isInline?: boolean;
}

interface TargetPath {
  targetPath: string;
  /** Follow Flux's order, and read the content as `helm --set` does or as one string. Unset: one string, in plain order. */
  flux?: 'set' | 'literal';
}

/** The values cannot be used, because of the source with this index. */
export class SourceError extends ValuesError {
  constructor(
    readonly index: number,
    { message, line }: ValuesError,
  ) {
    super(message, line);
  }
}

const SMALL = 16 * 1024;

/** Large files by their hash, so that one that many Releases name is parsed once. */
const parsed = new LRUCache<string, { values: Values } | ValuesError>({
  maxSize: 48 * 2 ** 20,
  sizeCalculation: (entry) => 1024 + (entry instanceof ValuesError ? 0 : sizeOf(entry.values)),
});

export function sourceOf(values: Values, isSecret?: boolean): ValuesSource {
  return { content: JSON.stringify(values), format: 'json', isSecret };
}

/** Whether these are sure to take only moments. An alias, or a high index in a path, makes much of little text. */
export function areSmall(sources: readonly ValuesSource[]): boolean {
  const expands = ({ content, format }: ValuesSource): boolean =>
    typeof format === 'object'
      ? /\[\d{3}/.test(format.targetPath + (format.flux === 'set' ? content.toString() : ''))
      : format === 'yaml' && content.includes('&') && content.includes('*');
  return sources.reduce((size, { content }) => size + content.length, 0) <= SMALL && !sources.some(expands);
}

/** Merges the sources as `helm -f` does. Throws a SourceError. */
export function composeValues(sources: readonly ValuesSource[]): Values {
  const blaming = <T>(index: number, work: () => T): T => {
    try {
      return work();
    } catch (error) {
      throw error instanceof ValuesError ? new SourceError(index, error) : error;
    }
  };
  const at = sources.findIndex(({ isInline }) => isInline);
  const inline = sources[at];
  const start = { values: {}, inline: inline ? blaming(at, () => contentOf(inline) as Values) : {} };
  return sources.reduce<Merging>(
    (before, source, index) =>
      blaming(index, () => {
        const after = withSource(before, source);
        // The limits are checked after each source, so that the message names the one that went too far.
        checkLimits(after.values);
        return after;
      }),
    start,
  ).values;
}

/** The part of the merged values that came from no Secret. */
export function clearValuesOf(sources: readonly ValuesSource[]): Values {
  const clear = sources.filter(({ isSecret }) => !isSecret);
  const values = composeValues(sources);
  return clear.length === sources.length ? values : common(values, mergeUnchecked(clear));
}

/** All that came from Secrets, also where something else overrides it. */
export function secretsOf(sources: readonly ValuesSource[]): string[] {
  return [...new Set(sources.filter(({ isSecret }) => isSecret).flatMap((source) => secretsIn(contentOf(source))))];
}

/** The paths of the values that Secrets set. A list counts as a whole. */
export function secretPathsOf(sources: readonly ValuesSource[]): string[][] {
  const pathsIn = (value: unknown, path: string[]): string[][] =>
    isValues(value) ? Object.entries(value).flatMap(([key, child]) => pathsIn(child, [...path, key])) : [path];
  return sources.filter(({ isSecret }) => isSecret).flatMap((source) => pathsIn(mergeUnchecked([source]), []));
}

function mergeUnchecked(sources: readonly ValuesSource[]): Values {
  const inline = sources.find(({ isInline }) => isInline);
  return sources.reduce(withSource, { values: {}, inline: inline ? (contentOf(inline) as Values) : {} }).values;
}

function withSource(before: Merging, source: ValuesSource): Merging {
  const { format, isInline } = source;
  const { values, inline } = before;
  if (typeof format !== 'object')
    return { inline, values: mergeValues(values, isInline ? inline : (contentOf(source) as Values)) };
  if (format.flux) return assignAsFlux(before, assignmentsOf(source, format));
  return { inline, values: setPath(values, format.targetPath, contentOf(source)) };
}

function assignmentsOf({ content }: ValuesSource, { targetPath, flux }: TargetPath): Assignment[] {
  if (flux === 'set') return assignmentsIn(targetPath, content.toString());
  return [{ steps: stepsOf(targetPath), value: literal(Buffer.from(content)) }];
}

function contentOf(source: ValuesSource): unknown {
  const { content, format } = source;
  if (typeof format === 'object' && format.flux) return assignmentsOf(source, format).map(({ value }) => value);
  if (typeof format === 'object') return literal(Buffer.from(content));
  // The depth is checked before a merge recurses into it.
  if (format === 'json') return checkLimits(JSON.parse(content.toString()));
  if (areSmall([source])) return readValues(content);

  const key = createHash('sha256').update(content).digest('hex');
  const entry = parsed.get(key) ?? tryReading(content);
  parsed.set(key, entry);
  if (entry instanceof ValuesError) throw entry;
  return entry.values;
}

function tryReading(file: Buffer | string): { values: Values } | ValuesError {
  try {
    return { values: readValues(file) };
  } catch (error) {
    if (error instanceof ValuesError) return error;
    throw error;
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
