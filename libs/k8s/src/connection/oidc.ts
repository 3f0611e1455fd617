import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import * as z from 'zod';
import { systemClock } from '../clock';
import { withDeadline } from '../deadline';
import { parseJson } from '../json';
import { proxyFor } from '../network/proxy';
import { forwardingHeaders, requestTarget, trusting } from '../network/tunnel';
import { createAgent } from './agent';
import type { UserConfig } from './kubeconfig';

const TIMEOUT = 30_000;
const RENEW_EARLY = 10_000;

const claimsSchema = z.object({ exp: z.number() });
const discoverySchema = z.object({ token_endpoint: z.url({ protocol: /^https?$/ }) });
const tokensSchema = z.object({ id_token: z.string(), refresh_token: z.string().optional() });

type Config = Record<string, string | undefined>;

/** `oidc` is the one provider that kubectl still has. Refreshed tokens are kept in `provider.config`. */
export async function fromAuthProvider(
  { name, config = {} }: NonNullable<UserConfig['auth-provider']>,
  signal: AbortSignal,
): Promise<{ authorization: string }> {
  if (name !== 'oidc') throw new Error(`the auth-provider ${name} is retired: use its exec plugin.`);
  if (expiryOf(config['id-token']) - RENEW_EARLY < Date.now()) {
    const error = (): Error => new Error(`the OIDC issuer did not answer within ${TIMEOUT / 1000}s.`);
    const deadline = { clock: systemClock, after: TIMEOUT, error, signal };
    const tokens = await withDeadline(deadline, (waiting) => refresh(config, waiting));
    config['id-token'] = tokens.id_token;
    if (tokens.refresh_token) config['refresh-token'] = tokens.refresh_token;
  }
  return { authorization: `Bearer ${config['id-token']}` };
}

function expiryOf(token = ''): number {
  const claims = parseJson(Buffer.from(token.split('.')[1] ?? '', 'base64url').toString());
  return (claimsSchema.safeParse(claims).data?.exp ?? 0) * 1000;
}

async function refresh(config: Config, signal: AbortSignal): Promise<z.infer<typeof tokensSchema>> {
  const { 'idp-issuer-url': issuer, 'client-id': id, 'client-secret': secret, 'refresh-token': token } = config;
  if (!issuer || !id || !token) throw new Error('its id-token has expired, and cannot be refreshed: sign in again.');
  const { 'idp-certificate-authority': caFile, 'idp-certificate-authority-data': caData } = config;
  const ca = caData ? Buffer.from(caData, 'base64') : caFile && (await readFile(caFile));
  const ask = (url: string, form?: Config): Promise<unknown> =>
    askIssuer(new URL(url), form, { ...trusting(ca), signal });

  const discovery = discoverySchema.safeParse(
    await ask(`${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`),
  );
  if (!discovery.success) throw new Error(`the OIDC issuer ${issuer} names no token endpoint.`);
  const form = { grant_type: 'refresh_token', refresh_token: token, client_id: id, client_secret: secret };
  const tokens = tokensSchema.safeParse(await ask(discovery.data.token_endpoint, form));
  if (!tokens.success) throw new Error(`the OIDC issuer ${issuer} gave no new id-token: sign in again.`);
  return tokens.data;
}

async function askIssuer(url: URL, form: Config | undefined, options: https.RequestOptions): Promise<unknown> {
  const route = { server: url, proxy: proxyFor(url, process.env) };
  const fields = Object.entries(form ?? {}).filter((field): field is [string, string] => Boolean(field[1]));
  const request = (url.protocol === 'https:' ? https : http).request(url, {
    ...options,
    method: form ? 'POST' : 'GET',
    path: requestTarget(route, url.pathname + url.search),
    agent: createAgent(route, {}, options.signal),
    headers: {
      accept: 'application/json',
      ...(form && { 'content-type': 'application/x-www-form-urlencoded' }),
      ...forwardingHeaders(route),
    },
  });
  request.end(new URLSearchParams(fields).toString());
  const [response] = (await once(request, 'response')) as [http.IncomingMessage];
  return parseJson(await text(response));
}
