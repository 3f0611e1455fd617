import { isUtf8 } from 'node:buffer';
import { ValuesError } from '../error';
import { MAX_FILE_BYTES } from '../limits';

const UNPRINTABLE = /[^\t\n -~\xa0-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/u;

/** The text of a file in UTF-8, or in UTF-16 with a byte order mark, with `\n` for each line break of YAML 1.1. */
export function decodeText(bytes: Buffer): string {
  if (bytes.length > MAX_FILE_BYTES) throw new ValuesError(`it is larger than ${MAX_FILE_BYTES / 2 ** 20} MiB`);
  const text = (fromUtf16(bytes) ?? fromUtf8(bytes))
    .replace(/\r\n?|\x85/g, '\n')
    // Files that were joined into one bring a mark for each document.
    .replace(/(^|\n---[ \t]*\n)\ufeff|\n\ufeff(?=---)/g, (mark) => mark.slice(0, -1));
  const unprintable = UNPRINTABLE.exec(text);
  if (!unprintable) return text;
  const advice = unprintable[0] === '\0' ? 'Save it as UTF-8' : 'Write it as an escape in double quotes';
  throw new ValuesError(`YAML allows no control character. ${advice}`, lineAt(text, unprintable.index));
}

function fromUtf16(bytes: Buffer): string | undefined {
  const mark = bytes.toString('hex', 0, 2);
  if (mark !== 'fffe' && mark !== 'feff') return undefined;
  if (bytes.length % 2 !== 0) throw new ValuesError('it starts as UTF-16, and is cut short. Save it as UTF-8');
  return (mark === 'fffe' ? bytes : Buffer.from(bytes).swap16()).toString('utf16le');
}

function fromUtf8(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  const lines = bytes.toString('latin1').split('\n');
  const line = lines.findIndex((text) => !isUtf8(Buffer.from(text, 'latin1'))) + 1;
  throw new ValuesError('the text is not UTF-8. Save it as UTF-8', line);
}

function lineAt(text: string, index: number): number {
  return text.slice(0, index).split('\n').length;
}
