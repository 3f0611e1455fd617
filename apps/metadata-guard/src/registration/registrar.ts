import { requeueAfter, type App, type Result, type ReconcileContext } from '@belay/controller';
import { messageOf, metadataOnly, Secrets } from '@belay/k8s';
import { Gauge } from 'prom-client';
import type { Admission } from '../admission/admission';
import type { Identity } from '../certificates/identity';
import { isTrusted, Keyring } from '../certificates/keyring';
import { obtainIdentity, secretKey } from '../certificates/secret';
import type { Endpoint } from '../endpoint';
import { bundlesOf } from './configuration';
import { Registration } from './registration';

const KEY = 'webhooks';
const LONGEST_SETTLE = 10_000;
/** Timers stand still while a machine sleeps. Certificates do not. */
const LONGEST_REST = 3_600_000;

export interface RegistrarOptions {
  endpoint: Endpoint;
  admissions: Admission[];
  serve: (identity: Identity) => void;
}

/** Keeps the certificate that the guard shows, and the configurations that lead the API server to it, in step. */
export function startRegistrar(app: App, { endpoint, admissions, serve }: RegistrarOptions): void {
  const { clock, settings } = app;
  const expiry = new Gauge({
    name: 'belay_guard_certificate_expiry_timestamp_seconds',
    help: 'When the certificate that this replica shows expires.',
    registers: [app.metrics],
  });
  const keyring = new Keyring(clock, Math.min(settings.recheck, LONGEST_SETTLE), (identity) => {
    serve(identity);
    expiry.set(identity.expires / 1000);
    app.log.info({ serial: identity.leaf.serialNumber, expires: new Date(identity.expires) }, 'serving a certificate');
  });
  const registrations = admissions.map((admission) => new Registration(app, admission));
  let certificateProblem: string | undefined;
  let wasReachable = false;

  /** Returns the time until it is due again. A bad Secret does not stop a replica that has a certificate. */
  async function refreshIdentity(pass: ReconcileContext): Promise<number> {
    try {
      const { identity, renewAt } = await obtainIdentity(app, endpoint.host, pass);
      keyring.offer(identity);
      certificateProblem = undefined;
      return renewAt - clock.now();
    } catch (error) {
      if (messageOf(error) !== certificateProblem) pass.log.error({ error: messageOf(error) }, 'no usable certificate');
      certificateProblem = messageOf(error);
      return settings.recheck;
    }
  }

  async function reconcile(_key: string, pass: ReconcileContext): Promise<Result> {
    const read = await Promise.all(registrations.map((registration) => registration.read(pass)));
    const due = [LONGEST_REST, await refreshIdentity(pass)];
    if (keyring.serving) {
      const terms = { endpoint, bundle: keyring.bundle() };
      const synced = await Promise.all(registrations.map((one, at) => one.sync(read[at], terms, pass)));
      due.push(...synced.map(({ againIn }) => againIn));
      if (synced.every(({ live }) => live)) {
        const bundles = synced.flatMap(({ live }) => (live ? bundlesOf(live) : []));
        due.push(keyring.advance(bundles));
        wasReachable ||= isTrusted(bundles, keyring.serving);
      }
    }
    return requeueAfter(Math.max(0, Math.min(...due)));
  }

  const queue = app.queue({ name: KEY, reconcile, keys: () => [KEY], sharded: false });
  const wake = (): void => queue.add(KEY);
  const { namespace, name } = secretKey(settings);
  app.watch(metadataOnly(Secrets), { namespace, fieldSelector: `metadata.name=${name}` }).onChange(wake);
  for (const registration of registrations) registration.onChange(wake);
  app.replicas.onExpired(wake);

  app.unreadyWhile(() => {
    const { serving } = keyring;
    if (!serving || serving.expires <= clock.now()) return certificateProblem ?? 'waiting for a certificate';
    return wasReachable ? undefined : 'waiting for a webhook configuration that trusts its certificate; see the log';
  });
}
