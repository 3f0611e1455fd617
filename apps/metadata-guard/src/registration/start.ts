import { GUARD_CONFIGURATION } from '@belay/api';
import type { App } from '@belay/controller';
import { metadataOnly, Secrets } from '@belay/k8s';
import { Gauge } from 'prom-client';
import type { AdmissionHandler } from '../admission/admission';
import type { AdmissionServer } from '../admission/server';
import { Keyring } from '../certificates/keyring';
import type { Endpoint } from '../endpoint';
import { secretKey } from './actions/renew-certificate';
import type { RegistrationContext } from './observe';
import { reconcile } from './reconcile';

const KEY = 'webhooks';
const LONGEST_PROPAGATION = 10_000;

/** Keeps the certificate that the guard shows, and the configurations that lead the API server to it, in step. */
export function startRegistration(
  app: App,
  endpoint: Endpoint,
  handlers: AdmissionHandler[],
  server: AdmissionServer,
): void {
  const { clock, settings } = app;
  const expiry = new Gauge({
    name: 'belay_guard_certificate_expiry_timestamp_seconds',
    help: 'When the certificate that this replica shows expires.',
    registers: [app.metrics],
  });
  const keyring = new Keyring(clock, Math.min(settings.recheck, LONGEST_PROPAGATION), (identity) => {
    server.present(identity);
    expiry.set(identity.expires / 1000);
    app.log.info({ serial: identity.leaf.serialNumber, expires: new Date(identity.expires) }, 'serving a certificate');
  });
  const self = `${new Date(clock.now()).toISOString()} ${app.replicas.self}`;
  const context: RegistrationContext = {
    app,
    endpoint,
    handlers,
    keyring,
    self,
    lastWrites: new Map(),
    wasReachable: false,
  };
  const queue = app.queue({
    name: KEY,
    keys: () => [KEY],
    sharded: false,
    reconcile: (_, run) => reconcile(context, run),
  });

  const enqueue = (): void => queue.add(KEY);
  const { namespace, name } = secretKey(settings);
  app.watch(metadataOnly(Secrets), { namespace, fieldSelector: `metadata.name=${name}` }).onChange(enqueue);
  for (const handler of handlers) {
    app.watch(handler.configuration, { fieldSelector: `metadata.name=${GUARD_CONFIGURATION}` }).onChange(enqueue);
    handler.onChange(enqueue);
  }
  app.replicas.onExpired(enqueue);

  app.unreadyWhile(() => {
    const { serving } = keyring;
    if (!serving || serving.expires <= clock.now()) return context.certificateError ?? 'waiting for a certificate';
    return context.wasReachable
      ? undefined
      : 'waiting for a webhook configuration that trusts its certificate; see the log';
  });
}
