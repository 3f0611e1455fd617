import type { Kind } from '@belay/k8s';
import * as z from 'zod';
import { GROUP, VERSION } from './names';

/** All that is needed to write a kind's CRD and its page of the API reference. */
export interface Definition {
  kind: Kind;
  /** The object without `apiVersion`, `kind` and `metadata`. */
  body: z.ZodObject;
  columns: { name: string; type: string; jsonPath: string; priority?: number }[];
}

/** The part of OpenAPI that our schemas use. */
export interface OpenApiSchema {
  type?: string;
  description?: string;
  default?: unknown;
  enum?: unknown[];
  required?: string[];
  properties?: Record<string, OpenApiSchema>;
  items?: OpenApiSchema;
  [keyword: string]: unknown;
}

export function crdName(kind: Kind): string {
  return `${kind.plural}.${GROUP}`;
}

export function openApiSchema({ body }: Pick<Definition, 'body'>): OpenApiSchema {
  return z.toJSONSchema(body, {
    target: 'openapi-3.0',
    io: 'input',
    override: ({ jsonSchema }) => {
      // A structural schema has no propertyNames, and takes additionalProperties only for maps.
      delete jsonSchema.propertyNames;
      if (Object.keys(jsonSchema.additionalProperties ?? {}).length === 0) delete jsonSchema.additionalProperties;
      // The API server would show JavaScript's limits to users as if they were ours.
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
      if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
    },
  }) as OpenApiSchema;
}

export function toCrd(definition: Definition): { metadata: { name: string }; [field: string]: unknown } {
  const { kind, columns } = definition;
  const schema = openApiSchema(definition);
  const envelope = { apiVersion: { type: 'string' }, kind: { type: 'string' }, metadata: { type: 'object' } };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: crdName(kind) },
    spec: {
      group: GROUP,
      scope: kind.namespaced ? 'Namespaced' : 'Cluster',
      names: {
        kind: kind.kind,
        listKind: `${kind.kind}List`,
        plural: kind.plural,
        singular: kind.kind.toLowerCase(),
        categories: ['belay'],
      },
      versions: [
        {
          name: VERSION,
          served: true,
          storage: true,
          ...(schema.properties?.['status'] && { subresources: { status: {} } }),
          additionalPrinterColumns: columns,
          schema: { openAPIV3Schema: { ...schema, properties: { ...envelope, ...schema.properties } } },
        },
      ],
    },
  };
}
