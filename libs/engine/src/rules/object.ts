import { groupOf } from '@belay/helm';
import { formatKey, objectMetaSchema, type Key, type ObjectRef } from '@belay/k8s';
import { isValues } from '@belay/values';
import * as z from 'zod';

export type Fields = Record<string, unknown>;

/** An object as a chart has it, in the namespace where it goes. */
export interface ChartObject {
  ref: ObjectRef;
  body: Fields & { metadata: Fields };
}

const managedFieldsSchema = z.looseObject({
  manager: z.string().default(''),
  operation: z.string().optional(),
  apiVersion: z.string().optional(),
  subresource: z.string().optional(),
  fieldsV1: z.custom<FieldSet>(isValues).default({}),
});

export const liveObjectSchema = z.looseObject({
  // An aggregated API need not set all of these.
  metadata: objectMetaSchema
    .partial({ creationTimestamp: true })
    .loose()
    .extend({
      // An object that a dry run creates is never stored, and so gets no version.
      resourceVersion: z.string().default(''),
      managedFields: z.array(managedFieldsSchema).default([]),
    }),
});

/** The fields that one manager holds, in the API server's notation: `f:name` for a field, `k:{...}` for a list's item. */
export interface FieldSet {
  [step: string]: FieldSet;
}
export type ManagedFields = z.infer<typeof managedFieldsSchema>;
export type LiveObject = z.infer<typeof liveObjectSchema>;

export const RELEASE_NAME = 'meta.helm.sh/release-name';
export const RELEASE_NAMESPACE = 'meta.helm.sh/release-namespace';
export const MANAGED_BY = 'app.kubernetes.io/managed-by';

/** As in `apps/Deployment`, or `/Pod` for the core group. */
export function typeOf(type: Pick<ObjectRef, 'apiVersion' | 'kind'>): string {
  return `${groupOf(type)}/${type.kind}`;
}

const BUILT_IN_GROUP =
  /^(?:\w*|(?:admissionregistration|apiextensions|apiregistration|certificates|coordination|discovery|flowcontrol\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage)\.k8s\.io)$/;

/** Whether Kubernetes itself defines the kind, so that no chart or hook can change its schema. */
export function isBuiltIn(type: Pick<ObjectRef, 'apiVersion' | 'kind'>): boolean {
  return BUILT_IN_GROUP.test(groupOf(type));
}

/** The value at a dotted path, or undefined if the object has another shape. */
export function at(value: unknown, path: string): unknown {
  return path.split('.').reduce((parent, key) => (isValues(parent) ? parent[key] : undefined), value);
}

export function mapAt(value: unknown, path: string): Fields {
  const found = at(value, path);
  return isValues(found) ? found : {};
}

export function listAt(value: unknown, path: string): unknown[] {
  const found = at(value, path);
  return Array.isArray(found) ? found : [];
}

/** The release that Helm's annotations on an object name. */
export function releaseOf({ metadata: { annotations = {} } }: LiveObject): Required<Key> | undefined {
  const { [RELEASE_NAME]: name, [RELEASE_NAMESPACE]: namespace } = annotations;
  return name && namespace ? { namespace, name } : undefined;
}

export function isOfAnotherRelease(live: LiveObject, release: Key): boolean {
  const owner = releaseOf(live);
  return owner !== undefined && formatKey(owner) !== formatKey(release);
}
