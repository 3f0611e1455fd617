import type { BelayEvent, EventType } from './event';

const PREFIX = 'belay.v1';
const LONGEST_NAME = 253;

export const ALL_SUBJECTS = `${PREFIX}.>`;

/** A part that is left out matches anything. The kind is compared in lower case. */
export interface ObjectFilter {
  kind?: string;
  namespace?: string;
  name?: string;
}

export function subjectOf({ type, object }: Pick<BelayEvent, 'type' | 'object'>): string {
  return [PREFIX, type, token(object.kind.toLowerCase()), token(object.namespace ?? ''), token(object.name)].join('.');
}

export function subjectsOfType(type: EventType): string {
  return `${PREFIX}.${type}.>`;
}

/** Different names can share a token, so check what arrives with `matchesFilter`. */
export function subjectsOfFilter({ kind, namespace, name }: ObjectFilter): string {
  const parts = [kind?.toLowerCase(), namespace, name].map((part) => (part === undefined ? '*' : token(part)));
  return [PREFIX, '*', '*', ...parts].join('.');
}

export function matchesFilter(
  { object }: Pick<BelayEvent, 'object'>,
  { kind, namespace, name }: ObjectFilter,
): boolean {
  return (
    (kind === undefined || kind.toLowerCase() === object.kind.toLowerCase()) &&
    (namespace === undefined || namespace === (object.namespace ?? '')) &&
    (name === undefined || name === object.name)
  );
}

// A dot would add a token, `*` and `>` are wildcards, and whitespace or a long line closes the connection.
function token(text: string): string {
  return text.slice(0, LONGEST_NAME).replace(/[^!-~]|[.*>]/g, '_') || '_';
}
