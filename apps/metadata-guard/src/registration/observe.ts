import { isDeepStrictEqual } from 'node:util';
import type { App } from '@belay/controller';
import type { WebhookConfiguration } from '@belay/k8s';
import type { AdmissionHandler } from '../admission/admission';
import type { Keyring } from '../certificates/keyring';
import type { Endpoint } from '../endpoint';
import { laterWriter, LONGEST_PAUSE, type Facts } from './decide';
import { entriesFor } from './entries';

export interface RegistrationContext {
  app: App;
  endpoint: Endpoint;
  handlers: AdmissionHandler[];
  keyring: Keyring;
  /** This replica's value of the annotation `belay.dev/registered-by`. */
  self: string;
  /** The last write of each handler's configuration. `at` is on the monotonic clock. */
  lastWrites: Map<AdmissionHandler, Pick<Facts, 'desired' | 'repeats'> & { at: number }>;
  certificateError?: string;
  /** The registered bundles have trusted this replica's certificate at least once. */
  wasReachable: boolean;
}

export async function observe(
  { app: { clock, replicas, settings }, endpoint, keyring, self, lastWrites }: RegistrationContext,
  handler: AdmissionHandler,
  live: WebhookConfiguration | undefined,
  signal: AbortSignal,
): Promise<Facts> {
  const bundle = keyring.bundle();
  const desired = entriesFor(handler, await handler.webhooks(signal), endpoint, bundle, live);
  const later = live && laterWriter(live, self);
  const hasLaterWriter = later !== undefined && (await replicas.isAlive(later, signal));
  const last = lastWrites.get(handler);
  const sinceLastWrite = clock.monotonic() - (last?.at ?? -Infinity);
  const isRepeat = last && sinceLastWrite < 2 * LONGEST_PAUSE && isDeepStrictEqual(last.desired, desired);
  const repeats = isRepeat ? last.repeats + 1 : 0;
  return { live, desired, owner: settings.webhookOwner, hasLaterWriter, sinceLastWrite, repeats };
}
