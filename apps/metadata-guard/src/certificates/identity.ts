import { createPrivateKey, X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import type { Secret } from '@belay/k8s';

/** What the guard shows in a handshake, and what the API server needs in order to believe it. */
export interface Identity {
  /** PEM, the guard's own certificate first. */
  cert: string;
  key: string;
  leaf: X509Certificate;
  /** From `ca.crt`. Some issuers give none. */
  authorities: X509Certificate[];
  expires: number;
}

export type ParsedSecret = { identity: Identity } | { problem: string };

/** A problem completes "the Secret ...", and quotes nothing of it. */
export function readIdentity(secret: Pick<Secret, 'data'> | undefined): ParsedSecret {
  if (!secret) return { problem: 'does not exist' };
  const text = (name: string): string => Buffer.from(secret.data?.[name] ?? '', 'base64').toString();
  const [cert, key] = [text('tls.crt'), text('tls.key')];
  const [leaf] = certificatesIn(cert);
  if (!leaf) return { problem: 'has no certificate in tls.crt' };
  if (!isKeyOf(leaf, key)) return { problem: 'does not have the key of its certificate in tls.key' };
  return {
    identity: { cert, key, leaf, authorities: certificatesIn(text('ca.crt')), expires: Date.parse(leaf.validTo) },
  };
}

/** What is not a certificate is skipped, as Go skips it. */
export function certificatesIn(pem: string): X509Certificate[] {
  return (pem.match(/-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----/g) ?? []).flatMap((block) => {
    try {
      return [new X509Certificate(block)];
    } catch {
      return [];
    }
  });
}

export function toPem(certificates: X509Certificate[]): string {
  return [...new Set(certificates.map((certificate) => certificate.toString()))].join('');
}

export function covers({ leaf }: Identity, host: string): boolean {
  return (isIP(host) ? leaf.checkIP(host) : leaf.checkHost(host, { subject: 'never' })) !== undefined;
}

export function hostsOf({ leaf }: Identity): string[] {
  return [...(leaf.subjectAltName ?? '').matchAll(/(?:^|, )(?:DNS|IP Address):([\w.:-]+)(?=,|$)/g)].flatMap(
    ([, host]) => host?.toLowerCase() ?? [],
  );
}

export function canVerify(authorities: X509Certificate[], { cert }: Identity): boolean {
  return certificatesIn(cert).some((link) =>
    authorities.some((authority) => authority.raw.equals(link.raw) || link.verify(authority.publicKey)),
  );
}

function isKeyOf(certificate: X509Certificate, key: string): boolean {
  try {
    return certificate.checkPrivateKey(createPrivateKey(key));
  } catch {
    return false;
  }
}
