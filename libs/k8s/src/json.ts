export type JsonObject = Record<string, unknown>;

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Undefined for what is not JSON: the parser's own error would quote the text. */
export function parseJson(text: string): unknown {
  // A missing annotation is read as this on every reconcile, and an exception is costly.
  if (text === '') return undefined;
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** The object as the server would receive it: a deep copy with no undefined fields. */
export function asSent(object: object): JsonObject {
  return JSON.parse(JSON.stringify(object)) as JsonObject;
}
