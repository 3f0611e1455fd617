// Where js-yaml would read a file otherwise than Helm does, the text gets a filler for the time of the parse.
import { randomBytes } from 'node:crypto';

/** No file holds it by chance. */
const FILLER = `f${randomBytes(8).toString('hex')}`;
const FILLERS = new RegExp(` ?${FILLER}`, 'g');

/** In brackets, Helm keeps the colon of `[fe80::, a]` as text, and takes the `?` of `{?a: 1}` to announce a key. */
const COLON_AS_TEXT = /:(?=[,\]}])(?<=[^\s"'[\]{},]:)/g;
const KEY_MARK = /\?(?=\w)(?<=[[{,]\s*\?)/g;

const EMPTY_ITEM = /^[ ?:-]*(?<![^ ])-(?=[ \t]*$|[ \t]+#)/;

export function withFillers(text: string): string {
  return fillEmptyItems(text).replace(COLON_AS_TEXT, `:${FILLER}`).replace(KEY_MARK, `? ${FILLER}`);
}

/** After an empty item, js-yaml takes the next dash for the same list's even if it belongs to an outer one. */
function fillEmptyItems(text: string): string {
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

/** A scalar as it was written. What looked like an item or a bracket may have been a line of text. */
export function withoutFiller(text: string): string {
  return text.replace(FILLERS, '');
}
