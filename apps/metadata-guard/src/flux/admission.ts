import type { App } from '@belay/controller';
import { HelmReleases, type HelmRelease } from '@belay/flux';
import { messageOf, ValidatingWebhookConfigurations } from '@belay/k8s';
import { FluxCaches } from '@belay/runtime';
import { briefly, type AdmissionHandler, type Review, type Webhook } from '../admission/admission';
import { UNTOUCHED, type Admitted } from '../admission/review';
import type { FluxModes } from '../flux-modes';
import { HELM_RELEASES, isHelmRelease } from '../keep/policies';
import { decide, effectOf, type Shared } from './decide';

const LOCATING_FIELDS = ['releaseName', 'targetNamespace', 'storageNamespace', 'kubeConfig'];

const WEBHOOK: Webhook = {
  name: 'helmreleases.guard.belay.dev',
  operations: ['CREATE', 'UPDATE', 'DELETE'],
  resources: [HELM_RELEASES],
  matchConditions: [
    {
      // With this condition, no change of a finalizer or a suspension ever waits for the guard.
      name: 'created-moved-or-deleted',
      expression: [
        "request.operation != 'UPDATE'",
        ...LOCATING_FIELDS.map((field) => `object.?spec.?${field} != oldObject.?spec.?${field}`),
      ].join(' || '),
    },
  ],
  // A guard that is down must never make an object undeletable.
  failurePolicy: 'Ignore',
};

/** Keeps two HelmReleases off one Helm release, or warns of them. It writes nothing, not even an event. */
export function checkSharing(app: App, modes: FluxModes): AdmissionHandler {
  const flux = new FluxCaches(app);

  async function withSharers(release: HelmRelease, { log, signal }: Review): Promise<Shared> {
    const sharers = await briefly(app.clock, signal, async (signal) => {
      // One apply creates its objects faster than the cache hears of them.
      const beside = await app.client.list(HelmReleases, { namespace: release.metadata.namespace, signal });
      return flux.sharersOf(release, { signal }, beside);
    }).catch((error: unknown) => {
      log.warn({ error: messageOf(error) }, 'cannot look for other HelmReleases; letting the write pass');
      return [];
    });
    return { release, sharers };
  }

  return {
    configuration: ValidatingWebhookConfigurations,
    path: '/flux',
    webhooks: () => Promise.resolve(modes.isOffEverywhere ? [] : [WEBHOOK]),
    onChange: (listener) => modes.onChange(listener),

    async review({ operation, resource, object, oldObject }, review) {
      // The name comes from the object, because the request to delete a collection has none.
      const admitted = oldObject ?? object;
      if (!admitted || !isHelmRelease(resource)) return UNTOUCHED;
      const [stored, sent] = [oldObject, object].map((each) => (each ? toHelmRelease(each) : undefined));
      if (operation === 'UPDATE' && !(stored && sent)) return UNTOUCHED;
      const effect = effectOf(stored, sent);
      const subject = effect.leaves ?? effect.joins;
      if (!subject) return UNTOUCHED;
      const { mode, isNamespaceGoing } = await modes.of(subject.metadata.namespace, admitted, review);
      if (mode === 'off') return UNTOUCHED;

      const [leaves, joins] = await Promise.all([
        effect.leaves && withSharers(effect.leaves, review),
        effect.joins && withSharers(effect.joins, review),
      ]);
      return decide({ operation, leaves, joins, mode, isNamespaceGoing, tenancy: app.settings });
    },
  };
}

/** A HelmRelease that is being created has no UID or version yet, which the schema requires. */
function toHelmRelease({ metadata, ...rest }: Admitted): HelmRelease | undefined {
  const stored = { uid: '', resourceVersion: '', ...metadata, creationTimestamp: metadata.creationTimestamp ?? '' };
  return HelmReleases.schema.safeParse({ ...rest, metadata: stored }).data;
}
