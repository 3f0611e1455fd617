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
export async function specSchemaOf(archive: Buffer, overrides: Values = {}): Promise<OpenApiSchema> {
  return specSchemaFrom(await readChartFiles(archive, (path) => WANTED.test(path)), overrides);
}

export function specSchemaFrom(files: ReadonlyMap<string, Buffer>, overrides: Values): OpenApiSchema {
  const document = new Document(files.get('values.schema.json')?.toString().trim() || '{}');
  return toStructural(document, Supplied.by([read(files, 'values.yaml'), ofSubcharts(files)], overrides));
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
