import type { ConnectionOptions } from 'nats';

/** Its message never quotes the URL, which may hold a password. */
export class InvalidNatsUrl extends Error {
  constructor(readonly problem: string) {
    super(`The NATS URL ${problem}.`);
  }
}

/** `servers` holds only hosts and ports, and is safe to log. */
export type NatsAddress = { servers: string[] } & Pick<ConnectionOptions, 'user' | 'pass' | 'token' | 'tls'>;

const FORM =
  'must be nats://[user:password@ or token@]host[:port] or the same with tls://, with commas between servers';
const ENCODING = 'percent-encode special characters in credentials';

export function parseNatsUrl(text: string): NatsAddress {
  const urls = text.split(',').map((part) => parseServer(part.trim()));
  const [login, ...others] = urls.filter((url) => url.username || url.password);
  if (others.some((url) => url.username !== login?.username || url.password !== login.password)) {
    throw new InvalidNatsUrl('must not give its servers different credentials');
  }
  // Without this check, the first half of a password with a comma in it would be dialled, and logged, as a host.
  if (login && login !== urls[0])
    throw new InvalidNatsUrl(`must have its credentials on the first server (${ENCODING})`);
  return {
    servers: urls.map((url) => `${url.hostname}:${url.port || 4222}`),
    ...(urls.some((url) => url.protocol === 'tls:') && { tls: {} }),
    ...(login && credentialsOf(login)),
  };
}

/** What is wrong with a URL, if anything is. */
export function natsUrlError(text: string): InvalidNatsUrl | undefined {
  try {
    return void parseNatsUrl(text);
  } catch (error) {
    if (error instanceof InvalidNatsUrl) return error;
    throw error;
  }
}

function parseServer(text: string): URL {
  const url = URL.parse(text.includes('://') ? text : `nats://${text}`);
  if (
    !url ||
    !['nats:', 'tls:'].includes(url.protocol) ||
    !/^([\w.-]+|\[[\da-f:]+\])$/i.test(url.hostname) ||
    !['', '/'].includes(url.pathname + url.search + url.hash)
  ) {
    throw new InvalidNatsUrl(`${FORM} (${ENCODING})`);
  }
  return url;
}

function credentialsOf(url: URL): Pick<NatsAddress, 'user' | 'pass' | 'token'> {
  try {
    const user = decodeURIComponent(url.username);
    return url.password ? { user, pass: decodeURIComponent(url.password) } : { token: user };
  } catch {
    throw new InvalidNatsUrl(`has a stray % (${ENCODING})`);
  }
}
