import { X509Certificate } from 'node:crypto';
import { createSecureContext } from 'node:tls';
import { InvalidKubeconfig } from '../errors';
import { formatKubeconfig, parseKubeconfig, selectContext, type KubeContext } from './kubeconfig';

const MAX_LENGTH = 256 * 1024;

const INLINE_FIELDS: ReadonlySet<string> = new Set([
  'server',
  'certificate-authority-data',
  'insecure-skip-tls-verify',
  'tls-server-name',
  'proxy-url',
  'token',
  'username',
  'password',
  'client-certificate-data',
  'client-key-data',
  'as',
  'as-uid',
  'as-groups',
  'as-user-extra',
]);

/**
 * Reads a kubeconfig that a tenant wrote. It must not make this process, or a program that is given the result,
 * run a command, read a file or use an identity of its own.
 */
export function untrustedContext(source: string): KubeContext {
  if (source.length > MAX_LENGTH) refuse('is larger than 256 KiB: keep only the context that is needed');
  const kubeContext = selectContext([parseKubeconfig(source)]);
  const { cluster, user } = kubeContext;

  for (const [field, value] of Object.entries({ ...cluster, ...user })) {
    if (value !== undefined && !INLINE_FIELDS.has(field)) {
      refuse(`uses ${field}, but may run no program and read no file: put a token or certificate in it`);
    }
  }
  // Go takes a bare http://localhost:8080 for "no kubeconfig", and then uses the pod's own ServiceAccount.
  if (!cluster.server.startsWith('https:')) refuse('must name an https:// server');
  if (!user.token && !user.username && !user['client-certificate-data']) {
    refuse('has no credentials: give its user a token or a client certificate');
  }
  // Go reads JSON as YAML 1.1, which differs from it only outside printable ASCII.
  if (/[^ -~]|\\[^"\\]/.test(formatKubeconfig(kubeContext).replaceAll('\\\\', ''))) {
    refuse('has a field with characters other than printable ASCII');
  }
  checkCertificates(kubeContext);
  return kubeContext;
}

function checkCertificates({ cluster, user }: KubeContext): void {
  const [ca, cert, key] = [
    cluster['certificate-authority-data'],
    user['client-certificate-data'],
    user['client-key-data'],
  ].map((data) => (data ? Buffer.from(data, 'base64').toString() : undefined));
  if (!cert !== !key) refuse('needs both client-certificate-data and client-key-data, or neither');
  try {
    if (ca) new X509Certificate(ca);
    if (cert) createSecureContext({ cert, key });
  } catch {
    refuse('has a certificate or key that is not valid PEM, or a key that does not match its certificate');
  }
}

function refuse(problem: string): never {
  throw new InvalidKubeconfig(`The kubeconfig ${problem}.`);
}
