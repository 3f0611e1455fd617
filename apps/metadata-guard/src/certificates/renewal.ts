import { covers, hostsOf, type Identity, type ParsedSecret } from './identity';
import { issue } from './issue';

export interface CertificateRequest {
  host: string;
  now: number;
  lifetime: number;
}

export function renewalTime({ expires }: Identity, lifetime: number): number {
  return expires - lifetime / 3;
}

/** Why the guard cannot serve with what a Secret holds, if it cannot. It completes "the Secret ...". */
export function whyUnusable(
  parsed: ParsedSecret,
  { host, now }: Omit<CertificateRequest, 'lifetime'>,
): string | undefined {
  if ('problem' in parsed) return parsed.problem;
  if (!covers(parsed.identity, host)) return `has a certificate that is not for ${host}`;
  return parsed.identity.expires <= now ? 'has a certificate that has expired' : undefined;
}

export function whyRenew(parsed: ParsedSecret, request: CertificateRequest): string | undefined {
  const isDue = 'identity' in parsed && renewalTime(parsed.identity, request.lifetime) <= request.now;
  return whyUnusable(parsed, request) ?? (isDue ? 'has a certificate that expires soon' : undefined);
}

/** The data of the guard's own Secret, with a new certificate. */
export async function renew(
  parsed: ParsedSecret,
  { host, now, lifetime }: CertificateRequest,
): Promise<Record<string, string>> {
  const previous = 'identity' in parsed ? parsed.identity : undefined;
  // Replicas at different addresses would otherwise replace each other's certificate for ever.
  const hosts = new Set([host, ...(previous ? hostsOf(previous) : [])]);
  const { cert, key } = await issue([...hosts], now, lifetime);
  // Replicas go on showing the previous one until the API server knows the new one.
  const overlap = previous && previous.expires > now ? previous.leaf.toString() : '';
  const encode = (text: string): string => Buffer.from(text).toString('base64');
  return { 'tls.crt': encode(cert), 'tls.key': encode(key), 'ca.crt': encode(cert + overlap) };
}
