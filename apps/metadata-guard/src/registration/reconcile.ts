import { GUARD_CONFIGURATION } from '@belay/api';
import { requeueAfter, type ReconcileContext, type Result } from '@belay/controller';
import { messageOf, type WebhookConfiguration } from '@belay/k8s';
import type { AdmissionHandler } from '../admission/admission';
import { isTrusted } from '../certificates/keyring';
import { obtainIdentity } from './actions/renew-certificate';
import { writeConfiguration } from './actions/write-configuration';
import { decide, QUICK_REPEATS } from './decide';
import { bundlesOf } from './entries';
import { observe, type RegistrationContext } from './observe';

/** Timers stand still while a machine sleeps, but certificates go on expiring. */
const LONGEST_WAIT = 3_600_000;

export async function reconcile(context: RegistrationContext, run: ReconcileContext): Promise<Result> {
  const { app, handlers, keyring } = context;
  // The configurations are read before all that decides their content, so no write can undo a better-informed one.
  const read = await Promise.all(
    handlers.map(({ configuration }) =>
      app.client.get(configuration, { name: GUARD_CONFIGURATION }, { signal: run.signal }),
    ),
  );
  const waits = [LONGEST_WAIT, await refreshIdentity(context, run)];

  if (keyring.serving) {
    const synced = await Promise.all(handlers.map((handler, at) => sync(context, handler, read[at], run)));
    waits.push(...synced.map(({ wait }) => wait));
    if (synced.every(({ live }) => live)) {
      const bundles = synced.flatMap(({ live }) => (live ? bundlesOf(live) : []));
      waits.push(keyring.advance(bundles));
      context.wasReachable ||= isTrusted(bundles, keyring.serving);
    }
  }
  return requeueAfter(Math.max(0, Math.min(...waits)));
}

/** Returns the time until the certificate is due again. A bad Secret does not stop a replica that has a certificate. */
async function refreshIdentity(context: RegistrationContext, run: ReconcileContext): Promise<number> {
  const { app, endpoint, keyring } = context;
  try {
    const { identity, renewAt } = await obtainIdentity(app, endpoint.host, run);
    keyring.offer(identity);
    context.certificateError = undefined;
    return renewAt - app.clock.now();
  } catch (error) {
    if (messageOf(error) !== context.certificateError)
      run.log.error({ error: messageOf(error) }, 'no usable certificate');
    context.certificateError = messageOf(error);
    return app.settings.recheck;
  }
}

/** Returns the configuration as it was left, or none if a race was lost, and the time until it is due again. */
async function sync(
  context: RegistrationContext,
  handler: AdmissionHandler,
  live: WebhookConfiguration | undefined,
  { log, signal }: ReconcileContext,
): Promise<{ live: WebhookConfiguration | undefined; wait: number }> {
  const facts = await observe(context, handler, live, signal);
  const decision = decide(facts);
  switch (decision.action) {
    case 'none':
      return { live, wait: Infinity };
    case 'yield':
      log.debug({}, 'leaving the webhook configuration to a later replica');
      return { live, wait: context.app.settings.recheck };
    case 'wait':
      return { live, wait: decision.milliseconds };
    case 'write': {
      const written = await writeConfiguration(context, handler.configuration, facts, signal);
      if (!written) return { live: undefined, wait: 0 };
      const { desired, repeats } = facts;
      context.lastWrites.set(handler, { at: context.app.clock.monotonic(), desired, repeats });
      const fields = { kind: handler.configuration.kind, name: GUARD_CONFIGURATION };
      log.info(fields, 'wrote the webhook configuration');
      if (repeats > QUICK_REPEATS) log.warn(fields, 'something keeps changing the webhook configuration');
      return { live: written, wait: Infinity };
    }
  }
}
