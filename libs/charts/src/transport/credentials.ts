import { X509Certificate } from 'node:crypto';
import { createSecureContext, rootCertificates, type SecureContext } from 'node:tls';
import { parseJson } from '@belay/k8s';
import * as z from 'zod';
import { permanent, type ChartError } from '../error';

/** The Secret that a chart's `secretRef` names. */
export interface SourceSecret {
  /** The Secret's namespace and name. What is fetched with it is cached for this scope alone. */
  scope: string;
  data: Record<string, Buffer>;
}

export interface SourceCredentials {
  /** Names the Secret in messages. Absent for an anonymous caller. */
  scope?: string;
  /** An Authorization header, for the repository's own origin. */
  login?: string;
  /** Authorization headers by host, from a Docker config. */
  dockerLogins: ReadonlyMap<string, string>;
  /** Trusts the Secret's CA. */
  tls?: SecureContext;
  /** Trusts the Secret's CA and presents its client certificate. It is used only for the repository's own origin. */
  clientTls?: SecureContext;
}

const KEYS = ['username', 'password', 'ca.crt', 'tls.crt', 'tls.key', '.dockerconfigjson'];

const dockerConfigSchema = z.object({
  auths: z.record(
    z.string(),
    z.object({ username: z.string().optional(), password: z.string().optional(), auth: z.string().optional() }),
  ),
});

export function readCredentials(secret: SourceSecret | undefined): SourceCredentials {
  if (!secret) return { dockerLogins: new Map() };
  if (!KEYS.some((key) => valueOf(secret, key))) throw invalid(secret, `has none of the keys ${KEYS.join(', ')}`);

  const ca = readAuthorities(secret);
  return {
    scope: secret.scope,
    login: readLogin(secret),
    dockerLogins: readDockerLogins(secret),
    tls: ca && createSecureContext({ ca }),
    clientTls: readClientCertificate(secret, ca),
  };
}

/** The host that serves a registry's API. Docker Hub goes by several names, and answers at only one. */
export function registryHost(host: string): string {
  return ['docker.io', 'index.docker.io'].includes(host) ? 'registry-1.docker.io' : host;
}

function readLogin(secret: SourceSecret): string | undefined {
  // A token is often sent as the user name, with an empty password.
  const [username, password] = [valueOf(secret, 'username'), secret.data['password']?.toString()];
  if (!username && !password) return undefined;
  if (!username || password === undefined) throw invalid(secret, 'needs both username and password, or neither');
  // `kubectl create secret --from-file` keeps the newline that ends a file.
  return basic([username, password].map((value) => value.replace(/\r?\n$/, '')).join(':'));
}

function readDockerLogins(secret: SourceSecret): Map<string, string> {
  const logins = new Map<string, string>();
  const text = valueOf(secret, '.dockerconfigjson');
  if (!text) return logins;

  const config = dockerConfigSchema.safeParse(parseJson(text.trim())).data;
  if (!config) throw invalid(secret, 'has a .dockerconfigjson that is not JSON with "auths"');
  for (const [server, { username, password, auth }] of Object.entries(config.auths)) {
    const host = URL.parse(`https://${server.replace(/^\w+:\/\//, '')}`)?.host;
    const pair = auth ? Buffer.from(auth, 'base64').toString() : username && password && `${username}:${password}`;
    if (host && pair) logins.set(registryHost(host), basic(pair));
  }
  if (logins.size === 0) {
    throw invalid(secret, 'has a .dockerconfigjson with no password in it. Credential helpers cannot be used');
  }
  return logins;
}

function readAuthorities(secret: SourceSecret): string[] | undefined {
  const ca = valueOf(secret, 'ca.crt');
  if (!ca) return undefined;
  try {
    // Node's TLS would ignore an invalid CA, and then blame the server's certificate.
    new X509Certificate(ca);
  } catch {
    throw invalid(secret, 'has a ca.crt that is not a PEM certificate');
  }
  // The public roots stay trusted, because a private repository may keep its archives on a public host.
  return [...rootCertificates, ca];
}

function readClientCertificate(secret: SourceSecret, ca: string[] | undefined): SecureContext | undefined {
  const [cert, key] = [valueOf(secret, 'tls.crt'), valueOf(secret, 'tls.key')];
  if (!cert && !key) return undefined;
  if (!cert || !key) throw invalid(secret, 'needs both tls.crt and tls.key, or neither');
  try {
    return createSecureContext({ ca, cert, key });
  } catch {
    throw invalid(secret, 'has a tls.crt and tls.key that are not a PEM certificate and its unencrypted key');
  }
}

function valueOf(secret: SourceSecret, key: string): string | undefined {
  return secret.data[key]?.toString() || undefined;
}

function basic(pair: string): string {
  return `Basic ${Buffer.from(pair).toString('base64')}`;
}

function invalid(secret: SourceSecret, problem: string): ChartError {
  return permanent(`Secret ${secret.scope} ${problem}.`);
}
