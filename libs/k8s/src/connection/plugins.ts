import { execFile } from 'node:child_process';
import * as z from 'zod';
import { parseJson } from '../json';
import type { ClusterConfig, UserConfig } from './kubeconfig';

// This is long enough for a person to sign in through a browser.
const PLUGIN_TIMEOUT = 120_000;
const RENEW_EARLY = 10_000;

const execCredentialSchema = z.object({
  status: z.object({
    token: z.string().optional(),
    clientCertificateData: z.string().optional(),
    clientKeyData: z.string().optional(),
    expirationTimestamp: z.iso.datetime({ offset: true }).nullish(),
  }),
});

/** A credential with no expiry is good until the server refuses it. */
export async function fromExecPlugin(
  exec: NonNullable<UserConfig['exec']>,
  cluster: ClusterConfig,
): Promise<Credential> {
  const info = {
    apiVersion: exec.apiVersion,
    kind: 'ExecCredential',
    spec: { interactive: false, cluster: exec.provideClusterInfo ? cluster : undefined },
  };
  const variables = Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value]));
  const env = { ...process.env, ...variables, KUBERNETES_EXEC_INFO: JSON.stringify(info) };
  const output = await new Promise<string>((resolve, reject) => {
    const options = { env, maxBuffer: Infinity, signal: AbortSignal.timeout(PLUGIN_TIMEOUT) };
    const plugin = execFile(exec.command, exec.args ?? [], options, (error, stdout, stderr) => {
      if (!error) return resolve(stdout);
      // For a plugin that ran and failed, Node's message quotes the arguments, which may hold a secret.
      const cause = typeof error.code === 'string' ? error.message : stderr;
      reject(new Error(`${exec.command} failed: ${cause.trim().slice(0, 500)}`));
    });
    // A plugin that reads its input would otherwise wait until the timeout.
    plugin.stdin?.end();
  });
  const status = execCredentialSchema.safeParse(parseJson(output)).data?.status;
  if (!status?.token && !status?.clientCertificateData) throw new Error(`${exec.command} printed no ExecCredential.`);
  return {
    ...(status.token && { authorization: `Bearer ${status.token}` }),
    ...(status.clientCertificateData && { cert: status.clientCertificateData, key: status.clientKeyData }),
    expires: status.expirationTimestamp ? Date.parse(status.expirationTimestamp) - RENEW_EARLY : Infinity,
  };
}

/** `oidc` is the one provider that kubectl still has. Refreshed tokens are kept in `provider.config`. */
export async function fromAuthProvider(
  provider: NonNullable<UserConfig['auth-provider']>,
): Promise<Pick<Credential, 'authorization'>> {
  if (provider.name !== 'oidc') throw new Error(`the auth-provider ${provider.name} is retired: use its exec plugin.`);
  // Only this file of client-node is imported, because its index brings in every generated API class.
  const { OpenIDConnectAuth } = await import('@kubernetes/client-node/dist/oidc_auth.js');
  const headers: { Authorization?: string } = {};
  await new OpenIDConnectAuth().applyAuthentication({ name: 'user', authProvider: provider }, { headers });
  return { authorization: headers.Authorization };
}

/** What a request presents to the server, and what it checks the server against. */
export interface Credential {
  authorization?: string;
  ca?: string;
  cert?: string;
  key?: string;
  /** Wall time in milliseconds. */
  expires: number;
}
