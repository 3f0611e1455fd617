import { isDeepStrictEqual } from 'node:util';
import { isValues } from '@belay/values';
import { listAt, mapAt, type Fields } from './object';

export type CrdPolicy = 'Create' | 'CreateReplace' | 'Upgrade';

export type CrdChange = { action: 'create' | 'update' | 'leave' } | { action: 'conflict'; why: string };

/** `wasDeployed` says that the chart of the release's deployed revision has this CRD too. */
export function planCrd(chart: Fields, live: Fields | undefined, policy: CrdPolicy, wasDeployed: boolean): CrdChange {
  if (!live) return { action: 'create' };
  if (policy !== 'Upgrade') return { action: policy === 'Create' ? 'leave' : 'update' };
  const [wanted, present] = [versionsOf(chart), versionsOf(live)];
  // Another release may need what this chart lacks, so a CRD that came from elsewhere only ever grows.
  if (!wasDeployed && hasAllFields(live, chart)) return { action: 'leave' };
  const dropped = listAt(live, 'status.storedVersions').find((name) => !wanted.has(name));
  if (typeof dropped === 'string')
    return { action: 'conflict', why: `objects are stored in its version ${dropped}, which the chart drops` };
  if (wasDeployed) return { action: 'update' };
  for (const [name, version] of present) {
    const next = wanted.get(name);
    const isKept =
      next && (version.served !== true || next.served === true) && onlyAdds(schemaOf(version), schemaOf(next));
    if (!isKept)
      return { action: 'conflict', why: `the chart would remove or change a part of its version ${String(name)}` };
  }
  return { action: 'update' };
}

/** Whether the live CRD serves every version and every field that the chart's has. */
export function hasAllFields(live: Fields, chart: Fields): boolean {
  const present = versionsOf(live);
  return [...versionsOf(chart)].every(([name, version]) => {
    const other = present.get(name);
    return version.served !== true || (other?.served === true && covers(schemaOf(other), schemaOf(version)));
  });
}

function covers(schema: Fields, other: Fields): boolean {
  const own = partsOf(schema);
  return [...partsOf(other)].every(([name, part]) => own.has(name) && covers(own.get(name) ?? {}, part));
}

const NOT_CONSTRAINTS = new Set([
  'description',
  'title',
  'example',
  'properties',
  'items',
  'additionalProperties',
  'enum',
  'required',
]);

/** Whether every object that `before` allows is still allowed, and keeps all its fields. */
function onlyAdds(before: Fields, after: Fields): boolean {
  const parts = partsOf(after);
  const constraints = [...Object.keys(before), ...Object.keys(after)].filter((key) => !NOT_CONSTRAINTS.has(key));
  const includes = (list: unknown[], items: unknown[]): boolean =>
    items.every((item) => list.some((other) => isSame(item, other)));
  return (
    constraints.every((key) => isSame(before[key], after[key])) &&
    includes(listAt(before, 'required'), listAt(after, 'required')) &&
    (after.enum === undefined ||
      (before.enum !== undefined && includes(listAt(after, 'enum'), listAt(before, 'enum')))) &&
    [...partsOf(before)].every(([name, part]) => parts.has(name) && onlyAdds(part, parts.get(name) ?? {}))
  );
}

/** The API server leaves out what is false or empty, and what is read from it has rounded 64-bit integers. */
function isSame(a: unknown, b: unknown): boolean {
  const plain = (value: unknown): unknown =>
    JSON.parse(
      JSON.stringify(value || null, (_key, each: unknown) => (typeof each === 'bigint' ? Number(each) : each)),
    );
  return (a === 0) === (b === 0) && isDeepStrictEqual(plain(a), plain(b));
}

function versionsOf(crd: Fields): Map<unknown, Fields> {
  return new Map(
    listAt(crd, 'spec.versions')
      .filter(isValues)
      .map((version) => [version.name, version]),
  );
}

function schemaOf(version: Fields): Fields {
  return mapAt(version, 'schema.openAPIV3Schema');
}

/** The schemas of a schema's fields, items and map values. */
function partsOf(schema: Fields): Map<string, Fields> {
  const fields = Object.entries(mapAt(schema, 'properties')).map(([name, part]): [string, unknown] => [
    `.${name}`,
    part,
  ]);
  const parts: [string, unknown][] = [...fields, ['[]', schema.items], ['*', schema.additionalProperties]];
  return new Map(parts.filter((part): part is [string, Fields] => isValues(part[1])));
}
