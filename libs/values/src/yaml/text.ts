import { ValuesError } from '../error';

const UNPRINTABLE = /[^\t\n -~\xa0-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/u;
const BYTE_ORDER_MARKS: Record<string, Encoding> = { fffe: 'utf-16le', feff: 'utf-16be' };

export type Encoding = 'utf-8' | 'utf-16le' | 'utf-16be';

export function encodingOf(file: Buffer): Encoding {
  return BYTE_ORDER_MARKS[file.toString('hex', 0, 2)] ?? 'utf-8';
}

/** The text of a file in UTF-8, or in UTF-16 with a byte order mark, with `\n` for each line break of YAML 1.1. */
export function decodeText(file: Buffer | string): string {
  const text = (typeof file === 'string' ? file : decode(file))
    .replace(/\r\n?|\x85/g, '\n')
    // Files that were concatenated have a byte order mark at the start of each document.
    .replace(/(^|\n---[ \t]*\n)\ufeff|\n\ufeff(?=---)/g, (mark) => mark.slice(0, -1));
  const unprintable = UNPRINTABLE.exec(text);
  if (!unprintable) return text;
  const advice = unprintable[0] === '\0' ? 'Save it as UTF-8' : 'Write it as an escape in double quotes';
  throw new ValuesError(`YAML allows no control character. ${advice}`, lineAt(text, unprintable.index));
}

function decode(bytes: Buffer): string {
  const encoding = encodingOf(bytes);
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    const text = new TextDecoder(encoding).decode(bytes);
    const line = lineAt(text, text.indexOf('\ufffd'));
    throw new ValuesError(`the text is not ${encoding.toUpperCase()}. Save it as UTF-8`, line);
  }
}

function lineAt(text: string, index: number): number {
  return text.slice(0, index).split('\n').length;
}
