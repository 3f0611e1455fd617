// Lays a diff out for people, as sections that the terminal and Markdown each print in their own way.
import type { PlanAction } from '@belay/api';
import { describeObject, isCrd } from '@belay/helm';
import { describePlan } from '@belay/runtime';
import { isValues } from '@belay/values';
import { stringify } from 'yaml';
import { formatPath, linesOf } from '../preview/paths';
import { counted } from '../terminal/text';
import type { FieldChange, ObjectChange, ReleaseDiff } from './report';

export interface Layout {
  title: string;
  /** What the reader must not miss. */
  notices: { label: 'Error' | 'Refused' | 'Held' | 'Warning'; text: string }[];
  sections: Section[];
}

export interface Section {
  heading: string;
  action?: PlanAction;
  /** Each starts with `+`, `-`, `@@` or a space. */
  lines: string[];
}

const HEADINGS: Record<PlanAction, string> = {
  Delete: 'delete',
  Recreate: 'recreate',
  TakeOver: 'take over',
  Change: 'change',
  Create: 'create',
  Keep: 'keep',
};

/** The limits without --full. */
const MAX = { lines: 80, crdLines: 12, textLines: 24, sampleLines: 4, width: 1000 };
/** A label or an annotation that changes alike on so many objects is shown once. */
const SHARED_FROM = 3;

export function layOut(diff: ReleaseDiff, full: boolean): Layout {
  const shared = full ? new Map<string, Shared>() : sharedChanges(diff.changes);
  const sections: Section[] = [];
  const relabelled: ObjectChange[] = [];
  const untouched = diff.changes.filter(({ action, fields }) => action === 'Change' && fields?.length === 0);
  const summed = new Set(full || untouched.length < SHARED_FROM ? [] : untouched);
  for (const change of diff.changes.filter((each) => !summed.has(each))) {
    const own = change.fields?.filter((field) => !isMetadata(field) || !shared.has(idOf(field)));
    if (change.action === 'Change' && own?.length === 0 && change.fields?.length) relabelled.push(change);
    else sections.push(sectionOf({ ...change, fields: own }, full));
  }
  if (shared.size > 0) {
    const lines = [...shared.values()].flatMap(({ field, count }) => hunks([field], full, ` on ${count} objects`));
    sections.push({ heading: 'labels and annotations that change alike on several objects', lines });
  }
  if (relabelled.length > 0) {
    const heading = `change only those on ${counted(relabelled.length, 'object')}`;
    sections.push({ heading, action: 'Change', lines: byKind(relabelled) });
  }
  if (summed.size > 0) {
    const heading = `change only who manages the fields of ${counted(summed.size, 'object')}`;
    sections.push({ heading, action: 'Change', lines: byKind(untouched) });
  }
  if (diff.hooks.length > 0) {
    const lines = diff.hooks.map(({ event, object }) => ` ${event}: ${describeObject(object)}`);
    sections.push({ heading: `run ${counted(lines.length, 'hook')}`, lines });
  }
  const notices: Layout['notices'] = [
    ...(diff.error === undefined ? [] : [{ label: 'Error', text: diff.error } as const]),
    ...diff.refusals.map(({ message }) => ({ label: 'Refused', text: message }) as const),
    ...diff.holds.map(({ message }) => ({ label: 'Held', text: message }) as const),
    ...diff.warnings.map((text) => ({ label: 'Warning', text }) as const),
  ];
  const place = diff.member === undefined ? '' : ` (${diff.member}${diff.stage ? `, stage ${diff.stage}` : ''})`;
  return { title: `Release ${diff.namespace}/${diff.name}${place}: ${summaryOf(diff)}`, notices, sections };
}

function byKind(changes: readonly ObjectChange[]): string[] {
  const kinds = changes.map(({ object }) => object.kind);
  return [...new Set(kinds)].map((kind) => ` ${kinds.filter((each) => each === kind).length} ${kind}`);
}

function summaryOf(diff: ReleaseDiff): string {
  const { outcome, operation, revision, chart, changes, hooks, isPartial, isResumed } = diff;
  if (outcome === 'Error') return 'no diff could be made.';
  if (outcome === 'InSync') return 'nothing to do. Its chart, values and post-renderers are those that are deployed.';
  if (operation === 'deletion') return 'its set would delete it.';
  const from = chart?.deployedVersion && chart.deployedVersion !== chart.version ? `${chart.deployedVersion} to ` : '';
  const what = `the ${isResumed ? 'rest of the ' : ''}${operation}${revision ? ` to revision ${revision}` : ''} (chart ${chart?.name} ${from}${chart?.version})`;
  const does = describePlan({ changes, hooks: hooks.map(({ object }) => object), isPartial });
  if (outcome !== 'Refused') return `${what} ${does}.`;
  return `${what} would be refused.${changes.length > 0 ? ` Once that is put right, it ${does}.` : ''}`;
}

interface Shared {
  field: FieldChange;
  count: number;
}

