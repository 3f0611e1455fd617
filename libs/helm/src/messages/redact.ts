import type { Key } from '@belay/k8s';

/** What a message must not repeat. */
export interface Confidential {
  /** Its name and namespace are no secret, even where a value equals one. */
  release: Key;
  /** Each string of four characters or more is replaced by its path, which says as much to whoever may read it. */
  values?: unknown;
  /** Values that came from Secrets. These go at any length. */
  secrets?: readonly string[];
}

interface Needle {
  text: string;
  replacement: string;
  /** Whether it also counts as part of a longer name. */
  anywhere: boolean;
}

const SHORTEST = 4;
/** A shorter value inside a name is taken for chance: "nginx" in "ingress-nginx". */
const DISTINCTIVE = 12;

/** The first `limit` characters of `text`, without what is confidential, also where the limit cuts through it. */
export function redact(text: string, confidential: Confidential, limit: number): string {
  const spans: { start: number; end: number; replacement: string }[] = [];
  for (const { text: needle, replacement, anywhere } of needles(confidential)) {
    const window = text.slice(0, limit + needle.length - 1);
    for (let start = window.indexOf(needle); start >= 0; start = window.indexOf(needle, start + needle.length)) {
      const end = start + needle.length;
      if (anywhere || standsAlone(text, start, end)) spans.push({ start, end, replacement });
    }
  }

  let result = '';
  let done = 0;
  for (const { start, end, replacement } of spans.sort((a, b) => a.start - b.start || b.end - a.end)) {
    if (start >= done) result += text.slice(done, start) + replacement;
    done = Math.max(done, end);
  }
  return result + text.slice(done, limit);
}

function* needles({ release, values, secrets = [] }: Confidential): Generator<Needle> {
  for (const secret of secrets) {
    for (const text of spellings(secret, SHORTEST)) {
      yield { text, replacement: '<secret>', anywhere: text.length >= SHORTEST };
    }
  }
  for (const [path, value] of strings(values)) {
    if (value.length < SHORTEST || value === release.name || value === release.namespace) continue;
    for (const text of spellings(value, DISTINCTIVE)) {
      yield { text, replacement: `<${path}>`, anywhere: text.length >= DISTINCTIVE };
    }
  }
}

/** Breadth first and without recursion: values nest as deeply as their author likes. */
function* strings(values: unknown): Generator<[path: string, value: string]> {
  const queue: [string, unknown][] = [['values', values]];
  for (const [path, value] of queue) {
    if (typeof value === 'string') yield [path, value];
    if (typeof value !== 'object' || value === null || Buffer.isBuffer(value)) continue;
    for (const [key, child] of Object.entries(value)) {
      queue.push([Array.isArray(value) ? `${path}[${key}]` : `${path}.${key}`, child]);
    }
  }
}

/** The ways in which templates, Helm and the API server write a value, and its parts of `shortestPart` or more. */
function spellings(value: string, shortestPart: number): Set<string> {
  const bytes = Buffer.from(value);
  const quoted = inQuotes(value);
  const goJson = quoted.replace(/[<>&]/g, (character) => `\\u00${character.charCodeAt(0).toString(16)}`);
  const whole = [
    value,
    value.trim(),
    ...[quoted, goJson].flatMap((text) => [text, inQuotes(text)]),
    encodeURIComponent(bytes.toString()),
    bytes.toString('base64'),
  ];
  const parts = [
    // What stays the same under any escaping or indentation.
    ...value.split(/[\p{C}"'\\<>&]/u).map((part) => part.trim()),
    // Inside a longer base64 text, such as "user:password", it starts at one of three alignments.
    ...[0, 1, 2].map((skip) => bytes.toString('base64', skip, bytes.length - ((bytes.length - skip) % 3))),
  ];
  return new Set([...whole.filter((text) => text.trim()), ...parts.filter((part) => part.length >= shortestPart)]);
}

function inQuotes(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}

function standsAlone(text: string, start: number, end: number): boolean {
  const before = text.slice(Math.max(start - 2, 0), start);
  // After an escape such as \n, the letter is not part of a name.
  const continuesName = /\w[-./]?$/.test(before) && !before.startsWith('\\');
  return !continuesName && !/^[-./]?\w/.test(text.slice(end, end + 2));
}
