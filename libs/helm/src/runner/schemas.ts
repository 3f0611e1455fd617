// Helm follows every reference in a values.schema.json: to this machine's files, and to any address. So it never
// validates against a schema that refers outside itself. It gets copies, whose references lead only to each other.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf, type Offload } from '@belay/k8s';
import { filesOf, inAnyChart } from './chart-files';
import { copyName, mayReferOutside, redirectReferences } from './schema-references';

/** Returns the body at an http or https URL, or throws an error that quotes neither. */
export type FetchFile = (url: URL, limit: number, signal: AbortSignal) => Promise<Buffer>;

export interface LocalSchemas {
  /** The chart's own, rewritten. */
  files: { path: string; content: string }[];
  /** Whether any was fetched. Helm's error may then quote it. */
  hasRemote: boolean;
  /** If helm's error is about a reference that could not be followed, says why it could not. */
  explain(stderr: string): string | undefined;
}

const SCHEMA = inAnyChart(String.raw`values\.schema\.json`);
/** The URL that Helm gives a chart's schema. */
const ROOT = 'file:///values.schema.json';
/** docs/reference/limits.md lists these for users. */
const MAX = { files: 100, mebibytes: 8 };

const answers = new WeakMap<Buffer, boolean>();

export async function refersOutside(chart: Buffer): Promise<boolean> {
  let answer = answers.get(chart);
  if (answer !== undefined) return answer;
  answer = false;
  for await (const { path, content } of filesOf(chart))
    answer ||= SCHEMA.test(path) && mayReferOutside(content.toString());
  answers.set(chart, answer);
  return answer;
}

/**
 * Copies the chart's schemas, and all that they refer to, into `dir`. A reference that cannot be followed has no copy,
 * so it fails the render only if Helm uses it.
 */
export async function localizeSchemas(
  chart: Buffer,
  dir: string,
  { fetch, offload }: { fetch: (url: URL, limit: number) => Promise<Buffer>; offload: Offload },
): Promise<LocalSchemas> {
  const limit = MAX.mebibytes * 2 ** 20;
  let size = 0;
  const copy = async (
    content: Buffer,
    address: string,
    name: string,
  ): Promise<ReturnType<typeof redirectReferences>> => {
    if ((size += content.length) > limit)
      throw new Error(`the chart's schemas and those that they refer to hold more than ${MAX.mebibytes} MiB`);
    const copied = await offload(redirectReferences, content, address, dir, name);
    if (copied) await writeFile(join(dir, name), copied.text);
    return copied;
  };

  const files = new Map<string, string>();
  /** For each URL, how a message names the reference to it. What a fetched schema refers to is never quoted. */
  const wanted = new Map<string, { subject: string; isQuoted: boolean }>();
  const want = (address: string, subject: string, isQuoted: boolean): void => {
    if (!wanted.has(address)) wanted.set(address, { subject, isQuoted });
    if (wanted.size > MAX.files) throw new Error(`the chart's schemas refer to more than ${MAX.files} others`);
  };
  for await (const { path, content } of filesOf(chart)) {
    if (!SCHEMA.test(path)) continue;
    const copied = await copy(content, ROOT, copyName(path));
    // Helm cannot read a schema that is no JSON either, and complains if its chart is on.
    files.set(path, copied?.text ?? 'not JSON');
    for (const address of copied?.needs ?? []) want(address, `${path.replaceAll('.tgz.d/', '.tgz/')} refers to`, true);
  }

  const problems = new Map<string, string>();
  let hasRemote = false;
  for (const [address, { subject, isQuoted }] of wanted) {
    const name = copyName(address);
    if (!/^https?:/.test(address)) {
      problems.set(name, `${subject} a file. A schema may refer only to itself, and to http and https URLs`);
      continue;
    }
    const url = new URL(address);
    const named = `${subject} ${isQuoted ? url.origin + url.pathname : 'another schema'}`;
    const which = `${named}, which`;
    const body = await fetch(url, limit).catch(messageOf);
    const copied = typeof body === 'string' ? undefined : await copy(body, address, name);
    if (typeof body === 'string') problems.set(name, `${named}. ${body}`);
    else if (!copied) problems.set(name, `${which} is not JSON`);
    hasRemote ||= copied !== undefined;
    for (const next of copied?.needs ?? []) want(next, isQuoted ? `${which} leads to` : subject, false);
  }
  return {
    files: [...files].map(([path, content]) => ({ path, content })),
    hasRemote,
    explain: (stderr) => [...problems].find(([name]) => stderr.includes(name))?.[1],
  };
}

/** Helm's complaints about values, with only what cannot have come from a schema: where the value is, and its type. */
export function withoutSchemaText(stderr: string): string {
  const complaints = [...stderr.matchAll(/^\s*- at '([^'\n]*)': (got [a-z]+, want (?:[a-z]+(?: or )?)+$)?/gm)].map(
    ([, path, types]) => `- at '${path}'${types ? `: ${types}` : ''}`,
  );
  // Against a schema that is not valid itself, the complaints are about places in that schema.
  return complaints.length > 0 && !stderr.includes('metaschema')
    ? `Error: values don't meet the specifications of the schema:\n${[...new Set(complaints)].join('\n')}`
    : 'Error: the schema of the values refers to one that is not valid, or the values do not meet it';
}
