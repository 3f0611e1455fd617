import type { App } from '@belay/controller';
import { HelmReleases, type HelmRelease } from '@belay/flux';
import { messageOf, ValidatingWebhookConfigurations } from '@belay/k8s';
import { FluxFleet } from '@belay/releases';
import { briefly, type Admission, type Webhook } from '../admission/admission';
import type { Admitted } from '../admission/review';
import type { FluxModes } from '../flux-modes';
import { HELM_RELEASES, isHelmRelease } from '../keep/policies';
import { decide, PASSED } from './decide';

const WEBHOOK: Webhook = {
  name: 'helmreleases.guard.belay.dev',
  operations: ['CREATE', 'DELETE'],
  resources: [HELM_RELEASES],
  matchConditions: [],
};

/** Says what Flux will make of a HelmRelease's creation or deletion. It writes nothing, not even an event. */
export function adviseOnFlux(app: App, modes: FluxModes): Admission {
  const flux = new FluxFleet(app);

  return {
    configuration: ValidatingWebhookConfigurations,
    path: '/flux',
    webhooks: () => Promise.resolve(modes.isOffEverywhere ? [] : [WEBHOOK]),
    onChange: (listener) => modes.onChange(listener),

    async review({ operation, resource, object, oldObject }, review) {
      // The object has the name: the deletion of a collection sends none.
      const admitted = operation === 'DELETE' ? oldObject : object;
      const release = admitted && isHelmRelease(resource) ? toHelmRelease(admitted) : undefined;
      if (!admitted || !release || operation === 'UPDATE') return PASSED;
      const mode = await modes.of(release.metadata.namespace, admitted, review);
      if (mode === 'off') return PASSED;

      const sharers = await briefly(app.clock, review.signal, (signal) => flux.sharersOf(release, { signal })).catch(
        (error: unknown) => {
          review.log.warn({ error: messageOf(error) }, 'cannot look for other HelmReleases; letting the write pass');
          return [];
        },
      );
      return decide({ operation, release, mode, sharers, tenancy: app.settings });
    },
  };
}

/** One that is being created has no version yet. */
function toHelmRelease({ metadata, ...rest }: Admitted): HelmRelease | undefined {
  const stored = { uid: '', resourceVersion: '', ...metadata, creationTimestamp: metadata.creationTimestamp ?? '' };
  return HelmReleases.schema.safeParse({ ...rest, metadata: stored }).data;
}
