import { domainToASCII } from 'node:url';
import { contains, hostOf, parseAddress, parseNetwork, within, type Address } from './address';

type Environment = Readonly<Record<string, string | undefined>>;

interface Target {
  host: string;
  port: string;
  /** Set if the host is an address and not a name. */
  address: Address | undefined;
}

const isLoopback = within('127.0.0.0/8', '::1/128');

/**
 * The proxy for an http or https URL, or undefined for a direct connection. It reads HTTPS_PROXY, HTTP_PROXY and
 * NO_PROXY as Go does, so that one set of variables means the same to Belay, helm and kubectl.
 */
export function proxyFor(url: URL, env: Environment): URL | undefined {
  const secure = url.protocol === 'https:';
  const proxy = parseProxy(variable(env, secure ? 'HTTPS_PROXY' : 'HTTP_PROXY'));
  if (!proxy) return undefined;
  const host = hostOf(url);
  const target = { host, port: url.port || (secure ? '443' : '80'), address: parseAddress(host) };
  if (host === 'localhost' || (target.address && isLoopback(target.address))) return undefined;
  const exceptions = noProxyIn(env).toLowerCase().split(',');
  return exceptions.some((entry) => matches(entry.trim(), target)) ? undefined : proxy;
}

/** NO_PROXY, with the Pod's own API server. A proxy that was set for charts can seldom reach a Service's address. */
export function noProxyIn(env: Environment): string {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
  const own = host && port && `${host.includes(':') ? `[${host}]` : host}:${port}`;
  return [variable(env, 'NO_PROXY'), own].filter(Boolean).join(',');
}

function variable(env: Environment, name: string): string {
  return [env[name], env[name.toLowerCase()]].find(Boolean) ?? '';
}

/** A value without a scheme is an http proxy. Go ignores a value that is no URL either way. */
function parseProxy(value: string): URL | undefined {
  const text = /^[a-z][a-z\d+.-]*:\/\//i.test(value) ? value : `http://${value}`;
  return URL.canParse(text) ? new URL(text) : undefined;
}

/** Names are never resolved: a network matches only a URL that has an address, and a domain only one that has a name. */
function matches(entry: string, { host, port, address }: Target): boolean {
  if (entry === '*') return true;
  const network = parseNetwork(entry);
  if (network) return address !== undefined && contains(network, address);

  const withPort = /^\[([^[\]]*)\]:([^:]*)$/.exec(entry) ?? /^([^:[\]]*):([^:]*)$/.exec(entry);
  const [, entryHost = entry, entryPort] = withPort ?? [];
  if (!entryHost || (entryPort && entryPort !== port)) return false;
  const entryAddress = parseAddress(entryHost);
  if (address || entryAddress) return address?.bits === entryAddress?.bits && address?.value === entryAddress?.value;

  const domain = entryHost.replace(/^\*\./, '.');
  const ascii = /[^ -~]/.test(domain) ? domainToASCII(domain) : domain;
  return ascii.startsWith('.') ? host.endsWith(ascii) : host === ascii || host.endsWith(`.${ascii}`);
}
