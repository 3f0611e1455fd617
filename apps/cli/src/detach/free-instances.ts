import { setTimeout as sleep } from 'node:timers/promises';
import { CATALOG_CRD, instancesOf } from '@belay/api';
import { ApiError, CustomResourceDefinitions, withMetadata, type CustomResourceDefinition } from '@belay/k8s';
import { removeCatalogFinalizer } from '@belay/runtime';
import { counted } from '../terminal/text';
import { changeEach, type DetachStep } from './step';

/** The API server takes a moment to validate by a new schema. */
const POLL = 250;
const MAX_TRIES = 40;

export const freeInstances: DetachStep = {
  doing: "Removing the catalog's finalizers",
  async run({ client }) {
    const lines: string[] = [];
    for (const crd of await client.list(CustomResourceDefinitions, { labelSelector: CATALOG_CRD.entry })) {
      const { name } = crd.metadata;
      const kind = instancesOf(crd);
      const instances = (await client.listIfServed(kind)) ?? [];
      let opened: Promise<unknown> | undefined;
      const freed = await changeEach(instances, async (instance) => {
        for (let tries = 1; ; tries++) {
          try {
            return await removeCatalogFinalizer(client, kind, instance);
          } catch (error) {
            if (!(error instanceof ApiError && error.status === 422) || tries === MAX_TRIES) throw error;
            await (opened ??= client.patch(CustomResourceDefinitions, crd, withOpenSchema));
            await sleep(POLL);
          }
        }
      });
      if (opened) lines.push(`Made ${name} take any spec until the catalog is back, since an instance no longer fits.`);
      if (freed > 0) lines.push(`Removed the catalog's finalizer from ${counted(freed, 'instance')} of ${name}.`);
    }
    return lines;
  },
};

/** A schema that has tightened can refuse any write to an instance. Without the digest, the catalog writes it anew. */
function withOpenSchema(crd: CustomResourceDefinition): CustomResourceDefinition {
  const { [CATALOG_CRD.digest]: _, ...annotations } = crd.metadata.annotations ?? {};
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = crd.spec.versions.map((version) => ({ ...version, schema }));
  return { ...withMetadata(crd, { annotations }), spec: { ...crd.spec, versions } };
}
