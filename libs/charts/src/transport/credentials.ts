import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createSecureContext, type SecureContext, type SecureContextOptions } from 'node:tls';
import { parseJson } from '@belay/k8s';
import * as z from 'zod';
import { permanent, type ChartError } from '../error';

/** The Secret that a chart's `secretRef` names. */
export interface SourceSecret {
  /** The Secret's namespace and name. What is fetched with it is cached for this scope alone. */
  scope: string;
  data: Record<string, Buffer>;
}

/** What a Secret holds for one place. */
export interface Login {
  /** An Authorization header. */
  basic?: string;
  /** An OAuth2 refresh token, which a registry's token service exchanges for a token. */
  identityToken?: string;
  /** A token that the registry itself takes. */
  registryToken?: string;
}

/** An entry of a Docker config. Its path is empty, or starts with a slash and ends in none. */
export interface DockerLogin extends Login {
  path: string;
}

export interface SourceCredentials {
  /** Names the Secret in messages. Absent for an anonymous caller. */
  scope?: string;
  /** An Authorization header, for the repository's own origin. */
  login?: string;
  /** By host. */
  dockerLogins: ReadonlyMap<string, DockerLogin[]>;
  /** Trusts the Secret's CA. */
  tls?: SecureContext;
  /** Trusts the Secret's CA and presents its client certificate. It is used only for the repository's own origin. */
  clientTls?: SecureContext;
}

export const CREDENTIAL_KEYS = ['username', 'password', 'ca.crt', 'tls.crt', 'tls.key', '.dockerconfigjson'];

const text = z.string().nullish();
const dockerConfigSchema = z.object({
  auths: z.record(
    z.string(),
    z.object({ username: text, password: text, auth: text, identitytoken: text, registrytoken: text }),
  ),
});

export function readCredentials(secret: SourceSecret | undefined): SourceCredentials {
  if (!secret) return { dockerLogins: new Map(), tls: defaultTrust() };
  if (!CREDENTIAL_KEYS.some((key) => valueOf(secret, key)))
    throw invalid(secret, `has none of the keys ${CREDENTIAL_KEYS.join(', ')}`);

  const ca = readAuthorities(secret);
  return {
    scope: secret.scope,
    login: readLogin(secret),
    dockerLogins: readDockerLogins(secret),
    tls: ca === undefined ? defaultTrust() : trusting(ca),
    clientTls: readClientCertificate(secret, ca),
  };
}

/** The host that serves a registry's API. Docker Hub goes by several names, and answers at only one. */
export function registryHost(host: string): string {
  return ['docker.io', 'index.docker.io'].includes(host) ? 'registry-1.docker.io' : host;
}

/**
 * The entry with the longest path that `path` is below, as the kubelet chooses. Helm ignores paths, so a host's only
 * entry serves all of that host.
 */
export function dockerLoginFor(logins: readonly DockerLogin[] = [], path: string): Login | undefined {
  const matching = logins.filter((login) => `${path}/`.startsWith(`${login.path}/`));
  return logins.length === 1 ? logins[0] : matching.sort((a, b) => b.path.length - a.path.length)[0];
}

function readLogin(secret: SourceSecret): string | undefined {
  // A token is often sent as the user name, with an empty password.
  const [username, password] = [valueOf(secret, 'username'), secret.data['password']?.toString()];
  if (!username && !password) return undefined;
  if (!username || password === undefined) throw invalid(secret, 'needs both username and password, or neither');
  // `kubectl create secret --from-file` keeps the newline that ends a file.
  return basic([username, password].map((value) => value.replace(/\r?\n$/, '')).join(':'));
}

function readDockerLogins(secret: SourceSecret): Map<string, DockerLogin[]> {
  const logins = new Map<string, DockerLogin[]>();
  const json = valueOf(secret, '.dockerconfigjson');
  if (!json) return logins;

  const config = dockerConfigSchema.safeParse(parseJson(json.trim())).data;
  if (!config) throw invalid(secret, 'has a .dockerconfigjson that is not JSON with "auths"');
  for (const [server, { username, password, auth, identitytoken, registrytoken }] of Object.entries(config.auths)) {
    const url = URL.parse(`https://${server.replace(/^\w+:\/\//, '')}`);
    const pair = auth ? Buffer.from(auth, 'base64').toString() : username && password && `${username}:${password}`;
    if (!url || !(pair || identitytoken || registrytoken)) continue;
    const host = registryHost(url.host);
    const ofHost = logins.get(host) ?? [];
    logins.set(host, ofHost);
    ofHost.push({
      // Docker writes the API's version where a path would be.
      path: url.pathname.replace(/^\/v[12](?=\/|$)/, '').replace(/\/$/, ''),
      ...(pair && { basic: basic(pair) }),
      ...(identitytoken && { identityToken: identitytoken }),
      ...(registrytoken && { registryToken: registrytoken }),
    });
  }
  if (logins.size === 0) {
    throw invalid(secret, 'has a .dockerconfigjson with no password in it. Credential helpers cannot be used');
  }
  return logins;
}

function readAuthorities(secret: SourceSecret): string | undefined {
  const ca = valueOf(secret, 'ca.crt');
  if (!ca) return undefined;
  try {
    // Node's TLS would ignore an invalid CA, and then blame the server's certificate.
    new X509Certificate(ca);
  } catch {
    throw invalid(secret, 'has a ca.crt that is not a PEM certificate');
  }
  return ca;
}

/**
 * Adds `ca` to what the process trusts, because a private repository may keep its archives on a public host. As in Go,
 * an intermediate CA or the server's own certificate is enough, without its root.
 */
function trusting(ca: string | undefined, identity: SecureContextOptions = {}): SecureContext {
  const secure = createSecureContext({ ...identity, allowPartialTrustChain: true });
  // The option `ca` would replace the public roots, and a copy of them for each Secret takes a megabyte.
  const context = secure.context as { addCACert(pem: string): void };
  for (const pem of [extraAuthorities(), ca]) if (pem) context.addCACert(pem);
  return secure;
}

let extended: SecureContext | undefined;

/** Without a `ca.crt`. Node's own default would not take an intermediate CA from NODE_EXTRA_CA_CERTS as enough. */
function defaultTrust(): SecureContext | undefined {
  return process.env['NODE_EXTRA_CA_CERTS'] ? (extended ??= trusting(undefined)) : undefined;
}

/** Node 20 leaves these out of every context but its default one. */
function extraAuthorities(): string | undefined {
  const file = process.env['NODE_EXTRA_CA_CERTS'];
  try {
    return file && readFileSync(file, 'utf8');
  } catch {
    // Node has warned of the file at its start, and goes on without it.
    return undefined;
  }
}

function readClientCertificate(secret: SourceSecret, ca: string | undefined): SecureContext | undefined {
  const [cert, key] = [valueOf(secret, 'tls.crt'), valueOf(secret, 'tls.key')];
  if (!cert && !key) return undefined;
  if (!cert || !key) throw invalid(secret, 'needs both tls.crt and tls.key, or neither');
  try {
    return trusting(ca, { cert, key });
  } catch {
    throw invalid(secret, 'has a tls.crt and tls.key that are not a PEM certificate and its unencrypted key');
  }
}

function valueOf(secret: SourceSecret, key: string): string | undefined {
  return secret.data[key]?.toString() || undefined;
}

export function basic(pair: string): string {
  return `Basic ${Buffer.from(pair).toString('base64')}`;
}

function invalid(secret: SourceSecret, problem: string): ChartError {
  return permanent(`Secret ${secret.scope} ${problem}.`);
}
