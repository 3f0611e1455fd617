import { isIP } from 'node:net';

/** An IP address as a number. An IPv4 address that is mapped into IPv6 is that IPv4 address, as in Go. */
export interface Address {
  bits: 32 | 128;
  value: bigint;
}

export interface Network extends Address {
  prefix: number;
}

const IPV4_MAPPED = 0xffffn;

/** The host of a URL, as a socket takes it. */
export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, '');
}

/** Returns undefined for a name. A zone, as in `%eth0`, is left out. */
export function parseAddress(text: string): Address | undefined {
  const family = isIP(text);
  if (family === 0) return undefined;
  if (family === 4) return { bits: 32, value: join(text.split('.').map(Number), 8n) };
  // A URL writes an IPv6 address in hexadecimal groups alone.
  const [head = [], tail = []] = hostOf(new URL(`http://[${text.replace(/%.*/, '')}]`))
    .split('::')
    .map((half) => (half ? half.split(':').map((group) => parseInt(group, 16)) : []));
  const value = join([...head, ...new Array<number>(8 - head.length - tail.length).fill(0), ...tail], 16n);
  return value >> 32n === IPV4_MAPPED ? { bits: 32, value: BigInt.asUintN(32, value) } : { bits: 128, value };
}

/** Reads CIDR notation. */
export function parseNetwork(text: string): Network | undefined {
  const [, host = '', length] = /^([^/%]+)\/(\d+)$/.exec(text) ?? [];
  const address = parseAddress(host);
  if (!address) return undefined;
  const prefix = Number(length) - (address.bits === 32 && host.includes(':') ? 96 : 0);
  return prefix >= 0 && prefix <= address.bits ? { ...address, prefix } : undefined;
}

export function contains(network: Network, address: Address): boolean {
  const hostBits = BigInt(network.bits - network.prefix);
  return network.bits === address.bits && network.value >> hostBits === address.value >> hostBits;
}

/** A test for membership of any of some networks in CIDR notation. */
export function within(...cidrs: string[]): (address: Address) => boolean {
  const networks = cidrs.flatMap((cidr) => parseNetwork(cidr) ?? []);
  return (address) => networks.some((network) => contains(network, address));
}

function join(parts: number[], width: bigint): bigint {
  return parts.reduce((value, part) => (value << width) | BigInt(part), 0n);
}
