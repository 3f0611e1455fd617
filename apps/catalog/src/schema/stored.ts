import type { OpenApiSchema } from '@belay/api';
import { isValues } from '@belay/values';
import { KEEP_UNKNOWN } from './structural';

/**
 * The schema, left open wherever one of these stored values has a key that it does not know. The API server would
 * drop such a key on the next read, and the release would be upgraded without it. Kept, it has Helm refuse the upgrade.
 * The same goes for a null where the schema takes none.
 */
export function keepingStored(schema: OpenApiSchema, stored: readonly unknown[]): OpenApiSchema {
  const objects = stored.filter(isValues);
  const items = stored.filter(Array.isArray).flat();
  const { properties = {} } = schema;
  const ofAll = schema.additionalProperties as OpenApiSchema | undefined;
  const isStray = (key: string): boolean => !ofAll && !Object.hasOwn(properties, key);
  const valuesAt = (key: string): unknown[] => objects.flatMap((each) => (Object.hasOwn(each, key) ? [each[key]] : []));
  const below = Object.entries(properties).map(([key, child]) => [key, keepingStored(child, valuesAt(key))] as const);
  return {
    ...schema,
    ...(schema.items && { items: keepingStored(schema.items, items) }),
    ...(schema.properties && { properties: Object.fromEntries(below) }),
    ...(ofAll && { additionalProperties: keepingStored(ofAll, objects.flatMap(Object.values)) }),
    ...(stored.includes(null) && { nullable: true }),
    ...(objects.some((each) => Object.keys(each).some(isStray)) && { [KEEP_UNKNOWN]: true }),
  };
}
