import * as z from 'zod';
import { openApiSchema, type OpenApiSchema } from './definition';
import { rules, type Rule } from './fields';
import { releaseSpecSchema } from './release';
import { valuesSchema } from './rendering';

const RULES = 'x-kubernetes-validations';

/**
 * The spec of a Release, as far as the API server can check it before its variables are filled in. It has no defaults,
 * so it holds only what its author wrote. Belay reads it as plain data, and parses each Release that it gives.
 *
 * `variable` is a pattern for what may stand between `${` and `}`. `without` are the fields that it does not have.
 */
export function templateSpecSchema(
  variable: string,
  without: readonly string[],
  more: Rule[] = [],
): z.ZodType<Record<string, unknown>> {
  const { properties = {}, required = [], ...rest } = loosen(openApiSchema({ body: releaseSpecSchema }), variable);
  const kept = (rest[RULES] as Rule[]).filter(({ fieldPath }) => !without.includes(fieldPath?.slice(1) ?? ''));
  const stillRequired = required.filter((field) => !without.includes(field));
  return valuesSchema.meta({
    ...rest,
    'x-kubernetes-preserve-unknown-fields': undefined,
    properties: Object.fromEntries(Object.entries(properties).filter(([field]) => !without.includes(field))),
    ...(stillRequired.length > 0 && { required: stillRequired }),
    ...rules(...kept, ...more),
  });
}

function loosen({ default: _, ...schema }: OpenApiSchema, variable: string): OpenApiSchema {
  const { properties, items, pattern, maxLength } = schema;
  const own = schema[RULES] as Rule[] | undefined;
  const below = Object.entries(properties ?? {}).map(([name, field]) => [name, loosen(field, variable)] as const);
  return {
    ...schema,
    ...(properties && { properties: Object.fromEntries(below) }),
    ...(items && { items: loosen(items, variable) }),
    // A string with a rule of its own, such as a duration, keeps its pattern. A variable may be longer than its value.
    ...(typeof pattern === 'string' &&
      !own && {
        pattern: `${pattern}|[$][{](${variable})[}]`,
        ...(typeof maxLength === 'number' && { maxLength: maxLength + 400 }),
      }),
    ...(properties && own && rules(...own.filter(({ rule }) => !rule.includes('.matches(')))),
  };
}
