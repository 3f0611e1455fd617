import { Releases, type Release } from '@belay/api';
import type { ObjectMeta } from '@belay/k8s';
import { TemplateError } from './rules/variables';

/** A filled template as a Release's spec, with the defaults that a stored one has. Throws a TemplateError. */
export function parseSpec(metadata: ObjectMeta, spec: object): Release['spec'] {
  const { data, error } = Releases.schema.safeParse({ metadata, spec });
  if (data) return data.spec;
  const fields = [...new Set(error.issues.map(({ path }) => path.join('.')))].join(', ');
  throw new TemplateError(`With its variables filled in, the template gives no valid ${fields}.`);
}

/** The message of the TemplateError that `fill` throws, if it throws one. */
export function problemOf(fill: () => unknown): string | undefined {
  try {
    fill();
    return undefined;
  } catch (error) {
    if (error instanceof TemplateError) return error.message;
    throw error;
  }
}
