type Wanted<V> = V | readonly V[] | (V extends string ? RegExp : never);

/**
 * Chooses things by their fields or by a function. A field is given as a value, a list of values or a pattern;
 * `where` adds a function to the fields. `{}` chooses everything.
 */
export type Match<T> = ({ [K in keyof T]?: Wanted<T[K]> } & { where?: (item: T) => boolean }) | ((item: T) => boolean);

export function matches<T extends object>(match: Match<T>, item: T): boolean {
  if (typeof match === 'function') return match(item);
  const { where, ...fields } = match;
  const fits = ([field, wanted]: [string, unknown]): boolean => {
    // A misspelt field would choose nothing, and a test that counts on zero would pass.
    if (!(field in item))
      throw new Error(`Cannot match on "${field}". The fields are ${Object.keys(item).join(', ')}.`);
    const value = item[field as keyof T];
    if (wanted instanceof RegExp) return typeof value === 'string' && wanted.test(value);
    return Array.isArray(wanted) ? wanted.includes(value) : wanted === value;
  };
  return Object.entries(fields).every(fits) && (where?.(item) ?? true);
}
