import type { OpenApiSchema } from '@belay/api';
import { readChartFiles } from '@belay/charts';
import { readValues, ValuesError, type Values } from '@belay/values';
import * as z from 'zod';
import { Document, SchemaError } from './document';
import { toStructural } from './structural';
import { Supplied, UNKNOWN } from './supplied';

const WANTED = /^(values\.schema\.json|(values|Chart|requirements)\.yaml|charts\/[^/]+(\.tgz|\/Chart\.yaml))$/;

const dependenciesSchema = z
  .array(z.object({ name: z.string(), alias: z.string().nullish(), 'import-values': z.array(z.unknown()).nullish() }))
  .catch([]);

/** The schema of the `spec` of a chart's instances. Throws a SchemaError. */
export async function specSchemaOf(archive: Buffer, overrides: Values = {}, template?: Values): Promise<OpenApiSchema> {
  return specSchemaFrom(await readChartFiles(archive, (path) => WANTED.test(path)), overrides, template);
}

export function specSchemaFrom(
  files: ReadonlyMap<string, Buffer>,
  overrides: Values,
  template: Values = {},
): OpenApiSchema {
  const document = new Document(files.get('values.schema.json')?.toString().trim() || '{}');
  const defaults = [read(files, 'values.yaml'), ofSubcharts(files), ...ofTemplate(template)];
  return toStructural(document, Supplied.by(defaults, overrides));
}

const sourcesSchema = z.array(z.object({ targetPath: z.string().optional() })).catch([]);

/** An instance need not have a required value that its Secret may hold. Of a path, only the plain keys are followed. */
function ofTemplate({ values, valuesYaml, valuesFrom }: Values): unknown[] {
  const paths = sourcesSchema
    .parse(valuesFrom)
    .map(({ targetPath = '' }) => /^([\w-]+(\.|$))*/.exec(targetPath)?.[0] ?? '');
  const fromSources = paths.map((path) =>
    (path.match(/[^.]+/g) ?? []).reduceRight<unknown>((below, key) => ({ [key]: below }), UNKNOWN),
  );
  return [...(values ? [values] : []), ...(valuesYaml ? [UNKNOWN] : []), ...fromSources];
}

/** Which subcharts are on depends on each instance, so their own defaults and schemas are left to Helm. */
function ofSubcharts(files: ReadonlyMap<string, Buffer>): unknown {
  const dependencies = ['Chart.yaml', 'requirements.yaml'].flatMap((path) =>
    dependenciesSchema.parse(read(files, path).dependencies),
  );
  if (dependencies.some((each) => each['import-values']?.length)) return UNKNOWN;
  const names = [
    ...dependencies.map(({ name, alias }) => alias || name),
    ...[...files.keys()].flatMap(
      (path) => /^charts\/([^/]+?)((-v?\d+\.\d[^/]*)?\.tgz|\/Chart\.yaml)$/.exec(path)?.[1] ?? [],
    ),
  ];
  return Object.fromEntries((names.length > 0 ? [...names, 'global'] : []).map((name) => [name, UNKNOWN]));
}

function read(files: ReadonlyMap<string, Buffer>, path: string): Values {
  try {
    return readValues(files.get(path) ?? '');
  } catch (error) {
    throw error instanceof ValuesError ? new SchemaError(error.in(path)) : error;
  }
}
