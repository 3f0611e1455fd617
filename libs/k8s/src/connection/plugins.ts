// client-node's authenticators are imported one by one: its KubeConfig would bring in every generated API class.
import { ExecAuth } from '@kubernetes/client-node/dist/exec_auth.js';
import { spawn, type SpawnOptions } from 'node:child_process';
import * as z from 'zod';
import { messageOf } from '../errors';
import type { Credential } from './credentials';
import type { Cluster, User } from './kubeconfig';

// Long enough for a person to sign in through a browser.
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
export async function fromExecPlugin(exec: NonNullable<User['exec']>, cluster: Cluster): Promise<Credential> {
  const info = {
    apiVersion: exec.apiVersion,
    kind: 'ExecCredential',
    spec: { interactive: false, cluster: exec.provideClusterInfo ? cluster : undefined },
  };
  const env = [...(exec.env ?? []), { name: 'KUBERNETES_EXEC_INFO', value: JSON.stringify(info) }];
  const authenticator = new ExecAuth();
  // Left to itself it would wait for ever on a plugin that hangs or reads its input.
  authenticator['execFn'] = (command: string, args: string[] | undefined, options: SpawnOptions) =>
    spawn(command, args ?? [], {
      ...options,
      stdio: ['ignore', 'pipe', 'pipe'],
      signal: AbortSignal.timeout(PLUGIN_TIMEOUT),
    });
  const run = authenticator['getCredential'] as (user: object) => Promise<unknown>;

  const output = await run.call(authenticator, { name: 'user', exec: { ...exec, env } }).catch((error: unknown) => {
    // A syntax error quotes the output, which may be a bare token.
    if (error instanceof SyntaxError) return undefined;
    throw new Error(`${exec.command} failed: ${messageOf(error).trim().slice(0, 500)}`);
  });
  const status = execCredentialSchema.safeParse(output).data?.status;
  if (!status?.token && !status?.clientCertificateData) throw new Error(`${exec.command} printed no ExecCredential.`);
  return {
    ...(status.token && { authorization: `Bearer ${status.token}` }),
    ...(status.clientCertificateData && { cert: status.clientCertificateData, key: status.clientKeyData }),
    expires: status.expirationTimestamp ? Date.parse(status.expirationTimestamp) - RENEW_EARLY : Infinity,
  };
}

/** `oidc` is the one provider that kubectl still has. Refreshed tokens are kept in `provider.config`. */
export async function fromAuthProvider(
  provider: NonNullable<User['auth-provider']>,
): Promise<Pick<Credential, 'authorization'>> {
  if (provider.name !== 'oidc') throw new Error(`the auth-provider ${provider.name} is retired: use its exec plugin.`);
  const { OpenIDConnectAuth } = await import('@kubernetes/client-node/dist/oidc_auth.js');
  const headers: { Authorization?: string } = {};
  await new OpenIDConnectAuth().applyAuthentication({ name: 'user', authProvider: provider }, { headers });
  return { authorization: headers.Authorization };
}
