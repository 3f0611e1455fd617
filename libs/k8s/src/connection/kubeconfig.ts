import { parse } from 'yaml';
import * as z from 'zod';
import { firstIssue, InvalidKubeconfig, UnknownContext } from '../errors';

const EXEC_EXTENSION = 'client.authentication.k8s.io/exec';

/** Go reads null and the empty string as "not set". */
function unset<T extends z.ZodType>(schema: T): z.ZodOptional<z.ZodType<z.output<T> | undefined>> {
  return z.preprocess((value) => (value === '' || value === null ? undefined : value), schema.optional()).optional();
}

const text = unset(z.string());
const data = unset(z.string().transform(withoutSpace).pipe(z.base64()));

function withoutSpace(value: string): string {
  return value.replace(/\s/g, '');
}

function url(protocol: RegExp, error: string): z.ZodType<URL, string> {
  return z.url({ protocol, error }).transform((value) => new URL(value));
}

const clusterSchema = z.object({
  server: url(/^https?$/, 'must be an https:// or http:// URL')
    .refine((server) => !server.username && !server.password && !/[?#]/.test(server.href), {
      error: 'must have no user, query or fragment',
    })
    .transform((server) => server.href.replace(/\/+$/, '')),
  'certificate-authority': text,
  'certificate-authority-data': data,
  'insecure-skip-tls-verify': unset(z.boolean()),
  'tls-server-name': text,
  'proxy-url': unset(
    url(/^(https?|socks5)$/, 'must be an http://, https:// or socks5:// URL').transform((proxy) => proxy.href),
  ),
});

const userSchema = z.object({
  token: unset(z.string().trim()),
  tokenFile: text,
  username: text,
  password: text,
  'client-certificate': text,
  'client-certificate-data': data,
  'client-key': text,
  'client-key-data': data,
  as: text,
  'as-uid': text,
  'as-groups': unset(z.array(z.string())),
  'as-user-extra': unset(z.record(z.string(), z.array(z.string()))),
  'auth-provider': unset(z.object({ name: z.string(), config: unset(z.record(z.string(), z.string())) })),
  exec: unset(
    z.object({
      apiVersion: z.string(),
      command: z.string(),
      args: unset(z.array(z.string())),
      env: unset(z.array(z.object({ name: z.string(), value: z.string() }))),
      provideClusterInfo: unset(z.boolean()),
      interactiveMode: unset(z.enum(['Never', 'IfAvailable', 'Always'])),
      installHint: text,
    }),
  ),
});

/** A plugin is given the URLs as they were written, since it may look its own settings up by them. */
const execClusterSchema = z
  .object({
    server: z.string(),
    'tls-server-name': text,
    'insecure-skip-tls-verify': unset(z.boolean()),
    'proxy-url': text,
    'disable-compression': unset(z.boolean()),
    extensions: unset(z.array(z.object({ name: z.string(), extension: z.unknown().optional() }))),
  })
  .transform(({ extensions, ...cluster }) => ({
    ...cluster,
    config: extensions?.find(({ name }) => name === EXEC_EXTENSION)?.extension,
  }));

const contextSchema = z.object({ cluster: z.string(), user: text, namespace: text });

// Entries are checked only once chosen, so that a broken one elsewhere in the file does no harm.
const entries = unset(z.array(z.looseObject({ name: z.string() })));
const fileSchema = z.object({ 'current-context': text, contexts: entries, clusters: entries, users: entries });

export type ClusterConfig = z.infer<typeof clusterSchema>;
export type UserConfig = z.infer<typeof userSchema>;
export type Kubeconfig = z.infer<typeof fileSchema>;

/** One context of a kubeconfig, in the kubeconfig's own field names. */
export interface KubeContext {
  cluster: ClusterConfig;
  user: UserConfig;
  namespace?: string;
  /** What an exec plugin with `provideClusterInfo` is told, but for the certificate authority. */
  execCluster?: z.infer<typeof execClusterSchema>;
}

export function parseKubeconfig(source: string): Kubeconfig {
  let document: unknown;
  try {
    // The parser's warnings and errors quote the lines around them, and its check for repeated keys is quadratic.
    document = parse(source, { logLevel: 'error', merge: true, uniqueKeys: false });
  } catch {
    throw new InvalidKubeconfig('The kubeconfig is not valid YAML or JSON.');
  }
  return check(fileSchema, document ?? {}, 'content');
}

/** Picks a context. As with kubectl, the first file that has a name, or a current context, wins. */
export function selectContext(files: Kubeconfig[], contextName?: string): KubeContext {
  const find = (section: 'context' | 'cluster' | 'user', name: string, missing: string): unknown => {
    const entry = files.flatMap((file) => file[`${section}s`] ?? []).find((candidate) => candidate.name === name);
    if (!entry)
      throw new (section === 'context' ? UnknownContext : InvalidKubeconfig)(`The kubeconfig has no ${missing}.`);
    return entry[section] ?? {};
  };
  const name = contextName ?? files.find((file) => file['current-context'])?.['current-context'];
  if (name === undefined) throw new InvalidKubeconfig('The kubeconfig has no current-context: set one.');
  const missing = contextName ? `context ${JSON.stringify(contextName)}` : 'context that its current-context names';
  const context = check(contextSchema, find('context', name, missing), 'context');
  const written = find('cluster', context.cluster, 'cluster that its context names');
  const cluster = check(clusterSchema, written, 'cluster');
  const user = check(userSchema, context.user ? find('user', context.user, 'user that its context names') : {}, 'user');
  if (
    cluster['insecure-skip-tls-verify'] &&
    (cluster['certificate-authority'] ?? cluster['certificate-authority-data'])
  ) {
    throw new InvalidKubeconfig(
      'The kubeconfig has both a certificate authority and insecure-skip-tls-verify: remove one.',
    );
  }
  if (user.token && user.username) {
    throw new InvalidKubeconfig('The kubeconfig has both a token and a username: remove one.');
  }
  const execCluster = user.exec?.provideClusterInfo ? check(execClusterSchema, written, 'cluster') : undefined;
  return { cluster, user, namespace: context.namespace, execCluster };
}

/** The user, acting as somebody else in place of whatever the kubeconfig says. */
export function impersonating(user: UserConfig, name: string | undefined): UserConfig {
  if (name === undefined) return user;
  // The server takes an empty name for no impersonation, which would be the stronger identity.
  if (name.trim() === '') throw new Error('Cannot impersonate a user with an empty name.');
  return { ...user, as: name, 'as-uid': undefined, 'as-groups': undefined, 'as-user-extra': undefined };
}

export function formatKubeconfig({ cluster, user, namespace }: KubeContext): string {
  const name = 'current';
  return JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    contexts: [{ name, context: { cluster: name, user: name, namespace } }],
    clusters: [{ name, cluster }],
    users: [{ name, user }],
  });
}

function check<T>(schema: z.ZodType<T>, value: unknown, part: string): T {
  const result = schema.safeParse(value);
  if (!result.success) throw new InvalidKubeconfig(`The kubeconfig's ${part} is wrong: ${firstIssue(result.error)}.`);
  return result.data;
}
