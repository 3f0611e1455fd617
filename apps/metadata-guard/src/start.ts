import type { App } from '@belay/controller';
import { AdmissionServer } from './admission/server';
import { endpointOf } from './endpoint';
import { FluxModes } from './flux-modes';
import { checkSharing } from './flux/admission';
import { keepMetadata } from './keep/admission';
import { startRegistration } from './registration/start';

/** How long a Service may still send calls to a Pod that has been told to stop. */
const DEREGISTRATION = 5_000;

export async function startGuard(app: App): Promise<void> {
  const endpoint = endpointOf(app.settings);
  const modes = new FluxModes(app);
  const handlers = [keepMetadata(app, modes), checkSharing(app, modes)];

  const server = new AdmissionServer(handlers, { prefix: endpoint.prefix, log: app.log, metrics: app.metrics });
  await server.listen(endpoint.address);
  startRegistration(app, endpoint, handlers, server);

  app.onDrain(async (deadline) => {
    if (endpoint.isBehindService) await app.clock.sleep(DEREGISTRATION, deadline).catch(() => undefined);
    await server.close(deadline);
    for (const handler of handlers) await handler.drain?.(deadline);
  });
}
