import { randomUUID } from 'node:crypto';

/**
 * After an empty item, js-yaml takes the next dash for the same list's even if it belongs to an outer one.
 * So such an item gets a filler for the time of the parse, which no file can hold by chance.
 */
const FILLER = `empty-${randomUUID()}`;

const EMPTY_ITEM = /^[ ?:-]*(?<![^ ])-(?=[ \t]*$|[ \t]+#)/;

export function fillEmptyItems(text: string): string {
  let nextDash = Infinity;
  const filled = text
    .split('\n')
    .reverse()
    .map((line) => {
      if (/^\s*(?:#|$)/.test(line)) return line;
      const end = EMPTY_ITEM.exec(line)?.[0].length ?? 0;
      const endsItsList = nextDash < end - 1;
      nextDash = /^ *(?=-(?:\s|$))/.exec(line)?.[0].length ?? Infinity;
      return endsItsList ? `${line.slice(0, end)} ${FILLER}${line.slice(end)}` : line;
    });
  return filled.reverse().join('\n');
}

/** A scalar as it was written. What looked like an item may have been a line of text. */
export function withoutFiller(text: string): string {
  return text === FILLER ? '' : text.replaceAll(` ${FILLER}`, '');
}
