import { readFile } from 'node:fs/promises';
import { createSecureContext } from 'node:tls';
import { messageOf } from '@belay/k8s';
import { credsAuthenticator, type Authenticator, type ConnectionOptions, type TlsOptions } from 'nats';
import { natsUrlError, parseNatsUrl } from './nats-url';

const VARIABLES = {
  user: 'BELAY_NATS_USER',
  password: 'BELAY_NATS_PASSWORD',
  token: 'BELAY_NATS_TOKEN',
  credsFile: 'BELAY_NATS_CREDS_FILE',
  caFile: 'BELAY_NATS_CA_FILE',
  certFile: 'BELAY_NATS_CERT_FILE',
  keyFile: 'BELAY_NATS_KEY_FILE',
} as const;

type Field = keyof typeof VARIABLES;

/** What logging in to NATS, and trusting it, takes beside the URL. Never log it. */
export type NatsCredentials = Partial<Record<Field, string>>;

/** An empty variable counts as unset. */
export function readNatsCredentials(environment: Record<string, string | undefined>): NatsCredentials | undefined {
  const given = Object.entries(VARIABLES).flatMap(([field, name]) => {
    const text = environment[name]?.trim();
    return text ? [[field, text] as const] : [];
  });
  return given.length > 0 ? Object.fromEntries(given) : undefined;
}

/** One line for each way in which the variables contradict each other or the URL. None quotes a value. */
export function checkNatsCredentials(credentials: NatsCredentials = {}, url?: string): string[] {
  const has = (field: Field): boolean => credentials[field] !== undefined;
  const pair = (one: Field, other: Field): string[] =>
    has(one) === has(other) ? [] : [`${VARIABLES[one]} and ${VARIABLES[other]} must be set together`];
  const { user, token } = url && !natsUrlError(url) ? parseNatsUrl(url) : {};
  const logins = [
    ...((user ?? token) !== undefined ? ['the credentials in the NATS URL'] : []),
    ...(['user', 'token', 'credsFile'] as const).filter(has).map((field) => VARIABLES[field]),
  ];
  return [
    ...pair('user', 'password'),
    ...pair('certFile', 'keyFile'),
    ...(logins.length > 1 ? [`Give NATS one way to log in, not ${logins.join(' and ')}`] : []),
  ];
}

type Login = Pick<ConnectionOptions, 'user' | 'pass' | 'token' | 'authenticator' | 'tls'>;

/** Reads the files. That is done for each connection, so a renewed one needs no restart. */
export async function loadCredentials(credentials: NatsCredentials = {}): Promise<Login> {
  const { user, password, token } = credentials;
  const [creds, ca, cert, key] = await Promise.all(
    (['credsFile', 'caFile', 'certFile', 'keyFile'] as const).map((field) => read(credentials, field)),
  );
  return {
    ...(user !== undefined && { user, pass: password }),
    ...(token !== undefined && { token }),
    ...(creds !== undefined && { authenticator: authenticatorOf(creds) }),
    // Whoever names an authority or a certificate expects TLS, whatever the URL's scheme.
    ...((ca ?? cert) !== undefined && { tls: checkedTls({ ca, cert, key }) }),
  };
}

async function read(credentials: NatsCredentials, field: Field): Promise<string | undefined> {
  const path = credentials[field];
  if (path === undefined) return undefined;
  return readFile(path, 'utf8').catch((error: NodeJS.ErrnoException) => {
    // Not its message: that has the path, which may be the file's content, set there by mistake.
    throw new Error(`cannot read the file that ${VARIABLES[field]} names (${error.code})`);
  });
}

function authenticatorOf(creds: string): Authenticator {
  // The client's parser needs a last line break, which a Secret made by hand may lack.
  const authenticator = credsAuthenticator(Buffer.from(`${creds}\n`));
  try {
    authenticator('a nonce');
  } catch {
    throw new Error(`${VARIABLES.credsFile} must name a .creds file, with a user's JWT and seed`);
  }
  return authenticator;
}

/** Checks the files here, because the NATS client would report these mistakes as errors of the server. */
function checkedTls({ ca, cert, key }: Pick<TlsOptions, 'ca' | 'cert' | 'key'>): TlsOptions {
  for (const [field, pem] of [['caFile', ca] as const, ['certFile', cert] as const, ['keyFile', key] as const]) {
    if (pem?.includes('-----BEGIN ') === false) throw new Error(`${VARIABLES[field]} must name a PEM file`);
  }
  try {
    createSecureContext({ cert, key });
  } catch (error) {
    const problem = `${VARIABLES.certFile} and ${VARIABLES.keyFile} must name a certificate and its key`;
    throw new Error(`${problem}: ${messageOf(error)}`, { cause: error });
  }
  return { ca, cert, key };
}
