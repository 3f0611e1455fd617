import {
  API_VERSION,
  CAUSES,
  DEFINITIONS,
  ENTRY_REASONS,
  HEALTH_REASONS,
  INSTANCE_REASONS,
  NOTIFICATION_REASONS,
  openApiSchema,
  REASONS,
  SET_REASONS,
  type Definition,
  type OpenApiSchema,
} from '@belay/api';
import { code, table } from './markdown';

/** A template has the fields of a Release, a label selector is Kubernetes' own, and only Belay reads `tracking`. */
const DESCRIBED_ELSEWHERE =
  /^(spec\.template\.spec|spec(\.clusters|\.overrides\[]|\.rollout\.stages\[])?\.selector|status\.tracking)$/;

export function apiReference(): string {
  return [
    '# API reference',
    `Every kind is in \`${API_VERSION}\`. \`npm run generate\` writes this page and \`deploy/crds\` from the schemas in \`libs/api\`.`,
    ...DEFINITIONS.map(section),
    '## Reasons of `Ready`',
    reasons(REASONS),
    'Of a ReleaseSet:',
    reasons(SET_REASONS),
    'Of a CatalogEntry:',
    reasons(ENTRY_REASONS),
    "An instance of a catalog's kind has the reasons of its Release, and these:",
    reasons(INSTANCE_REASONS),
    'Of a Notification:',
    reasons(NOTIFICATION_REASONS),
    '## Reasons of `Healthy`',
    reasons(HEALTH_REASONS),
    '## Types of cause',
    "A Release's `status.cause` says what is wrong in a form that a program can act on. Expect new types.",
    reasons(CAUSES, 'Type'),
  ].join('\n\n');
}

function reasons(meanings: Record<string, string>, heading = 'Reason'): string {
  return table(
    [heading, 'Meaning'],
    Object.entries(meanings).map(([reason, meaning]) => [code(reason), meaning]),
  );
}

function section(definition: Definition): string {
  const schema = openApiSchema(definition);
  return [
    `## ${definition.kind.kind}`,
    `${schema.description} ${definition.kind.namespaced ? 'Namespaced.' : 'Cluster-scoped.'}`,
    table(['Field', 'Type', 'Default', 'Meaning'], rows(schema, '')),
  ].join('\n\n');
}

function rows(parent: OpenApiSchema, prefix: string): string[][] {
  return Object.entries(parent.properties ?? {}).flatMap(([name, field]) => {
    const path = prefix + name;
    const fallback = parent.required?.includes(name) ? 'required' : defaultOf(field);
    return [
      [code(path), typeOf(field), fallback, field.description ?? ''],
      ...(DESCRIBED_ELSEWHERE.test(path)
        ? []
        : field.items
          ? rows(field.items, `${path}[].`)
          : rows(field, `${path}.`)),
    ];
  });
}

function typeOf(field: OpenApiSchema): string {
  if (field.enum) return field.enum.map((value) => code(String(value))).join(', ');
  return field.items ? `list of ${typeOf(field.items)}` : (field.type ?? 'any');
}

function defaultOf(field: OpenApiSchema): string {
  return ['string', 'number', 'boolean'].includes(typeof field.default) ? code(String(field.default) || '""') : '';
}
