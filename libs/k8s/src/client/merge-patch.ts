import { isDeepStrictEqual } from 'node:util';
import { isJsonObject, type JsonObject } from '../json';

/** The JSON merge patch (RFC 7386) from one object to another, or undefined if they are equal. Lists go whole. */
export function mergePatch(before: JsonObject, after: JsonObject): JsonObject | undefined {
  const changes: [string, unknown][] = [];
  for (const key of new Set([...Object.keys(before), ...Object.keys(after)])) {
    // A merge patch cannot store a null, so null and absent are one.
    const [old, next] = [before, after].map((side) => (Object.hasOwn(side, key) ? side[key] : null));
    if (isJsonObject(old) && isJsonObject(next)) {
      const inner = mergePatch(old, next);
      if (inner) changes.push([key, inner]);
    } else if (!isDeepStrictEqual(old, next)) {
      changes.push([key, next]);
    }
  }
  return changes.length > 0 ? Object.fromEntries(changes) : undefined;
}
