// Compares two states of an object field by field. Nothing leaves this file that a mask or an earlier secret hides.
import { isDeepStrictEqual } from 'node:util';
import { LAST_APPLIED } from '@belay/k8s';
import { childOf, isValues, type Values } from '@belay/values';
import { diffArrays } from 'diff';
import type { EarlierSecrets } from '../preview/earlier';
import { masked, PLACEHOLDER, type Mask } from '../preview/mask';
import { itemKeyOf, linesOf, type Step } from '../preview/paths';
import { isSecret } from '../preview/probe';
import type { FieldChange } from './report';

export interface Comparison {
  live: unknown;
  next: unknown;
  rendered: unknown;
  mask: Mask | undefined;
  earlier: EarlierSecrets;
  showSecrets: boolean;
}

/** One place in an object. */
interface Place {
  path: Step[];
  before: unknown;
  after: unknown;
  /** Undefined for what the server adds, or the chart no longer has. */
  rendered: unknown;
  mask: Mask | undefined;
}

const CONTEXT_LINES = 2;
/** Beyond so many edits two texts have little in common, and comparing them takes time by the square. */
const MAX_EDITS = 2000;
/** The maps whose keys a chart chooses. */
const FREE_KEYS = ['data', 'stringData', 'binaryData', 'labels', 'annotations', 'matchLabels', 'nodeSelector'];

/** The object without what the server keeps for itself. kubectl's annotation is a copy of the object, secrets included. */
function contentOf(object: unknown): Values {
  const { status: _, apiVersion: _version, kind: _kind, metadata, ...rest } = isValues(object) ? object : {};
  const { labels, annotations, finalizers, ownerReferences } = isValues(metadata) ? metadata : {};
  const { [LAST_APPLIED]: _copy, ...others } = isValues(annotations) ? annotations : {};
  return { metadata: { labels: labels ?? {}, annotations: others, finalizers, ownerReferences }, ...rest };
}

export function compareFields(comparison: Comparison): FieldChange[] {
  const { live, next, rendered, mask } = comparison;
  const fields = new Fields(comparison);
  fields.compare({ path: [], before: contentOf(live), after: contentOf(next), rendered, mask });
  return fields.changes;
}

class Fields {
  readonly changes: FieldChange[] = [];
  private shownText?: string;

  constructor(private readonly of: Comparison) {}

  compare(place: Place): void {
    const { before, after } = place;
    if (isDeepStrictEqual(before, after)) return;
    // The keys of a Secret are listed one by one, also when it gets its first or loses its last.
    const [left, right] =
      this.isSecretData(place.path) && place.path.length === 1 ? [before ?? {}, after ?? {}] : [before, after];
    if (isValues(left) && isValues(right)) this.compareMaps(place, left, right);
    else if (Array.isArray(before) && Array.isArray(after)) this.compareLists(place, before, after);
    else this.changes.push(this.change(place));
  }

  private compareMaps({ path, rendered, mask }: Place, before: Values, after: Values): void {
    const hasHiddenKeys = !this.of.showSecrets && Boolean(mask?.keys?.size);
    for (const key of new Set([...Object.keys(after), ...Object.keys(before)])) {
      const [was, is] = [childOf(before, key), childOf(after, key)];
      if (was === is) continue;
      const isHidden =
        is === undefined ? hasHiddenKeys || this.isEarlierKey(path.at(-1), key) : hasHiddenKeys && mask?.keys?.has(key);
      const step = isHidden ? PLACEHOLDER.secret : key;
      this.compare({
        path: [...path, step],
        before: was,
        after: is,
        rendered: childOf(rendered, key),
        mask: below(mask, key),
      });
    }
  }

  private compareLists({ path, rendered, mask }: Place, before: unknown[], after: unknown[]): void {
    const key = itemKeyOf(before, after);
    const own: unknown[] = Array.isArray(rendered) ? rendered : [];
    const visit = (from: number | undefined, to: number | undefined): void => {
      const [was, is] = [before[from ?? -1], after[to ?? -1]];
      const name = key && (childOf(is ?? was, key) as string | number);
      const byKey = key ? own.findIndex((item) => childOf(item, key) === name) : -1;
      const index = to === undefined ? -1 : byKey < 0 && own.length === after.length ? to : byKey;
      const itemMask = below(mask, index);
      const isNameShown =
        key && (index < 0 ? !this.mayBeSecret(String(name)) : this.of.showSecrets || !below(itemMask, key));
      const step = isNameShown ? { [key]: name as string } : ((to ?? from) as number);
      this.compare({ path: [...path, step], before: was, after: is, rendered: own[index], mask: itemMask });
    };
    const identify = (item: unknown): string => textOf(key ? childOf(item, key) : item);
    for (const { isSame, from, to } of align(before.map(identify), after.map(identify))) {
      // Items with no name that take each other's place are compared, so that one changed field shows as that.
      const pairs = isSame || !key ? Math.min(from.length, to.length) : 0;
      for (let index = 0; index < pairs; index++) visit(from[index], to[index]);
      for (const index of from.slice(pairs)) visit(index, undefined);
      for (const index of to.slice(pairs)) visit(undefined, index);
    }
  }

