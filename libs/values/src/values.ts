/**
 * A chart's values: JSON, and a Buffer for a string that is not UTF-8. Nothing here changes one in place, so they
 * may share parts. Keys are only ever read as own properties and written as entries, so `__proto__` is one of them.
 */
export type Values = Record<string, unknown>;

export function isValues(value: unknown): value is Values {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !Buffer.isBuffer(value);
}

/** The item of a list at a number, or the value of a map at a key. Anything else has no children. */
export function childOf(parent: unknown, step: string | number): unknown {
  const isParent = typeof step === 'number' ? Array.isArray(parent) : isValues(parent);
  return isParent && Object.hasOwn(parent as object, step) ? (parent as Record<string, unknown>)[step] : undefined;
}
