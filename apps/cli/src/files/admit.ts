// What the API server does to one of Belay's objects as it is applied, for a file that no server has seen.
import { DEFINITIONS, openApiSchema, type OpenApiSchema } from '@belay/api';
import type { Kind, KubeObject } from '@belay/k8s';
import { isValues } from '@belay/values';
import { evaluate } from '@marcbachmann/cel-js';
import * as z from 'zod';
import { formatPath } from '../preview/paths';
import type { FieldPath, FileObject } from './read';

interface Problem {
  path: FieldPath;
  message: string;
}

const METADATA = `name generateName namespace labels annotations finalizers ownerReferences managedFields uid selfLink
  resourceVersion generation creationTimestamp deletionTimestamp deletionGracePeriodSeconds`.split(/\s+/);

const rulesSchema = z.array(z.object({ rule: z.string(), message: z.string() })).default([]);
const schemas = new Map<Kind, OpenApiSchema>();

/** The object with its defaults. Throws if it has unknown fields, or does not fit its schema. */
export function admit<T extends KubeObject>(kind: Kind<T>, object: FileObject, metadata: object): T {
  const problems: Problem[] = [];
  const { status: _, ...fields } = object.fields;
  if (fields.apiVersion !== kind.apiVersion)
    problems.push({ path: ['apiVersion'], message: `must be ${kind.apiVersion}` });
  const known = withKnownFields(fields, schemaOf(kind), [], problems) as { metadata?: object };
  const parsed = kind.schema.safeParse({ ...known, metadata: { ...known.metadata, ...metadata } });
  // A misspelt field is also a missing one, and one message is enough for it.
  for (const issue of problems.length > 0 ? [] : (parsed.error?.issues ?? [])) {
    const path = issue.path.filter((step) => typeof step !== 'symbol');
    problems.push({ path, message: describeIssue(issue) });
  }
  refuse(
    kind,
    object,
    problems.length === 0 && parsed.data ? brokenRules(parsed.data, undefined, schemaOf(kind), []) : problems,
  );
  return parsed.data as T;
}

/** Throws if the object changes what is immutable in the one that the cluster has. */
export function admitUpdate<T extends KubeObject>(kind: Kind<T>, object: FileObject, admitted: T, live: T): void {
  refuse(kind, object, brokenRules(admitted, live, schemaOf(kind), []));
}

function refuse({ kind }: Kind, object: FileObject, problems: readonly Problem[]): void {
  const lines = problems.map(({ path, message }) => `${object.locate(path)}: ${formatPath(path) || kind}: ${message}.`);
  if (lines.length > 0) throw new Error(lines.join('\n'));
}

function describeIssue(issue: z.core.$ZodIssue): string {
  if (issue.code !== 'invalid_type') return issue.message;
  if (issue.message.endsWith('undefined')) return 'is required';
  const expected =
    issue.expected === 'object' ? 'a map' : issue.expected === 'array' ? 'a list' : `a ${issue.expected}`;
  return `must be ${expected}${issue.expected === 'string' ? '. Put it in quotes' : ''}`;
}

function schemaOf(kind: Kind): OpenApiSchema {
  const definition = DEFINITIONS.find((each) => each.kind === kind);
  if (definition && !schemas.has(kind)) {
    const body = openApiSchema(definition);
    const metadata = { properties: Object.fromEntries(METADATA.map((field) => [field, {}])) };
    schemas.set(kind, { ...body, properties: { apiVersion: {}, kind: {}, metadata, ...body.properties } });
  }
  return schemas.get(kind) ?? {};
}

/** As the API server does, it takes a field that is null for one that is absent. */
function withKnownFields(value: unknown, schema: OpenApiSchema, path: FieldPath, problems: Problem[]): unknown {
  const { properties, items } = schema;
  if (Array.isArray(value) && items)
    return value.map((item, index) => withKnownFields(item, items, [...path, index], problems));
  if (!isValues(value) || !properties) return value;
  const entries = Object.entries(value).flatMap(([key, child]) => {
    const field = Object.hasOwn(properties, key) ? properties[key] : undefined;
    if (field) return child === null ? [] : [[key, withKnownFields(child, field, [...path, key], problems)] as const];
    const meant = Object.keys(properties).find((name) => isTypoOf(key.toLowerCase(), name.toLowerCase()));
    problems.push({ path: [...path, key], message: `unknown field${meant ? `. The nearest is ${meant}` : ''}` });
    return [];
  });
  return Object.fromEntries(entries);
}

/** Whether the two differ in at most two neighbouring characters. */
function isTypoOf(typed: string, name: string): boolean {
  const shortest = Math.min(typed.length, name.length);
  let [start, end] = [0, 0];
  while (start < shortest && typed[start] === name[start]) start++;
  while (start + end < shortest && typed.at(-1 - end) === name.at(-1 - end)) end++;
  return Math.max(typed.length, name.length) - start - end <= 2;
}

function brokenRules(self: unknown, oldSelf: unknown, schema: OpenApiSchema, path: FieldPath): Problem[] {
  if (self === undefined) return [];
  const broken = rulesSchema
    .parse(schema['x-kubernetes-validations'])
    .filter(({ rule }) => (oldSelf !== undefined || !rule.includes('oldSelf')) && isBroken(rule, { self, oldSelf }));
  const below = Array.isArray(self)
    ? self.flatMap((item, index) => brokenRules(item, undefined, schema.items ?? {}, [...path, index]))
    : Object.entries(schema.properties ?? {}).flatMap(([key, field]) =>
        isValues(self) && key !== 'status'
          ? brokenRules(self[key], isValues(oldSelf) ? oldSelf[key] : undefined, field, [...path, key])
          : [],
      );
  return [...broken.map(({ message }) => ({ path, message })), ...below];
}

function isBroken(rule: string, variables: Record<string, unknown>): boolean {
  try {
    // The library's regular expressions are JavaScript's, which have no POSIX classes.
    return evaluate(rule.replaceAll('[:space:]', String.raw`\\s`), variables) === false;
  } catch {
    // A rule that needs Kubernetes' own functions is left to the API server.
    return false;
  }
}