  private change(place: Place): FieldChange {
    const { path, before, after, rendered, mask } = place;
    const { showSecrets } = this.of;
    const marks = { ...(mask?.why === 'random' && { random: true as const }) };
    const hidden = showSecrets
      ? undefined
      : (mask ?? (this.isSecretData(path) ? { why: 'secret' as const } : undefined));
    const lines = this.changedLines(place, hidden);
    if (lines) return { path, lines, ...marks, ...(hidden && { hidden: true }) };

    const was = hidden && before !== undefined ? PLACEHOLDER.secret : this.earlier(before, path.at(-1));
    // The defaults that the server fills in around something new would only be in the way.
    const next = typeof rendered === 'object' && rendered !== null && after !== undefined ? rendered : after;
    const is =
      after === undefined ? after : hidden ? masked(next, hidden) : rendered === undefined ? this.added(after) : next;
    const isHidden = hidden !== undefined || !isDeepStrictEqual(was, before) || !isDeepStrictEqual(is, next);
    return {
      path,
      ...(before !== undefined && { before: was }),
      ...(after !== undefined && { after: is }),
      ...marks,
      ...(isHidden && { hidden: true }),
    };
  }

  /** A unified diff, for two texts of which one has several lines. */
  private changedLines({ before, after, rendered }: Place, mask: Mask | undefined): string[] | undefined {
    if (typeof before !== 'string' || typeof after !== 'string') return undefined;
    if (mask && (!mask.lines || rendered !== after)) return undefined;
    const [was, is] = [linesOf(before), linesOf(after)];
    if (was.length + is.length === 2) return undefined;
    const runs = align(was, is);
    const oldLine = (index: number): string => `-${String(this.earlier(was[index]))}`;
    const newLine = (index: number): string => {
      const why = mask?.lines?.[index];
      return why ? PLACEHOLDER[why] : String(rendered === undefined ? this.earlier(is[index]) : is[index]);
    };
    const lines = runs.flatMap(({ isSame, from, to }, position) => {
      if (!isSame) {
        const replacesHidden = to.some((index) => mask?.lines?.[index]);
        const removed = from.map((index) => (replacesHidden ? `-${PLACEHOLDER.secret}` : oldLine(index)));
        return [...removed, ...to.map((index) => `+${newLine(index)}`)];
      }
      const head = position === 0 ? [] : to.slice(0, CONTEXT_LINES);
      const tail = position === runs.length - 1 ? [] : to.slice(head.length).slice(-CONTEXT_LINES);
      const gap = tail.length > 0 && head.length + tail.length < to.length ? [`@@ line ${(tail[0] ?? 0) + 1} @@`] : [];
      return [...head.map((index) => ` ${newLine(index)}`), ...gap, ...tail.map((index) => ` ${newLine(index)}`)];
    });
    return lines.length > 0 ? lines : undefined;
  }

  /** What the server or a webhook adds can be a copy of a hidden field. */
  private added(value: unknown): unknown {
    return this.of.mask ? this.earlier(value) : value;
  }

  /** A value that the chart does not render now, as it may be shown. */
  private earlier(value: unknown, field?: Step): unknown {
    if (value === undefined || value === null || typeof value === 'boolean') return value;
    if (Array.isArray(value)) return value.map((item) => this.earlier(item));
    if (isValues(value)) {
      const keyOf = (key: string): string => (this.isEarlierKey(field, key) ? PLACEHOLDER.secret : key);
      return Object.fromEntries(Object.entries(value).map(([key, child]) => [keyOf(key), this.earlier(child, key)]));
    }
    const text = typeof value === 'string' ? value : textOf(value);
    // A secret of several lines is looked for before the text is cut into lines.
    if (!text.includes('\n') || this.of.earlier.areIn(text)) return this.mayBeSecret(text) ? PLACEHOLDER.secret : value;
    return text
      .split('\n')
      .map((line) => this.earlier(line))
      .join('\n');
  }

  /** Other keys are the fields of a schema, and many of those are in no chart. */
  private isEarlierKey(field: Step | undefined, key: string): boolean {
    return typeof field === 'string' && FREE_KEYS.includes(field) ? this.mayBeSecret(key) : this.of.earlier.areIn(key);
  }

  private mayBeSecret(text: string): boolean {
    const { earlier, rendered, mask } = this.of;
    return earlier.mayBeIn(text, () => (this.shownText ??= textOf(masked(rendered, mask))));
  }

  private isSecretData([field]: readonly Step[]): boolean {
    return isSecret(this.of.rendered) && (field === 'data' || field === 'stringData');
  }
}

/** A mask that hides a value whole also hides each of its parts. */
function below(mask: Mask | undefined, step: string | number): Mask | undefined {
  return mask?.children ? mask.children.get(step) : mask && { why: mask.why };
}

function textOf(value: unknown): string {
  return JSON.stringify(value, (_, each: unknown) => (typeof each === 'bigint' ? String(each) : each)) ?? '';
}

/** The runs of indexes in which two lists are the same, and those in which they differ. */
function align(before: string[], after: string[]): { isSame: boolean; from: number[]; to: number[] }[] {
  const parts = diffArrays(before, after, { maxEditLength: MAX_EDITS });
  if (!parts) return [{ isSame: false, from: [...before.keys()], to: [...after.keys()] }];
  const runs: ReturnType<typeof align> = [];
  let [from, to] = [0, 0];
  for (const { added, removed, count } of parts) {
    const isSame = !added && !removed;
    const run = !isSame && runs.at(-1)?.isSame === false ? runs.pop() : undefined;
    const next = run ?? { isSame, from: [], to: [] };
    for (let index = 0; index < count; index++) {
      if (!added) next.from.push(from++);
      if (!removed) next.to.push(to++);
    }
    runs.push(next);
  }
  return runs;
}
