import { ProxyRefused } from '../network/tunnel';

const UNTRUSTED = "its certificate is not signed by the kubeconfig's certificate authority";

const BY_CODE: Readonly<Record<string, string>> = {
  ENOTFOUND: 'the name does not resolve',
  EAI_AGAIN: 'DNS does not answer',
  ECONNREFUSED: 'the connection was refused',
  ECONNRESET: 'it hung up',
  EPIPE: 'it hung up',
  ETIMEDOUT: 'the connection timed out',
  EPROTO: 'the TLS handshake failed',
  CERT_HAS_EXPIRED: 'its certificate has expired',
  DEPTH_ZERO_SELF_SIGNED_CERT: UNTRUSTED,
  SELF_SIGNED_CERT_IN_CHAIN: UNTRUSTED,
  UNABLE_TO_GET_ISSUER_CERT_LOCALLY: UNTRUSTED,
  UNABLE_TO_VERIFY_LEAF_SIGNATURE: UNTRUSTED,
};

/**
 * Describes why a server that a tenant named could not be reached, from the error's code alone. Node's messages quote
 * the names in a certificate and the addresses that a name resolved to, and that server may be any private service.
 */
export function describeUnquoted(error: unknown, serverName: string): string {
  if (error instanceof ProxyRefused) return error.message;
  const { code } = error as NodeJS.ErrnoException;
  if (typeof code !== 'string') return 'the connection failed';
  if (code === 'ERR_TLS_CERT_ALTNAME_INVALID') return `its certificate is not valid for ${serverName} (${code})`;
  return `${BY_CODE[code] ?? 'the connection failed'} (${code})`;
}
