// A payload is JSON of up to 64 MiB, which as objects could take gigabytes. So it is cut into its fields as bytes, and
// only those that are needed are parsed, within limits.

/** Its message never quotes the payload. */
export class Undecodable extends Error {}

/** Belay cannot decode the payload, but Helm can. */
export class TooLarge extends Undecodable {}

const MAX_ITEMS = 250_000;
const MAX_DEPTH = 200;
const MAX_FIELDS = 1000;
/** Up to this size the fields that nobody reads are checked too. Above it, only their brackets and quotes are. */
const CHECKED_BYTES = 2 ** 18;

const [QUOTE, BACKSLASH, COMMA, COLON] = Buffer.from('"\\,:');
const [OPEN_LIST, CLOSE_LIST, OPEN_MAP, CLOSE_MAP] = Buffer.from('[]{}');

/** The fields of an object, each as a view of its bytes. Any other value has none. */
export function fieldsOf(json: Buffer | undefined): Map<string, Buffer> {
  const fields = new Map<string, Buffer>();
  if (!json) return fields;
  if (json.length <= CHECKED_BYTES) parse(json);
  let [start, key]: [number, string | undefined] = [0, undefined];
  let count = 0;
  scan(json, (at, byte, depth) => {
    if (depth !== 1) return;
    if (byte === COLON) key = String(parseJson(json.subarray(start, at)));
    else if (key !== undefined) {
      if (++count > MAX_FIELDS) throw new TooLarge(`it has more than ${MAX_FIELDS} fields`);
      fields.set(key, json.subarray(start, at));
      key = undefined;
    }
    start = at + 1;
  });
  return fields;
}

/** Returns undefined for a field that is not there. */
export function parseJson(json: Buffer | undefined): unknown {
  if (!json) return undefined;
  let items = 0;
  scan(json, (_at, byte, depth) => {
    if (byte !== COLON && ++items > MAX_ITEMS) throw new TooLarge(`a field of it holds more than ${MAX_ITEMS} items`);
    if (depth > MAX_DEPTH) throw new TooLarge(`it nests more than ${MAX_DEPTH} levels deep`);
  });
  return parse(json);
}

/** The pieces of an object with these fields, whose values are JSON already. */
export function objectParts(fields: Iterable<[string, Buffer | string | undefined]>): (Buffer | string)[] {
  const parts = [...fields].flatMap(([key, json]) =>
    json === undefined ? [] : [',', `${JSON.stringify(key)}:`, json],
  );
  return ['{', ...parts.slice(1), '}'];
}

/** Sets one field of an object, and leaves every other byte as it is. */
export function withField(json: Buffer, key: string, value: Buffer): Buffer {
  const old = fieldsOf(json).get(key);
  if (old) {
    const start = old.byteOffset - json.byteOffset;
    return Buffer.concat([json.subarray(0, start), value, json.subarray(start + old.length)]);
  }
  const end = json.lastIndexOf('}');
  return Buffer.concat([json.subarray(0, end), Buffer.from(`,${JSON.stringify(key)}:`), value, json.subarray(end)]);
}

function parse(json: Buffer): unknown {
  try {
    return JSON.parse(json.toString());
  } catch {
    // The parser's own message quotes the text.
    throw new Undecodable('it is not JSON');
  }
}

/** Calls back for each bracket, comma and colon outside of strings. A bracket has the depth of what it encloses. */
function scan(json: Buffer, visit: (at: number, byte: number, depth: number) => void): void {
  let depth = 0;
  let at = 0;
  for (; at < json.length; at++) {
    const byte = json[at] as number;
    if (byte === QUOTE) for (at++; at < json.length && json[at] !== QUOTE;) at += json[at] === BACKSLASH ? 2 : 1;
    else if (byte === OPEN_LIST || byte === OPEN_MAP) visit(at, byte, ++depth);
    else if (byte === CLOSE_LIST || byte === CLOSE_MAP) visit(at, byte, depth--);
    else if (byte === COMMA || byte === COLON) visit(at, byte, depth);
  }
  if (depth !== 0 || at > json.length) throw new Undecodable('it is not JSON');
}
