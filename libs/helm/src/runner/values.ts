/** YAML gives up looking for the colon 1024 characters after the start of a key, unless a `?` announces it. */
const LONGEST_IMPLICIT_KEY = 1000;

/**
 * Writes values so that Helm reads exactly them. It reads even JSON as YAML 1.1, which refuses or changes some
 * characters that JSON leaves raw, so everything but printable ASCII is escaped.
 */
export function encodeValues(values: Record<string, unknown>): string {
  // Helm 4 can lose a last line that has no line end.
  return `${encode(values)}\n`;
}

/** The strings that are not UTF-8, which no values file can hold, each with its path in the syntax of `--set`. */
export function binaryValues(value: unknown, path = ''): [path: string, bytes: Buffer][] {
  if (Buffer.isBuffer(value)) return [[path, value]];
  if (typeof value !== 'object' || value === null) return [];
  const step = (key: string): string =>
    Array.isArray(value) ? `[${key}]` : `${path && '.'}${key.replace(/[\\.[=,]/g, '\\$&')}`;
  return Object.entries(value).flatMap(([key, child]) => binaryValues(child, path + step(key)));
}

function encode(value: unknown): string {
  // The empty string is a placeholder, which `--set-file` replaces with the bytes.
  if (Buffer.isBuffer(value)) return '""';
  if (value === null || typeof value === 'boolean' || typeof value === 'bigint') return String(value);
  if (typeof value === 'number' && Number.isFinite(value)) return String(value);
  if (typeof value === 'string') return quote(value);
  if (Array.isArray(value)) return `[${value.map(encode).join(', ')}]`;
  if (Object.prototype.toString.call(value) !== '[object Object]') {
    throw new TypeError('the values hold something that JSON cannot express, such as .inf or .nan');
  }
  const entries = Object.entries(value as object).filter(([, child]) => child !== undefined);
  return `{${entries.map(([key, child]) => `${encodeKey(key)}: ${encode(child)}`).join(', ')}}`;
}

function encodeKey(key: string): string {
  const quoted = quote(key);
  return quoted.length > LONGEST_IMPLICIT_KEY ? `? ${quoted}` : quoted;
}

function quote(text: string): string {
  return `"${text.replace(/["\\]|[^ -~]/gu, escape)}"`;
}

function escape(character: string): string {
  if (character === '"' || character === '\\') return `\\${character}`;
  // Half a surrogate pair has no UTF-8 form. Go's JSON reader makes the same substitution.
  const code = /\p{Surrogate}/u.test(character) ? 0xfffd : (character.codePointAt(0) ?? 0);
  return code > 0xffff ? `\\U${code.toString(16).padStart(8, '0')}` : `\\u${code.toString(16).padStart(4, '0')}`;
}
