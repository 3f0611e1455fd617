import { stripVTControlCharacters } from 'node:util';
import type { MessageSources } from './known-text';
import { redact } from './redact';

/** A Kubernetes Event holds 1024 characters, and callers add words of their own. */
const MAX_LENGTH = 800;
const MAX_CONSIDERED = 8 * MAX_LENGTH;

/** Places where an error quotes content. It may come from a live object, whose secrets we do not know. */
const EXCERPTS: [RegExp, string][] = [
  // A refused patch is answered with the whole object, a Secret's data included.
  [/(patch: Invalid value: )"[^"\\]*(?:\\.[^"\\]*)*"?/g, '$1"..."'],
  // A change to an immutable field is answered with the field's whole value, such as a Job's template.
  [/(Invalid value: )[\w.]*\{.*?(?:\}(?=: [a-z])|$)/gm, '$1{...}'],
  // Go's YAML parser shows how a scalar starts.
  [/(!!\w+) `[^`]*`/g, '$1'],
  // Server-side apply shows a mistyped field as a Go value, however much it holds.
  [/, got &(?:value\.valueUnstructured)?\{.*/g, ''],
];

/**
 * Text that says nothing, or that differs between attempts that fail alike and so would rewrite the status each time.
 */
const NOISE: [RegExp, string][] = [
  [/\b(tcp|udp) \S+:\d+->/g, '$1 '],
  [/\(0x[0-9a-f]{6,}\)/g, '(...)'],
  [/ ?\((?:e\.g\. [^\n]{0,100}?)?regex used for validation is '[^'\n]*'\)/g, ''],
  [/current time \S+ is (after|before)/g, 'it is now $1'],
];

/**
 * Makes Helm's text fit for a status, an event or a terminal: one bounded line.
 * Give `sources` if the text can hold a secret. Then only what is known to be none is passed on.
 */
export function cleanLine(text: string, sources?: MessageSources): string {
  const plain = rewrite(stripVTControlCharacters(rewrite(text, EXCERPTS).slice(0, MAX_CONSIDERED)), NOISE);
  const line = (sources ? redact(plain, sources) : plain)
    .split('\n')
    .map((part) => part.replace(/[\p{C}\s]+/gu, ' ').trim())
    .filter((part) => part !== '')
    .map((part) => part.replace(/^[-*] /, ''))
    .reduce((joined, part) => joined + separatorAfter(joined) + part, '');
  const characters = [...line];
  return characters.length > MAX_LENGTH ? `${characters.slice(0, MAX_LENGTH - 3).join('')}...` : line;
}

function separatorAfter(text: string): string {
  if (text === '') return '';
  return /[:;,.]$/.test(text) ? ' ' : '; ';
}

function rewrite(text: string, rules: [RegExp, string][]): string {
  return rules.reduce((result, [pattern, replacement]) => result.replace(pattern, replacement), text);
}
