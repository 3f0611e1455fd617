import { Releases, type CatalogEntry } from '@belay/api';
import type { Values } from '@belay/values';
import { fillSpec, TemplateError } from '../rules/variables';

/** The entry's template for the instance of this name. Throws a TemplateError. */
export function filledTemplate({ spec }: CatalogEntry, name: string): Values {
  const variables = {
    known: '${instance.name}',
    valueOf: (each: string) => (each === 'instance.name' ? name : undefined),
  };
  return fillSpec(spec.template?.spec ?? {}, variables, 'spec.template.spec');
}

/** Why no instance can have the entry's template, if that is so. */
export function entryTemplateProblem(entry: CatalogEntry): string | undefined {
  try {
    const spec = { ...filledTemplate(entry, 'x'), chart: {} };
    const { error } = Releases.schema.safeParse({ metadata: { ...entry.metadata, namespace: 'x' }, spec });
    return error && invalidFields(error.issues);
  } catch (error) {
    if (error instanceof TemplateError) return error.message;
    throw error;
  }
}

export function invalidFields(issues: readonly { path: PropertyKey[] }[]): string {
  const fields = [...new Set(issues.map(({ path }) => path.join('.')))].join(', ');
  return `With its variables filled in, the template gives no valid ${fields}.`;
}
