import { readFile } from 'node:fs/promises';
import { messageOf, NoCredentials } from '../errors';
import { fromExecPlugin, type PluginOptions } from './exec-plugin';
import type { KubeContext } from './kubeconfig';
import { fromAuthProvider } from './oidc';

const REREAD_FILES_AFTER = 60_000;

/** What a request presents to the server, and what it checks the server against. */
export interface Credential {
  authorization?: string;
  ca?: string;
  cert?: string;
  key?: string;
  /** Wall time in milliseconds. */
  expires: number;
}

/** Keeps a context's credential current. Concurrent requests share one refresh. */
export class Credentials {
  readonly #kubeContext: KubeContext;
  readonly #options: PluginOptions;
  #prompts = 0;
  #current?: Credential;
  #refreshing?: Promise<Credential>;

  constructor(kubeContext: KubeContext, options: PluginOptions) {
    this.#kubeContext = kubeContext;
    this.#options = options;
  }

  /** Returns a function that tells whether a person may have been signing in at any time since this call. */
  watchPrompts(): () => boolean {
    if (!this.#options.attended || !this.#kubeContext.user.exec) return () => false;
    const ended = this.#prompts;
    return () => this.#refreshing !== undefined || this.#prompts !== ended;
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
      return (this.#current = await obtain(this.#kubeContext, this.#options, Date.now()));
    } catch (error) {
      throw new NoCredentials(`Cannot get credentials for ${this.#kubeContext.cluster.server}: ${messageOf(error)}`);
    } finally {
      this.#prompts++;
    }
  }
}

async function obtain(kubeContext: KubeContext, options: PluginOptions, now: number): Promise<Credential> {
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
  // Like kubectl, run no plugin for a user who has a certificate.
  if (user.exec && !(fromFiles.cert && fromFiles.key)) {
    const { execCluster } = kubeContext;
    const told = execCluster && { ...execCluster, 'certificate-authority-data': cluster['certificate-authority-data'] };
    return { ...fromFiles, ...(await fromExecPlugin(user.exec, told, options)) };
  }
  if (user['auth-provider'])
    return { ...fromFiles, ...(await fromAuthProvider(user['auth-provider'], options.signal)) };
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
