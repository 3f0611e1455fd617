import type { IncomingHttpHeaders } from 'node:http';
import { parse } from 'yaml';
import * as z from 'zod';
import { readProtobufMetadata } from './protobuf';

export type Verb = 'get' | 'list' | 'watch' | 'create' | 'update' | 'patch' | 'delete' | 'deletecollection';

/** A request in the terms that RBAC uses. */
export interface ProxiedRequest {
  verb: Verb;
  /** Empty for the core group. */
  group: string;
  /** Plural. Empty for discovery, `/version` and the like. */
  resource: string;
  /** Empty for the object itself. */
  subresource: string;
  namespace: string | undefined;
  /** For a create, the name in the body. */
  name: string | undefined;
  /** Whether the request stores or deletes something. Reads, reviews and dry runs do not. */
  write: boolean;
  userAgent: string;
  fromHelm: boolean;
  impersonated: string | undefined;
  /** With its query. */
  path: string;
  /** Parsed JSON or YAML. Of protobuf, which helm sends, only `metadata.name` and `metadata.labels`. */
  body: unknown;
  /** The status that the API server, or a rule in its place, answered with, once it has. */
  status: number | undefined;
}

const READS: readonly Verb[] = ['get', 'list', 'watch'];
const REVIEW_GROUPS = ['authorization.k8s.io', 'authentication.k8s.io'];
const NAMESPACE_SUBRESOURCES = ['status', 'finalize'];
const named = z.object({ metadata: z.object({ name: z.string() }) });

export function parseRequest(
  { method = 'GET', url: path = '/', headers }: { method?: string; url?: string; headers: IncomingHttpHeaders },
  content: Buffer,
): ProxiedRequest {
  const { pathname, searchParams } = new URL(path, 'https://proxy');
  const target = parsePath(pathname);
  const verb = verbOf(method, target, searchParams);
  const body = parseBody(content);
  return {
    verb,
    ...target,
    name: verb === 'create' ? (target.name ?? named.safeParse(body).data?.metadata.name) : target.name,
    write: !READS.includes(verb) && !REVIEW_GROUPS.includes(target.group) && !searchParams.has('dryRun'),
    userAgent: headers['user-agent'] ?? '',
    fromHelm: /^helm/i.test(headers['user-agent'] ?? ''),
    impersonated: headers['impersonate-user']?.toString(),
    path,
    body,
    status: undefined,
  };
}

type Target = Pick<ProxiedRequest, 'group' | 'resource' | 'subresource' | 'namespace' | 'name'>;

function parsePath(pathname: string): Target {
  const [root, ...parts] = pathname.split('/').filter(Boolean).map(decodeURIComponent);
  const group = root === 'apis' ? (parts.shift() ?? '') : '';
  const rest = root === 'api' || root === 'apis' ? parts.slice(1) : [];
  const inNamespace = rest[0] === 'namespaces' && rest[2] !== undefined && !NAMESPACE_SUBRESOURCES.includes(rest[2]);
  const [resource = '', name, subresource = ''] = inNamespace ? rest.slice(2) : rest;
  return { group, resource, subresource, namespace: inNamespace ? rest[1] : undefined, name };
}

function verbOf(method: string, { resource, name }: Target, query: URLSearchParams): Verb {
  if (method === 'POST') return 'create';
  if (method === 'PUT') return 'update';
  if (method === 'PATCH') return 'patch';
  if (method === 'DELETE') return name ? 'delete' : 'deletecollection';
  if (['true', '1'].includes(query.get('watch') ?? '')) return 'watch';
  return name || !resource ? 'get' : 'list';
}

function parseBody(content: Buffer): unknown {
  if (content.length === 0) return undefined;
  const metadata = readProtobufMetadata(content);
  if (metadata) return { metadata };
  // JSON is tried first, because it parses many times faster than YAML.
  for (const read of [JSON.parse, parse] as ((text: string) => unknown)[]) {
    try {
      return read(content.toString());
    } catch {
      // Refusing a malformed body is the API server's job.
    }
  }
  return undefined;
}
