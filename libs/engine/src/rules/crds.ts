import { isDeepStrictEqual } from 'node:util';
import { isValues } from '@belay/values';
import { at, listAt, mapAt, type Fields } from './object';

export type CrdPolicy = 'Create' | 'CreateReplace' | 'Upgrade';

export type CrdChange = { action: 'create' | 'update' | 'leave' } | { action: 'conflict'; why: string };

/** `wasDeployed` says that the chart of the release's deployed revision has this CRD too. */
export function planCrd(chart: Fields, live: Fields | undefined, policy: CrdPolicy, wasDeployed: boolean): CrdChange {
  if (!live) return { action: 'create' };
  if (policy !== 'Upgrade') return { action: policy === 'Create' ? 'leave' : 'update' };
  // Another release may need what this chart lacks, so a CRD that came from elsewhere only ever grows.
  if (!wasDeployed && hasAllFields(live, chart)) return { action: 'leave' };
  const dropped = listAt(live, 'status.storedVersions').find((name) => !versionsOf(chart).has(name));
  if (typeof dropped === 'string')
    return { action: 'conflict', why: `objects are stored in its version ${dropped}, which the chart drops` };
  const lost = wasDeployed ? undefined : firstLoss(live, chart);
  return lost
    ? { action: 'conflict', why: `something else installed it, and the chart would remove or change ${lost}` }
    : { action: 'update' };
}

/** Whether either CRD allows something that the other does not. Descriptions make no difference. */
export function crdsDiffer(live: Fields, chart: Fields): boolean {
  return (firstLoss(live, chart) ?? firstLoss(chart, live)) !== undefined;
}

/** Whether the live CRD serves every version and every field that the chart's does. */
function hasAllFields(live: Fields, chart: Fields): boolean {
  return servedBy(chart).every((version) => {
    const other = versionsOf(live).get(version.name);
    return other?.served === true && covers(schemaOf(other), schemaOf(version));
  });
}

function covers(schema: Fields, other: Fields): boolean {
  const own = partsOf(schema);
  return [...partsOf(other)].every(([name, part]) => {
    const found = own.get(name);
    return found ? covers(found, part) : schema['x-kubernetes-preserve-unknown-fields'] === true;
  });
}

/** The first part of `before` that `after` takes away or changes. Undefined if `after` just adds. */
function firstLoss(before: Fields, after: Fields): string | undefined {
  const conversion = (crd: Fields): unknown[] =>
    ['name', 'namespace'].map((field) => at(crd, `spec.conversion.webhook.clientConfig.service.${field}`));
  const converts = at(before, 'spec.conversion.strategy') === 'Webhook';
  if (
    converts &&
    (at(after, 'spec.conversion.strategy') !== 'Webhook' || !isSame(conversion(before), conversion(after)))
  )
    return 'its conversion webhook';

  for (const version of servedBy(before)) {
    const next = versionsOf(after).get(version.name);
    const name = `its version ${String(version.name)}`;
    if (next?.served !== true) return name;
    const subresource = Object.keys(mapAt(version, 'subresources')).find(
      (key) => !(key in mapAt(next, 'subresources')),
    );
    if (subresource) return `the subresource ${subresource} of ${name}`;
    const field = firstNarrowed(schemaOf(version), schemaOf(next), '');
    if (field !== undefined) return `${field.slice(1) || 'the schema'} in ${name}`;
  }
  return undefined;
}

/** These keywords are text for people, or are compared by rules of their own. */
const NOT_COMPARED = /^(?:description|title|example|externalDocs|properties|items|enum|required)$/;
/** These keywords only ever refuse objects, so a schema that drops one just allows more. */
const LIMITS = /^(?:(?:min|max)[A-Za-z]+|pattern|x-kubernetes-validations)$/;

/** The path of the first field in which `after` would refuse, change or drop something that `before` allows. */
function firstNarrowed(before: Fields, after: Fields, path: string): string | undefined {
  const isKept = (key: string): boolean =>
    NOT_COMPARED.test(key) ||
    (LIMITS.test(key) && after[key] === undefined) ||
    (key === 'additionalProperties' && isValues(before[key]) && isValues(after[key])) ||
    isSame(keyword(before, key), keyword(after, key));
  const isAsWide =
    [...Object.keys(before), ...Object.keys(after)].every(isKept) &&
    includesAll(listAt(before, 'required'), listAt(after, 'required')) &&
    (after.enum === undefined ||
      (before.enum !== undefined && includesAll(listAt(after, 'enum'), listAt(before, 'enum'))));
  if (!isAsWide) return path;

  const parts = partsOf(after);
  for (const [name, part] of partsOf(before)) {
    const next = parts.get(name);
    const narrowed = next ? firstNarrowed(part, next, path + name) : path + name;
    if (narrowed) return narrowed;
  }
  return undefined;
}

/** The API server leaves out a keyword that is false or empty, unless it is the default. */
function keyword(schema: Fields, key: string): unknown {
  const value = schema[key];
  return key !== 'default' && [false, '', []].some((empty) => isDeepStrictEqual(value, empty)) ? undefined : value;
}

function includesAll(list: unknown[], items: unknown[]): boolean {
  return items.every((item) => list.some((other) => isSame(item, other)));
}

/** What is read from the API server has rounded 64-bit integers. */
function isSame(a: unknown, b: unknown): boolean {
  const rounded = (value: unknown): unknown =>
    JSON.parse(JSON.stringify([value], (_key, each: unknown) => (typeof each === 'bigint' ? Number(each) : each)));
  return isDeepStrictEqual(rounded(a), rounded(b));
}

function versionsOf(crd: Fields): Map<unknown, Fields> {
  const versions = listAt(crd, 'spec.versions').filter(isValues);
  return new Map(versions.map((version) => [version.name, version]));
}

function servedBy(crd: Fields): Fields[] {
  return [...versionsOf(crd).values()].filter(({ served }) => served === true);
}

function schemaOf(version: Fields): Fields {
  return mapAt(version, 'schema.openAPIV3Schema');
}

/** The schemas of a schema's fields, items and map values, each by the step that leads to it. */
function partsOf(schema: Fields): Map<string, Fields> {
  const fields = Object.entries(mapAt(schema, 'properties')).map(([name, part]): [string, unknown] => [
    `.${name}`,
    part,
  ]);
  const parts: [string, unknown][] = [...fields, ['[]', schema.items], ['.*', schema.additionalProperties]];
  return new Map(parts.filter((part): part is [string, Fields] => isValues(part[1])));
}
