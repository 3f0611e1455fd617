import {
  CATALOG_CRD,
  instanceDefinition,
  instancesOf,
  MAX_RELEASE_NAME,
  openApiSchema,
  pluralOf,
  type CatalogEntry,
  type OpenApiSchema,
} from '@belay/api';
import { hasCondition, type CustomResourceDefinition, type Draft } from '@belay/k8s';

export function crdNameOf({ spec }: CatalogEntry): string {
  return `${pluralOf(spec)}.${spec.group}`;
}

/**
 * The CRD names its entry by name and not by UID, so that the link holds for an entry that was made again or restored.
 */
export function entryNameOf({ metadata }: CustomResourceDefinition): string | undefined {
  return metadata.labels?.[CATALOG_CRD.entry];
}

export function releasePrefixOf({ metadata }: CustomResourceDefinition): string {
  return metadata.annotations?.[CATALOG_CRD.releasePrefix] ?? '';
}

export function isEstablished(crd: CustomResourceDefinition): boolean {
  return hasCondition(crd, 'Established');
}

/** Why the CRD is not this entry's to write, if it is not. */
export function conflictWith(entry: CatalogEntry, crd: CustomResourceDefinition): string | undefined {
  const { name } = crd.metadata;
  const maker = entryNameOf(crd);
  if (maker === undefined) return `CRD ${name} exists, and the catalog did not make it. Choose another group or kind.`;
  if (maker !== entry.metadata.name) {
    return (
      `CRD ${name} was made for CatalogEntry ${maker}. To move all its instances to this entry's chart, ` +
      `run: kubectl label crd ${name} ${CATALOG_CRD.entry}=${entry.metadata.name} --overwrite`
    );
  }
  const { apiVersion, kind } = instancesOf(crd);
  const made = { kind, version: apiVersion.split('/')[1], releasePrefix: releasePrefixOf(crd) };
  const other = (['kind', 'version', 'releasePrefix'] as const).find((field) => made[field] !== entry.spec[field]);
  return (
    other &&
    `CRD ${name} was made with the ${other} "${made[other]}", which cannot change. Create the entry again with that.`
  );
}

/** The CRD has no owner reference, because deleting the entry must delete no instance. */
export function crdFor(entry: CatalogEntry, spec: OpenApiSchema, digest?: string): Draft<CustomResourceDefinition> {
  const { group, version, kind, releasePrefix } = entry.spec;
  const longest = MAX_RELEASE_NAME - releasePrefix.length;
  // These rules apply only at creation, so that they can never block a write to an instance that exists.
  const atCreation = [
    {
      rule: `size(self.metadata.name) <= ${longest}`,
      message: `the name may have at most ${longest} characters, since Helm allows ${MAX_RELEASE_NAME} for a release`,
    },
    // CEL cannot see a map whose values have no one type, and a rule that names it would have the CRD refused.
    ...(spec.required && !spec.additionalProperties
      ? [{ rule: 'has(self.spec)', message: `spec is required, with ${spec.required.join(', ')}`.replace(/\s/g, ' ') }]
      : []),
  ];
  const openAPIV3Schema = {
    type: 'object',
    description: `${kind} is offered by Belay's catalog. Its spec is the values of a Helm chart.`,
    properties: {
      apiVersion: { type: 'string' },
      kind: { type: 'string' },
      metadata: { type: 'object' },
      spec,
      ...openApiSchema(instanceDefinition).properties,
    },
    'x-kubernetes-validations': atCreation.map(({ rule, message }) => ({
      rule: `oldSelf.hasValue() || ${rule}`,
      optionalOldSelf: true,
      message,
    })),
  };
  return {
    metadata: {
      name: crdNameOf(entry),
      labels: { [CATALOG_CRD.entry]: entry.metadata.name },
      annotations: { [CATALOG_CRD.releasePrefix]: releasePrefix, ...(digest && { [CATALOG_CRD.digest]: digest }) },
    },
    spec: {
      group,
      scope: 'Namespaced',
      names: {
        kind,
        listKind: `${kind}List`,
        plural: pluralOf(entry.spec),
        singular: kind.toLowerCase(),
        categories: ['catalog'],
      },
      versions: [
        {
          name: version,
          served: true,
          storage: true,
          subresources: { status: {} },
          additionalPrinterColumns: instanceDefinition.columns,
          schema: { openAPIV3Schema },
        },
      ],
    },
  };
}

export function withoutSchema(crd: CustomResourceDefinition): CustomResourceDefinition {
  const versions = crd.spec.versions.map(({ name, served, storage }) => ({ name, served, storage }));
  return { ...crd, spec: { ...crd.spec, versions } };
}
