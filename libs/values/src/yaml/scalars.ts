import { ValuesError } from '../error';
import type { Scalar } from './parse';

/** A bigint is an integer, and a number a float. Only a key shows the difference. */
export type Typed = string | boolean | null | bigint | number;

const STANDARD = 'tag:yaml.org,2002:';

const WORDS = new Map<string, Typed>(
  (
    [
      [true, 'y Y yes Yes YES true True TRUE on On ON'],
      [false, 'n N no No NO false False FALSE off Off OFF'],
      [null, ' ~ null Null NULL'],
      [NaN, '.nan .NaN .NAN'],
      [Infinity, '.inf .Inf .INF +.inf +.Inf +.INF'],
      [-Infinity, '-.inf -.Inf -.INF'],
    ] as const
  ).flatMap(([value, words]) => words.split(' ').map((word) => [word, value] as const)),
);

/** The lengths are bounded, because a longer number would not fit 64 bits. */
const INTEGER = /^([-+]?)(?:0x0*([\da-f]{1,16})|0b0*([01]{1,64})|0o?0*([0-7]{1,22})|(0|[1-9]\d{0,19}))$/i;
const FLOAT = /^[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:e[-+]?\d+)?$/i;
const FRACTION = /^\.\d+(?:_\d+)*(?:e[-+]?\d+(?:_\d+)*)?$/i;
const TIMESTAMP = /^\d{4}-\d\d?-\d\d?(?:[Tt ]|$)/;
const BASE64 = /^[A-Za-z\d+/]*={0,2}$/;

/** What go-yaml v2 makes of a scalar: YAML 1.1, but that `1:30` and dates stay text and an unknown tag is ignored. */
export function typeScalar({ text, tag }: Scalar, line: number): Typed {
  if (tag === undefined) return typePlain(text);
  const name = tag.startsWith(STANDARD) ? tag.slice(STANDARD.length) : undefined;
  const value = typeTagged(name, text);
  if (value === undefined) throw new ValuesError(`a value does not fit its tag !!${name}`, line);
  return value;
}

export function isMergeKey({ text, tag }: Scalar): boolean {
  return text === '<<' && (tag === undefined || tag === `${STANDARD}merge`);
}

function typeTagged(tag: string | undefined, text: string): Typed | undefined {
  const value = typePlain(text);
  switch (tag) {
    case 'null':
      return value === null ? value : undefined;
    case 'bool':
      return typeof value === 'boolean' ? value : undefined;
    case 'int':
      return typeof value === 'bigint' ? value : undefined;
    case 'float':
      return typeof value === 'bigint' || typeof value === 'number' ? Number(value) : undefined;
    case 'timestamp':
      return TIMESTAMP.test(text) ? text : undefined;
    case 'binary':
      return fromBase64(text.replaceAll('\n', ''));
    default:
      return text;
  }
}

function typePlain(text: string): Typed {
  const word = WORDS.get(text);
  if (word !== undefined) return word;
  if (!/^[-+\d]/.test(text) && !FRACTION.test(text)) return text;
  const digits = text.replaceAll('_', '');
  // Digits that are no valid integer are tried as a float, so 089, which is no octal number, is 89.
  return toInteger(digits) ?? (FLOAT.test(digits) && Number.isFinite(Number(digits)) ? Number(digits) : text);
}

function toInteger(digits: string): bigint | undefined {
  const [matched, sign, hex, binary, octal, decimal = ''] = INTEGER.exec(digits) ?? [];
  if (!matched) return undefined;
  const size = BigInt(hex ? `0x${hex}` : binary ? `0b${binary}` : octal ? `0o${octal}` : decimal);
  if (sign === '-') return size <= 2n ** 63n ? -size : undefined;
  return size < 2n ** (sign ? 63n : 64n) ? size : undefined;
}

/** Helm passes the bytes through JSON, which puts U+FFFD for each one that is not UTF-8. */
function fromBase64(text: string): string | undefined {
  if (text.length % 4 !== 0 || !BASE64.test(text)) return undefined;
  const bytes = Buffer.from(text, 'base64').toString('latin1');
  // A whole character if it is a valid one, and else its first byte alone.
  return bytes.replace(
    /[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}|[\x80-\xff]/g,
    (part) => Buffer.from(part, 'latin1').toString(),
  );
}

/** As Go prints a float, which is how a template does: 1000000 is 1e+06. */
export function formatFloat(value: number): string {
  const [digits = '', power = ''] = value.toExponential().split('e');
  if (Number(power) >= -4 && Number(power) < 6) return String(value);
  return `${digits}e${power.slice(0, 1)}${power.slice(1).padStart(2, '0')}`;
}

/** JSON has only text for keys. Undefined for what Helm cannot make one of. */
export function toKey(key: Typed): string | undefined {
  if (key === null || (typeof key === 'bigint' && key >= 2n ** 63n)) return undefined;
  if (typeof key !== 'number') return String(key);
  // Helm formats a float key with 32 bits of precision.
  const single = Math.fround(key);
  if (!Number.isFinite(single)) return Number.isNaN(single) ? '.nan' : single > 0 ? '.inf' : '-.inf';
  for (let precision = 1; ; precision++) {
    const shortest = Number(single.toPrecision(precision));
    if (Math.fround(shortest) === single) return formatFloat(shortest);
  }
}
