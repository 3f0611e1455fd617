import {
  GROUP,
  GUARD_CONFIGURATION,
  INSTANCE_ANNOTATION,
  INSTANCE_LABEL,
  Ownerships,
  Releases,
  ReleaseSets,
} from '@belay/api';
import {
  metadataOnly,
  MutatingWebhookConfigurations,
  ValidatingWebhookConfigurations,
  withMetadata,
  type Edit,
  type Kind,
  type KubeObject,
} from '@belay/k8s';
import { withSpec } from '@belay/releases';
import { counted } from '../terminal/text';
import { freeHelmReleases } from './free-helm-releases';
import { freeInstances } from './free-instances';
import { recordOrphans } from './record-orphans';
import { changeEach, type DetachStep } from './step';

/** A step that makes one edit to every object of a kind. `describe` is given the number of those that changed. */
function editEach<T extends KubeObject>(
  kind: Kind<T>,
  { doing, edit, describe }: { doing: string; edit: Edit<T>; describe: (count: number) => string },
): DetachStep {
  return {
    doing,
    async run({ client }) {
      const isChanged = async (object: T): Promise<boolean> =>
        (await client.patch(kind, object, edit)).outcome === 'written';
      const count = await changeEach((await client.listIfServed(kind)) ?? [], isChanged);
      return count > 0 ? [describe(count)] : [];
    },
  };
}

/**
 * An intent lets Belay uninstall a first install whose owner vanished without a finalizer. After a detach every owner
 * can vanish like that, and a Belay that came back would act on it.
 */
const clearIntents = editEach(Ownerships, {
  doing: 'Clearing the intents of first installs',
  edit: (live) => withSpec(live, { intent: undefined }),
  describe: (count) => `Made sure that ${counted(count, 'unfinished first install')} will never be uninstalled.`,
});

/** In the same way, a Release's binding annotation lets the catalog delete it if its instance has vanished. */
const keepCatalogReleases = editEach(metadataOnly(Releases), {
  doing: 'Keeping the catalog from deleting its Releases',
  edit(live) {
    const { [INSTANCE_ANNOTATION.bond]: _, ...annotations } = live.metadata.annotations ?? {};
    return live.metadata.labels?.[INSTANCE_LABEL.name] ? withMetadata(live, { annotations }) : undefined;
  },
  describe: (count) => `Made sure that deleting an instance meanwhile leaves ${counted(count, 'Release')} alone.`,
});

/** Only metadata is read, because the finalizers must also come off an object whose spec this program cannot parse. */
function removeFinalizers(kind: Kind): DetachStep {
  return editEach(metadataOnly(kind), {
    doing: `Removing Belay's finalizers from ${kind.kind}s`,
    edit(live) {
      const { finalizers = [] } = live.metadata;
      const others = finalizers.filter((name) => !name.startsWith(`${GROUP}/`));
      return others.length < finalizers.length ? withMetadata(live, { finalizers: others }) : undefined;
    },
    describe: (count) => `Removed Belay's finalizers from ${counted(count, kind.kind)}.`,
  });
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

/** The steps are in an order that is safe to stop at any point: no finalizer comes off before the records are right. */
export const STEPS: DetachStep[] = [
  clearIntents,
  keepCatalogReleases,
  recordOrphans,
  removeFinalizers(Releases),
  removeFinalizers(ReleaseSets),
  removeWebhooks,
  freeHelmReleases,
  freeInstances,
];
