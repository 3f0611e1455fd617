import type { OpenApiSchema } from '@belay/api';
import { isValues } from '@belay/values';
import { INT_OR_STRING, KEEP_UNKNOWN } from './structural';

/**
 * The schema, left open wherever one of these stored values has a key that it does not know. The API server would
 * drop such a key on the next read, and the release would be upgraded without it. Kept, it has Helm refuse the upgrade.
 * The same goes for a null where the schema takes none.
 */
export function keepingStored(schema: OpenApiSchema, stored: readonly unknown[]): OpenApiSchema {
  const objects = stored.filter(isValues);
  // A null in a list is never dropped, and the items of a set may not be nullable.
  const items = stored
    .filter(Array.isArray)
    .flat()
    .filter((item) => item !== null);
  const { properties = {} } = schema;
  const ofAll = schema.additionalProperties as OpenApiSchema | undefined;
  const isUndeclared = (key: string): boolean => !ofAll && !Object.hasOwn(properties, key);
  const valuesAt = (key: string): unknown[] => objects.flatMap((each) => (Object.hasOwn(each, key) ? [each[key]] : []));
  const below = Object.entries(properties).map(([key, child]) => [key, keepingStored(child, valuesAt(key))] as const);
  const isOpened =
    objects.some((each) => Object.keys(each).some(isUndeclared)) || (!schema.items && items.some(holdsKeys));
  // The API server refuses a CRD in which an int-or-string keeps unknown keys.
  const { [INT_OR_STRING]: _, ...untyped } = schema;
  return {
    ...(isOpened ? { ...untyped, [KEEP_UNKNOWN]: true } : schema),
    ...(schema.items && { items: keepingStored(schema.items, items) }),
    ...(schema.properties && { properties: Object.fromEntries(below) }),
    ...(ofAll && { additionalProperties: keepingStored(ofAll, objects.flatMap(Object.values)) }),
    ...(stored.includes(null) && { nullable: true }),
  };
}

function holdsKeys(value: unknown): boolean {
  return Array.isArray(value) ? value.some(holdsKeys) : isValues(value) && Object.keys(value).length > 0;
}
