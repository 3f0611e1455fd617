import { CATALOG_CRD, INSTANCE_ANNOTATION, INSTANCE_LABEL, instancesOf, Releases } from '@belay/api';
import { CustomResourceDefinitions, metadataOnly, withMetadata } from '@belay/k8s';
import { removeCatalogFinalizer } from '@belay/releases';
import { counted } from '../terminal/text';
import { changeEach, listIfServed, type Step } from './step';

/**
 * A bond lets the catalog delete the Release of an instance that vanished without a finalizer. After a detach every
 * instance can vanish like that, and a catalog that came back would act on it.
 */
export const voidBonds: Step = {
  doing: "Voiding the bonds of the catalog's Releases",
  async run({ client }) {
    const kind = metadataOnly(Releases);
    const releases = (await listIfServed(client, kind)) ?? [];
    const linked = releases.filter(({ metadata }) => metadata.labels?.[INSTANCE_LABEL.name]);
    const voided = await changeEach(linked, async (release) => {
      const { outcome } = await client.patch(kind, release, (live) => {
        const { [INSTANCE_ANNOTATION.bond]: _, ...annotations } = live.metadata.annotations ?? {};
        return withMetadata(live, { annotations });
      });
      return outcome === 'written';
    });
    return voided > 0
      ? [`Made sure that deleting an instance meanwhile leaves ${counted(voided, 'Release')} alone.`]
      : [];
  },
};

export const freeInstances: Step = {
  doing: "Removing the catalog's finalizers",
  async run({ client }) {
    const lines: string[] = [];
    for (const crd of await client.list(CustomResourceDefinitions, { labelSelector: CATALOG_CRD.entry })) {
      const kind = instancesOf(crd);
      const instances = (await listIfServed(client, kind)) ?? [];
      const freed = await changeEach(instances, (instance) => removeCatalogFinalizer(client, kind, instance));
      if (freed > 0)
        lines.push(`Removed the catalog's finalizer from ${counted(freed, 'instance')} of ${crd.metadata.name}.`);
    }
    return lines;
  },
};
