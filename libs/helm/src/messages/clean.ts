import { stripVTControlCharacters } from 'node:util';
import { hideUnknown } from './hide';
import type { Sources } from './known-text';

/** A Kubernetes Event holds 1024 characters, and callers add words of their own. */
const MAX_LENGTH = 800;
const MAX_CONSIDERED = 8 * MAX_LENGTH;

/** Where an error copies content in bulk or in part. That may be a live object's, which has secrets of its own. */
const EXCERPTS: [RegExp, string][] = [
  // A refused patch is answered with the whole object, a Secret's data included.
  [/(patch: Invalid value: )"[^"\\]*(?:\\.[^"\\]*)*"?/g, '$1"..."'],
  // So is a change to an immutable field, such as a Job's whole template.
  [/(Invalid value: )[\w.]*\{.*?(?:\}(?=: [a-z])|$)/gm, '$1{...}'],
  // Go's YAML parser shows how a scalar starts.
  [/(!!\w+) `[^`]*`/g, '$1'],
  // Server-side apply shows a mistyped field as a Go value, however much it holds.
  [/, got &(?:value\.valueUnstructured)?\{.*/g, ''],
];

/** What says nothing, or differs between attempts that fail for one reason and would rewrite a status each time. */
const NOISE: [RegExp, string][] = [
  [/\b(tcp|udp) \S+:\d+->/g, '$1 '],
  [/\(0x[0-9a-f]{6,}\)/g, '(...)'],
  [/(?:(?:Get "[^"]*": )?client rate limiter Wait returned an error: |Get "[^"]*": )(?=context deadline)/g, ''],
  [/client rate limiter Wait returned an error: rate: Wait\(n=1\) would exceed context deadline/g, 'timed out'],
  [/context deadline exceeded|timed out waiting for the condition/g, 'timed out'],
  [/\b1 error occurred:\s+\* /g, ''],
  [/ ?\((?:e\.g\. [^\n]{0,100}?)?regex used for validation is '[^'\n]*'\)/g, ''],
  [/current time \S+ is (after|before)/g, 'it is now $1'],
];

/**
 * Makes Helm's text fit for a status, an event or a terminal: one bounded line.
 * Give `sources` if the text can hold a secret. Then only what is known to be none is passed on.
 */
export function cleanLine(text: string, sources?: Sources): string {
  const plain = rewrite(stripVTControlCharacters(rewrite(text, EXCERPTS).slice(0, MAX_CONSIDERED)), NOISE);
  const line = (sources ? hideUnknown(plain, sources) : plain)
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
