// Checks a converted spec against the Release's schema, since parts of it were copied unread.
import { DEFINITIONS, openApiSchema, Releases, type OpenApiSchema } from '@belay/api';
import { isValues, type Values } from '@belay/values';
import type * as z from 'zod';
import { hasVariable, type SpecReader } from './reader';

let specSchema: OpenApiSchema | undefined;

/** The spec without the fields that a Release does not have. Those, and values that it refuses, become losses. */
export function fitToRelease(converted: Values, spec: SpecReader): Values {
  const definition = DEFINITIONS.find(({ kind }) => kind === Releases);
  specSchema ??= definition && openApiSchema(definition).properties?.spec;
  const known = withKnownFields(converted, specSchema ?? {}, '', spec) as Values;
  const { error } = definition?.body.safeParse({ spec: known }, { reportInput: true }) ?? {};
  for (const issue of error?.issues ?? []) {
    if (!hasVariable(issue.input)) spec.lose(pathOf(issue), `A Release refuses this: ${issue.message}.`, 'Invalid');
  }
  return known;
}

function withKnownFields(
  value: unknown,
  { properties, items }: OpenApiSchema,
  path: string,
  spec: SpecReader,
): unknown {
  if (Array.isArray(value) && items)
    return value.map((item, index) => withKnownFields(item, items, `${path}[${index}]`, spec));
  if (!isValues(value) || !properties) return value;
  const entries = Object.entries(value).flatMap(([key, child]) => {
    if (child === undefined || child === null) return [];
    const below = path ? `${path}.${key}` : key;
    const field = Object.hasOwn(properties, key) ? properties[key] : undefined;
    if (field) return [[key, withKnownFields(child, field, below, spec)] as const];
    spec.loseUnknown(below);
    return [];
  });
  return Object.fromEntries(entries);
}

function pathOf({ path }: z.core.$ZodIssue): string {
  const steps = path.slice(1).map((step) => (typeof step === 'number' ? `[${step}]` : `.${String(step)}`));
  return steps.join('').slice(1);
}
