import { readFileSync } from 'node:fs';
import { DEFINITIONS, openApiSchema } from '@belay/api';
import { expect, test } from 'vitest';
import { generatedFiles } from './files';

test.each([...generatedFiles()])('%s is what `npm run generate` writes', (path, text) => {
  expect(readFileSync(path, 'utf8')).toBe(text);
});

test('every field has a description for `kubectl explain`', () => {
  const undescribed = (schema, path) =>
    Object.entries<any>((schema.items ?? schema).properties ?? {}).flatMap(([name, field]) => [
      ...(field.description ? [] : [`${path}.${name}`]),
      ...undescribed(field, `${path}.${name}`),
    ]);
  expect(DEFINITIONS.flatMap((definition) => undescribed(openApiSchema(definition), definition.kind.kind))).toEqual([]);
});
