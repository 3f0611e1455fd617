// Messages are made from status codes and error codes alone. A server's words could echo a credential, change
// between attempts, or show a tenant the inside of a service that only Belay can reach.
import { STATUS_CODES } from 'node:http';
import { AddressRefused } from '@belay/k8s';
import { ChartError, permanent, transient } from '../error';
import { limits } from '../limits';

const CAUSES: [code: RegExp, cause: string, advice?: string][] = [
  [/^(ENOTFOUND|EAI_AGAIN)$/, 'its host name does not resolve'],
  [/^ECONNREFUSED$/, 'the connection was refused'],
  [/^(ETIMEDOUT|E(HOST|NET)UNREACH|UND_ERR_CONNECT_TIMEOUT)$/, 'the host cannot be reached'],
  [/^UND_ERR_(HEADERS|BODY)_TIMEOUT$/, `the server was silent for ${limits.silenceTime / 1000}s`],
  [/^(ECONNRESET|EPIPE|UND_ERR_SOCKET|UND_ERR_RES_CONTENT_LENGTH_MISMATCH)$/, 'the server closed the connection'],
  [/^UND_ERR_(ABORTED|PRX)/, 'the proxy refused the connection'],
  [/^CERT_HAS_EXPIRED$/, 'its certificate has expired'],
  [/^ERR_TLS_CERT_ALTNAME_INVALID$/, 'its certificate is for another host name'],
  [
    /SELF_SIGNED|^UNABLE_TO_(GET_ISSUER|VERIFY)|^CERT_SIGNATURE_FAILURE$/,
    'its certificate is not trusted',
    'Put its CA in ca.crt of the Secret that spec.chart.secretRef names',
  ],
  [
    /^ERR_SSL_.*ALERT_.*(CERTIFICATE|UNKNOWN_CA|HANDSHAKE_FAILURE)/,
    'the server refused the TLS handshake',
    'If it wants a client certificate, check tls.crt and tls.key in the Secret that spec.chart.secretRef names',
  ],
  [
    /^ERR_SSL_(WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG)$/,
    'the server does not speak TLS',
    'Use http://, or spec.chart.plainHttp for a registry',
  ],
  [/^Z_/, 'its gzip encoding is corrupt'],
];

const FOR_ARTIFACTS = "Check that source-controller runs, and that a NetworkPolicy admits Belay's deployer to it";

/** Why a request got no answer, with advice for a chart's source. It quotes neither the server nor the URL. */
export function describeConnectionError(error: unknown): { cause: string; advice?: string } {
  // The error's own message names the host, which a redirect or an index may have chosen.
  if (error instanceof AddressRefused)
    return { cause: 'it leads to a link-local or cloud metadata address, which only a trusted namespace may reach' };
  const code = error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
  const [, cause, advice] = CAUSES.find(([pattern]) => pattern.test(code ?? '')) ?? [];
  return { cause: cause ?? `the request failed${code ? ` (${code})` : ''}`, advice };
}

export function connectionFailure(what: string, error: unknown, isArtifact = false): ChartError {
  const { cause, advice: usual } = describeConnectionError(error);
  if (error instanceof AddressRefused) return permanent(`Cannot fetch ${what}: ${cause}.`);
  const advice = isArtifact ? FOR_ARTIFACTS : usual;
  return transient(`Cannot fetch ${what}: ${cause}.${advice ? ` ${advice}.` : ''}`);
}

export function statusFailure(what: string, status: number, advice = '', retryAfter?: number): ChartError {
  const answer = `${status} ${STATUS_CODES[status] ?? ''}`.trim();
  return new ChartError(`Cannot fetch ${what}: the server answered ${answer}. ${advice}`.trim(), {
    // A 403 is transient, because hosts also use it for rate limits, and a permission can be granted at any moment.
    permanent: status >= 400 && status < 500 && ![401, 403, 408, 425, 429].includes(status),
    retryAfter,
  });
}
