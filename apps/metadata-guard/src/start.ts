import type { App } from '@belay/controller';
import { AdmissionServer } from './admission/server';
import { endpointOf } from './endpoint';
import { FluxModes } from './flux-modes';
import { checkSharing } from './flux/admission';
import { keepMetadata } from './keep/admission';
import { startRegistrar } from './registration/registrar';

/** How long a Service may still send calls to a Pod that has been told to stop. */
const DEREGISTRATION = 5_000;

export async function startGuard(app: App): Promise<void> {
  const endpoint = endpointOf(app.settings);
  const modes = new FluxModes(app);
  const admissions = [keepMetadata(app, modes), checkSharing(app, modes)];

  const server = new AdmissionServer(admissions, { prefix: endpoint.prefix, log: app.log, metrics: app.metrics });
  await server.listen(endpoint.address);
  startRegistrar(app, { endpoint, admissions, serve: (identity) => server.present(identity) });

  app.onDrain(async (deadline) => {
    if (endpoint.isBehindService) await app.clock.sleep(DEREGISTRATION, deadline).catch(() => undefined);
    await server.close(deadline);
    for (const admission of admissions) await admission.drain?.(deadline);
  });
}