function sharedChanges(changes: readonly ObjectChange[]): Map<string, Shared> {
  const all = new Map<string, Shared>();
  for (const field of changes.flatMap(({ fields = [] }) => fields.filter(isMetadata)))
    all.set(idOf(field), { field, count: (all.get(idOf(field))?.count ?? 0) + 1 });
  return new Map([...all].filter(([, { count }]) => count >= SHARED_FROM));
}

function isMetadata({ path: [top, field] }: FieldChange): boolean {
  return top === 'metadata' && (field === 'labels' || field === 'annotations');
}

function idOf(field: FieldChange): string {
  return JSON.stringify(field);
}

function sectionOf({ action, object, fields, body }: ObjectChange, full: boolean): Section {
  const heading = `${HEADINGS[action]} ${describeObject(object)}`;
  if (action === 'Keep') return { heading: `${heading}, which the chart no longer has`, action, lines: [] };
  if (isCrd(object) && !full) return { heading, action, lines: crdLines(fields ?? []) };
  const lines = body === undefined ? hunks(fields ?? [], full) : yamlOf(body, full).map((line) => `+${line}`);
  if (action === 'Change' && lines.length === 0) lines.push(' No value changes, only who manages its fields.');
  return { heading, action, lines: full ? lines : cut(lines.map(shortened), MAX.lines) };
}

/** A schema can be a megabyte, most of it descriptions. What it loses matters most, so that comes first. */
function crdLines(fields: readonly FieldChange[]): string[] {
  const inSchema = fields.filter(({ path }) => path.includes('openAPIV3Schema'));
  const rules = inSchema.filter(({ path }) => path.at(-1) !== 'description' || path.at(-2) === 'properties');
  const named = ({ path }: FieldChange): string => {
    const steps = path.slice(path.indexOf('openAPIV3Schema') + 1).filter((step) => step !== 'properties');
    return `${formatPath(path.slice(2, 3)).replace(/^\[name=(.*)\]$/, '$1')}: ${formatPath(steps)}`;
  };
  const isAdded = (field: FieldChange): boolean => !field.lines && field.before === undefined;
  const isRemoved = (field: FieldChange): boolean => !field.lines && field.after === undefined;
  const [added, removed] = [rules.filter(isAdded), rules.filter(isRemoved)];
  const changed = rules.filter((field) => !isAdded(field) && !isRemoved(field));
  const counts = `${removed.length} removed, ${changed.length} changed, ${added.length} added, and ${counted(inSchema.length - rules.length, 'description')}`;
  const listed = [
    ...removed.map((field) => `-${named(field)}`),
    ...changed.map((field) => ` ${named(field)} changes`),
    ...added.map((field) => `+${named(field)}`),
  ];
  const others = hunks(
    fields.filter(({ path }) => !path.includes('openAPIV3Schema')),
    false,
  );
  const schema = inSchema.length > 0 ? [`@@ schema: ${counts} @@`, ...cut(listed, MAX.crdLines)] : [];
  return [...cut(others, MAX.textLines), ...schema].map(shortened);
}

/** Fields of one map or list share a hunk, which is headed by their path. */
function hunks(fields: readonly FieldChange[], full: boolean, remark = ''): string[] {
  let heading: string | undefined;
  return fields.flatMap(({ path, before, after, lines, random }) => {
    const last = path.at(-1);
    const where = `${formatPath(lines ? path : path.slice(0, -1)) || '.'}${random ? ', random on each render' : ''}`;
    const head = where === heading ? [] : [`@@ ${where}${remark} @@`];
    heading = where;
    if (lines) return [...head, ...(full ? lines : textLines(lines))];
    const side = (sign: string, value: unknown): string[] =>
      value === undefined
        ? []
        : yamlOf(typeof last === 'string' ? { [last]: value } : [value], full).map((line) => sign + line);
    return [...head, ...side('-', before), ...side('+', after)];
  });
}

/** Of a text that changes all over, as a dashboard does, the start says little more than the counts do. */
function textLines(lines: string[]): string[] {
  if (lines.length <= MAX.lines / 2) return lines;
  const count = (sign: string): number => lines.filter((line) => line.startsWith(sign)).length;
  const sample = lines.filter((line) => /^[+-]/.test(line)).slice(0, MAX.sampleLines);
  return [...sample, ` … in all, ${count('-')} removed and ${count('+')} added lines, which --full shows`];
}

function yamlOf(value: unknown, full: boolean): string[] {
  const options = { lineWidth: 0, compat: 'yaml-1.1', aliasDuplicateObjects: false, blockQuote: 'literal' } as const;
  return stringify(full ? value : withShortTexts(value), options)
    .trimEnd()
    .split('\n');
}

function withShortTexts(value: unknown): unknown {
  if (typeof value === 'string') return cut(linesOf(value), MAX.textLines).join('\n');
  if (Array.isArray(value)) return value.map(withShortTexts);
  if (!isValues(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, withShortTexts(child)]));
}

function cut(lines: string[], most: number): string[] {
  return lines.length <= most + 1
    ? lines
    : [...lines.slice(0, most), ` … and ${lines.length - most} more lines, which --full shows`];
}

function shortened(line: string): string {
  return line.length <= MAX.width ? line : `${line.slice(0, MAX.width)}… (--full shows the rest)`;
}
