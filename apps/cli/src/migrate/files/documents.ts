// A file is cut into its documents as text, so that those that are not converted stay byte for byte.
import { exactInteger } from '@belay/helm';
import {
  decodeText,
  encodingOf,
  isValues,
  readDocuments,
  ValuesError,
  type Encoding,
  type Values,
} from '@belay/values';

export interface TextDocument {
  /** The `---` before it, with any directive, byte order mark and line end. */
  marker: string;
  /** With the line ends that the file has. */
  text: string;
  /** The line of the file that `text` starts on. */
  line: number;
  /** What Kubernetes reads in it. */
  value: unknown;
  problem?: ValuesError;
}

const MARKER = /((?:^%.*(?:\r\n?|\n)|^\ufeff(?=%))*^\ufeff?---(?:[ \t]*(?:\r\n?|\n|$)|[ \t]+)|^\ufeff)/m;

/** Throws a ValuesError if the file is no text. */
export function splitFile(content: Buffer): { encoding: Encoding; documents: TextDocument[] } {
  decodeText(content);
  const encoding = encodingOf(content);
  const parts = ['', ...new TextDecoder(encoding, { ignoreBOM: true }).decode(content).split(MARKER)];
  const documents: TextDocument[] = [];
  for (let index = 0, line = 1; index < parts.length; index += 2) {
    const [marker = '', text = ''] = parts.slice(index, index + 2);
    line += linesIn(marker);
    documents.push({ marker, text, line, ...read(text) });
    line += linesIn(text);
  }
  return { encoding, documents };
}

export function encode(text: string, encoding: Encoding): Buffer {
  if (encoding === 'utf-8') return Buffer.from(text);
  return encoding === 'utf-16le' ? Buffer.from(text, 'utf16le') : Buffer.from(text, 'utf16le').swap16();
}

export function linesIn(text: string): number {
  return text.match(/\r\n?|\n/g)?.length ?? 0;
}

export function read(text: string): Pick<TextDocument, 'value' | 'problem'> {
  try {
    return { value: readDocuments(text, exactInteger)[0] };
  } catch (error) {
    if (error instanceof ValuesError) return { value: undefined, problem: error };
    throw error;
  }
}

/** The document itself, or the items of a list. */
export function objectsIn(value: unknown): Values[] {
  if (Array.isArray(value)) return value.flatMap(objectsIn);
  if (!isValues(value)) return [];
  return isList(value) ? objectsIn(value.items) : [value];
}

export function isList(value: Values): value is Values & { items: unknown[] } {
  return typeof value.kind === 'string' && value.kind.endsWith('List') && Array.isArray(value.items);
}
