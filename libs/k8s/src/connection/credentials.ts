import { readFile } from 'node:fs/promises';
import { messageOf, Unreachable } from '../errors';
import type { KubeContext } from './kubeconfig';
import { fromAuthProvider, fromExecPlugin, type Credential } from './plugins';

const REREAD_FILES_AFTER = 60_000;

/** Keeps a context's credential current. Concurrent requests share one refresh. */
export class Credentials {
  readonly #kubeContext: KubeContext;
  #current?: Credential;
  #refreshing?: Promise<Credential>;

  constructor(kubeContext: KubeContext) {
    this.#kubeContext = kubeContext;
  }

  async get(): Promise<Credential> {
    if (this.#current && Date.now() < this.#current.expires) return this.#current;
    return (this.#refreshing ??= this.#refresh().finally(() => (this.#refreshing = undefined)));
  }

  /** Refreshes a credential that the server refused. Returns whether the result is a different one. */
  async renew(refused: Credential): Promise<boolean> {
    if (this.#current === refused) this.#current = undefined;
    const next = await this.get();
    return next.authorization !== refused.authorization || next.cert !== refused.cert;
  }

  async #refresh(): Promise<Credential> {
    try {
      return (this.#current = await obtain(this.#kubeContext, Date.now()));
    } catch (error) {
      throw new Unreachable(`Cannot get credentials for ${this.#kubeContext.cluster.server}: ${messageOf(error)}`);
    }
  }
}

async function obtain(kubeContext: KubeContext, now: number): Promise<Credential> {
  // Like kubectl, send no credential in the clear.
  if (kubeContext.cluster.server.startsWith('http:')) return { expires: Infinity };
  const { cluster, user } = await withCertificatesInline(kubeContext);
  const decode = (data?: string): string | undefined => data && Buffer.from(data, 'base64').toString();
  const fromFiles = {
    ca: decode(cluster['certificate-authority-data']),
    cert: decode(user['client-certificate-data']),
    key: decode(user['client-key-data']),
    expires: now + REREAD_FILES_AFTER,
  };
  const token = user.tokenFile ? (await readFile(user.tokenFile, 'utf8')).trim() : user.token;
  if (token) return { ...fromFiles, authorization: `Bearer ${token}` };
  if (user.username) {
    const pair = Buffer.from(`${user.username}:${user.password ?? ''}`);
    return { ...fromFiles, authorization: `Basic ${pair.toString('base64')}` };
  }
  if (user.exec) return { ...fromFiles, ...(await fromExecPlugin(user.exec, cluster)) };
  if (user['auth-provider']) return { ...fromFiles, ...(await fromAuthProvider(user['auth-provider'])) };
  return fromFiles;
}

/** The context with today's content of its certificate files in place of their paths. */
export async function withCertificatesInline(kubeContext: KubeContext): Promise<KubeContext> {
  const { 'certificate-authority': ca, ...cluster } = kubeContext.cluster;
  const { 'client-certificate': cert, 'client-key': key, ...user } = kubeContext.user;
  if (ca) cluster['certificate-authority-data'] ??= await readFile(ca, 'base64');
  if (cert) user['client-certificate-data'] ??= await readFile(cert, 'base64');
  if (key) user['client-key-data'] ??= await readFile(key, 'base64');
  return { ...kubeContext, cluster, user };
}
