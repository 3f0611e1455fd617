import { GROUP, GUARD_CONFIGURATION, Ownerships, Releases } from '@belay/api';
import {
  metadataOnly,
  MutatingWebhookConfigurations,
  ValidatingWebhookConfigurations,
  withMetadata,
  type Kind,
} from '@belay/k8s';
import { withSpec } from '@belay/releases';
import { counted } from '../terminal/text';
import { freeHelmReleases } from './free-helm-releases';
import { freeInstances, keepCatalogReleases } from './free-instances';
import { recordOrphans } from './record-orphans';
import { changeEach, listIfServed, type DetachStep } from './step';

const isBelays = (finalizer: string): boolean => finalizer.startsWith(`${GROUP}/`);

/** Takes Belay's finalizers, and no other, off every object of a kind. */
function removeFinalizers(whole: Kind): DetachStep {
  // Only metadata is read, because the finalizers must also come off an object whose spec this program cannot parse.
  const kind = metadataOnly(whole);
  return {
    doing: `Removing Belay's finalizers from ${kind.kind}s`,
    async run({ client }) {
      const objects = (await listIfServed(client, kind)) ?? [];
      const removed = await changeEach(objects, async (object) => {
        const { outcome } = await client.patch(kind, object, (live) => {
          const { finalizers = [] } = live.metadata;
          return finalizers.some(isBelays)
            ? withMetadata(live, { finalizers: finalizers.filter((name) => !isBelays(name)) })
            : undefined;
        });
        return outcome === 'written';
      });
      return removed > 0 ? [`Removed Belay's finalizers from ${counted(removed, kind.kind)}.`] : [];
    },
  };
}

/** The webhook configurations outlive the guard, and the API server would go on calling it. */
const removeWebhooks: DetachStep = {
  doing: "Removing the guard's webhooks",
  async run({ client }) {
    const removed: string[] = [];
    for (const kind of [MutatingWebhookConfigurations, ValidatingWebhookConfigurations]) {
      const outcome = await client.delete(kind, { name: GUARD_CONFIGURATION });
      if (outcome === 'deleted') removed.push(`Removed ${kind.kind} ${GUARD_CONFIGURATION}.`);
    }
    return removed;
  },
};

/**
 * An intent lets Belay uninstall a first install whose owner vanished without a finalizer. After a detach every owner
 * can vanish like that, and a Belay that came back would act on it.
 */
const clearIntents: DetachStep = {
  doing: 'Clearing the intents of first installs',
  async run({ client }) {
    const records = (await listIfServed(client, Ownerships)) ?? [];
    const voided = await changeEach(records, async (record) => {
      const { outcome } = await client.patch(Ownerships, record, (live) => withSpec(live, { intent: undefined }));
      return outcome === 'written';
    });
    return voided > 0
      ? [`Made sure that ${counted(voided, 'unfinished first install')} will never be uninstalled.`]
      : [];
  },
};

/** The steps are in an order that is safe to stop at any point: no finalizer comes off before the records are right. */
export const STEPS: DetachStep[] = [
  clearIntents,
  keepCatalogReleases,
  recordOrphans,
  removeFinalizers(Releases),
  removeWebhooks,
  freeHelmReleases,
  freeInstances,
];
