import type { WebhookConfiguration } from '@belay/k8s';
import type { AdmissionHandler } from '../admission/admission';
import type { RegistrationContext } from './context';
import { laterWriter, type Facts } from './decide';
import { entriesFor } from './entries';

export async function observe(
  { app: { clock, replicas, settings }, endpoint, keyring, self, lastWrites }: RegistrationContext,
  handler: AdmissionHandler,
  live: WebhookConfiguration | undefined,
  signal: AbortSignal,
): Promise<Facts> {
  const terms = { endpoint, bundle: keyring.bundle() };
  const desired = entriesFor(handler, await handler.webhooks(signal), terms, live);
  const later = live && laterWriter(live, self);
  const hasLaterWriter = later !== undefined && (await replicas.isAlive(later, signal));
  const sinceLastWrite = clock.monotonic() - (lastWrites.get(handler) ?? -Infinity);
  return { live, desired, owner: settings.webhookOwner, hasLaterWriter, sinceLastWrite };
}
