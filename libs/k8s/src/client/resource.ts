import { firstIssue, InvalidObject } from '../errors';
import { isJsonObject } from '../json';
import { formatKey, type Key, type Kind, type KubeObject } from '../object';

/** The server decodes a path before it splits it, so encoding cannot make `/` or `..` safe. */
function segment(value: string | undefined, what: string): string {
  if (!value || value === '.' || value === '..' || /[/%]/.test(value)) {
    throw new Error(`${JSON.stringify(value ?? '')} cannot be ${what}: it must not be empty, . or .., or hold / or %.`);
  }
  return encodeURIComponent(value);
}

export function groupPath(group: string): string {
  return `/apis/${segment(group, 'an API group')}`;
}

export function versionPath(apiVersion: string): string {
  const slash = apiVersion.indexOf('/');
  const version = segment(apiVersion.slice(slash + 1), 'an API version');
  return `${slash < 0 ? '/api' : groupPath(apiVersion.slice(0, slash))}/${version}`;
}

/** With no namespace, the objects of all namespaces. A cluster-scoped kind ignores it. */
export function collectionPath(kind: Kind, namespace: string | undefined): string {
  const scoped = kind.namespaced && namespace !== undefined;
  const scope = scoped ? `/namespaces/${segment(namespace, `the namespace of a ${kind.kind}`)}` : '';
  return `${versionPath(kind.apiVersion)}${scope}/${segment(kind.plural, 'a resource')}`;
}

export function objectPath(kind: Kind, { namespace = '', name }: Key): string {
  return `${collectionPath(kind, namespace)}/${segment(name, `the name of a ${kind.kind}`)}`;
}

/** The Accept header. A server that cannot send metadata alone refuses, and does not send the content. */
export function accept(kind: Kind, shape: '' | 'List' = ''): string {
  return kind.partial ? `application/json;as=PartialObjectMetadata${shape};g=meta.k8s.io;v=v1` : 'application/json';
}

/** The object with the `apiVersion` and `kind` that drafts and the items of a list lack. */
export function typed<T extends object>(kind: Kind, object: T): T & { apiVersion: string; kind: string } {
  return { ...object, apiVersion: kind.apiVersion, kind: kind.kind };
}

export function decode<T extends KubeObject>(kind: Kind<T>, raw: unknown): T | InvalidObject {
  const object = isJsonObject(raw) ? raw : {};
  const result = kind.schema.safeParse(typed(kind, object));
  if (result.success) return result.data;
  const key = formatKey({ name: '(unnamed)', ...(object.metadata as Partial<Key> | undefined) });
  return new InvalidObject(`${kind.kind} ${key} cannot be read: ${firstIssue(result.error)}`);
}

export function decodeOrThrow<T extends KubeObject>(kind: Kind<T>, raw: unknown): T {
  const object = decode(kind, raw);
  if (object instanceof InvalidObject) throw object;
  return object;
}
