import { GUARD_SECRET } from '@belay/api';
import type { App, ReconcileContext, Settings } from '@belay/controller';
import { formatKey, ignoring, isAlreadyExists, Secrets, unlessChanged, type Key, type Secret } from '@belay/k8s';
import { readIdentity, type Identity } from '../../certificates/identity';
import { renew, renewalTime, whyRenew, whyUnusable } from '../../certificates/renewal';

export function secretKey({ namespace, webhookTlsSecret }: Settings): Required<Key> {
  return { namespace, name: webhookTlsSecret ?? GUARD_SECRET };
}

/** The identity that all replicas share, and when the guard must renew it. Someone else's Secret is only read. */
export async function obtainIdentity(
  app: App,
  host: string,
  run: ReconcileContext,
): Promise<{ identity: Identity; renewAt: number }> {
  const { client, clock, settings } = app;
  const key = secretKey(settings);
  const isOwn = settings.webhookTlsSecret === undefined;
  const found = await client.get(Secrets, key, { signal: run.signal });
  const parsed = readIdentity(isOwn ? await keepFresh(app, found, host, run) : found);
  const problem = whyUnusable(parsed, { host, now: clock.now() });
  if (problem !== undefined || !('identity' in parsed)) {
    const way = isOwn ? '' : ` Have it issued for ${host}, or unset BELAY_WEBHOOK_TLS_SECRET.`;
    throw new Error(`Secret ${formatKey(key)} ${problem}.${way}`);
  }
  const { identity } = parsed;
  return { identity, renewAt: isOwn ? renewalTime(identity, settings.webhookCertLifetime) : Infinity };
}

/** When replicas renew together, one wins, and the others take what it stored. */
async function keepFresh(
  { client, clock, settings }: App,
  found: Secret | undefined,
  host: string,
  { log, signal }: ReconcileContext,
): Promise<Secret | undefined> {
  const key = secretKey(settings);
  const request = { host, now: clock.now(), lifetime: settings.webhookCertLifetime };
  const parsed = readIdentity(found);
  const reason = whyRenew(parsed, request);
  if (reason === undefined) return found;

  const data = await renew(parsed, request);
  if (found) {
    await client.patch(Secrets, found, unlessChanged({ ...found, data: { ...found.data, ...data } }), { signal });
  } else {
    const draft = { metadata: key, type: 'kubernetes.io/tls', data };
    await client.create(Secrets, draft, { signal }).catch(ignoring(isAlreadyExists));
  }
  const stored = await client.get(Secrets, key, { signal });
  if (stored?.data?.['tls.crt'] === data['tls.crt']) log.info({ reason: `the Secret ${reason}` }, 'made a certificate');
  return stored;
}
