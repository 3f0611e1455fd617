import { isDeepStrictEqual } from 'node:util';
import type { OpenApiSchema } from '@belay/api';
import { ANYTHING, KEEP_UNKNOWN, MAX_BYTES } from './structural';

export const ANY_VALUES: OpenApiSchema = { type: 'object', [KEEP_UNKNOWN]: true };

/**
 * A schema of `spec` that takes what any of these takes, with the descriptions of the first. Where they disagree it
 * checks little, and Helm checks each instance against its own chart.
 */
export function mergeSchemas([first = ANY_VALUES, ...others]: readonly OpenApiSchema[]): OpenApiSchema {
  const schema = others.reduce(mergeTwo, first);
  return Buffer.byteLength(JSON.stringify(schema)) <= MAX_BYTES ? schema : ANY_VALUES;
}

function mergeTwo(newer: OpenApiSchema, older: OpenApiSchema): OpenApiSchema {
  if (isDeepStrictEqual({ ...newer, description: '' }, { ...older, description: '' })) return newer;
  const { type, description = older.description } = newer;
  const described = description === undefined ? {} : { description };
  if (type === undefined || type !== older.type) return { ...described, ...ANYTHING };
  return {
    ...described,
    type,
    ...(type === 'array' && { items: mergeTwo(newer.items ?? ANYTHING, older.items ?? ANYTHING) }),
    ...(type === 'object' && objectPart(newer, older)),
    ...((newer.nullable === true || older.nullable === true) && { nullable: true }),
  };
}

function objectPart(newer: OpenApiSchema, older: OpenApiSchema): OpenApiSchema {
  const [ofAllNewer, ofAllOlder] = [newer, older].map((each) => each.additionalProperties as OpenApiSchema | undefined);
  if (ofAllNewer && ofAllOlder) return { additionalProperties: mergeTwo(ofAllNewer, ofAllOlder) };
  if (ofAllNewer ?? ofAllOlder) return { [KEEP_UNKNOWN]: true };

  const keys = Object.keys({ ...newer.properties, ...older.properties });
  const properties = keys.map((key) => [key, [newer, older].flatMap((each) => atKey(each, key)).reduce(mergeTwo)]);
  const required = newer.required?.filter((key) => older.required?.includes(key)) ?? [];
  return {
    ...(keys.length > 0 && { properties: Object.fromEntries(properties) as OpenApiSchema['properties'] }),
    ...(required.length > 0 && { required }),
    ...((newer[KEEP_UNKNOWN] === true || older[KEEP_UNKNOWN] === true) && { [KEEP_UNKNOWN]: true }),
  };
}

/** Empty if the object may not have the key. */
function atKey({ properties = {}, [KEEP_UNKNOWN]: isOpen }: OpenApiSchema, key: string): OpenApiSchema[] {
  const declared = Object.hasOwn(properties, key) ? properties[key] : undefined;
  if (declared) return [declared];
  return isOpen ? [ANYTHING] : [];
}
