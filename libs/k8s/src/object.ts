import * as z from 'zod';

const stringMap = z.record(z.string(), z.string());

const ownerReferenceSchema = z.looseObject({
  apiVersion: z.string(),
  kind: z.string(),
  name: z.string(),
  uid: z.string(),
});

export type OwnerReference = z.infer<typeof ownerReferenceSchema>;

/** The metadata of a stored object. Fields that are not named here are dropped, and a patch leaves them alone. */
export const objectMetaSchema = z.object({
  name: z.string(),
  namespace: z.string().optional(),
  uid: z.string(),
  resourceVersion: z.string(),
  generation: z.number().optional(),
  creationTimestamp: z.string(),
  deletionTimestamp: z.string().optional(),
  labels: stringMap.optional(),
  annotations: stringMap.optional(),
  finalizers: z.array(z.string()).optional(),
  ownerReferences: z.array(ownerReferenceSchema).optional(),
});

export type ObjectMeta = z.infer<typeof objectMetaSchema>;

export interface KubeObject {
  metadata: ObjectMeta;
}

/** An object of a kind that has no schema here. */
export type AnyObject = KubeObject & Record<string, unknown>;

/** What a writer states of an object's metadata. The server adds the rest. */
export type DraftMeta = Pick<
  ObjectMeta,
  'name' | 'namespace' | 'labels' | 'annotations' | 'finalizers' | 'ownerReferences'
>;

/** An object as its writer states it. `apiVersion` and `kind` are filled in from the Kind. */
export type Draft<T> = Omit<T, 'apiVersion' | 'kind' | 'metadata' | 'status'> & { metadata: DraftMeta };

/** Where a kind is served, and the schema that parses its objects as they enter. */
export interface Kind<T extends KubeObject = KubeObject> {
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
  schema: z.ZodType<T>;
  /** Set by `metadataOnly`. */
  partial?: true;
}

/** Names one object of a known kind. Any object's `metadata` is one. */
export interface Key {
  namespace?: string;
  name: string;
}

/** Names one object of any kind. */
export interface ObjectRef extends Key {
  apiVersion: string;
  kind: string;
}

/** `namespace/name`, or `name` for a cluster-scoped object. */
export function formatKey({ namespace, name }: Key): string {
  return namespace ? `${namespace}/${name}` : name;
}

export function parseKey(text: string): Key {
  const slash = text.indexOf('/');
  return slash < 0 ? { name: text } : { namespace: text.slice(0, slash), name: text.slice(slash + 1) };
}

export function isTerminating(object: KubeObject): boolean {
  return object.metadata.deletionTimestamp !== undefined;
}

/** Whether the object's condition of this type is `True`. */
export function hasCondition(
  { status }: { status?: { conditions?: readonly { type: string; status: string }[] | null } },
  type: string,
): boolean {
  return status?.conditions?.some((condition) => condition.type === type && condition.status === 'True') ?? false;
}

export function hasFinalizer(object: KubeObject, finalizer: string): boolean {
  return object.metadata.finalizers?.includes(finalizer) ?? false;
}

export function addFinalizer<T extends KubeObject>(object: T, finalizer: string): T {
  if (hasFinalizer(object, finalizer)) return object;
  return withMetadata(object, { finalizers: [...(object.metadata.finalizers ?? []), finalizer] });
}

export function removeFinalizer<T extends KubeObject>(object: T, finalizer: string): T {
  if (!hasFinalizer(object, finalizer)) return object;
  return withMetadata(object, { finalizers: object.metadata.finalizers?.filter((name) => name !== finalizer) });
}

export function withMetadata<T extends KubeObject>(object: T, change: Partial<ObjectMeta>): T {
  return { ...object, metadata: { ...object.metadata, ...change } };
}

/** Sets annotations, and removes those given as undefined. */
export function withAnnotations<T extends KubeObject>(object: T, change: Record<string, string | undefined>): T {
  const entries = Object.entries({ ...object.metadata.annotations, ...change });
  const kept = entries.filter((entry): entry is [string, string] => entry[1] !== undefined);
  return withMetadata(object, { annotations: Object.fromEntries(kept) });
}
