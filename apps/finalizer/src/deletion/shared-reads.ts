import { crdName, Releases } from '@belay/api';
import type { App } from '@belay/controller';
import { CustomResourceDefinitions, isTerminating, metadataOnly } from '@belay/k8s';
import { coalesced } from '@belay/runtime';
import { isNamespaceTerminating } from '../objects';

/**
 * The requests whose answer is the same for every deletion. Deletions tend to come together, so they share each one.
 * A caller always gets the answer of a request that began after its call.
 */
export interface SharedReads {
  /** The UID of the Release CRD, unless that is gone or terminating. */
  crdUid: () => Promise<string | undefined>;
  isBelayNamespaceTerminating: () => Promise<boolean>;
  /** Brings the cache of Releases up to date, by running the `catchUp` of one of those who wait for that. */
  catchUp: (catchUp: () => Promise<boolean>) => Promise<boolean>;
}

export function sharedReads(app: App): SharedReads {
  let latest: () => Promise<boolean>;
  const runLatest = coalesced(() => latest());
  return {
    crdUid: coalesced(async () => {
      const crd = await app.client.get(metadataOnly(CustomResourceDefinitions), { name: crdName(Releases) });
      return crd && !isTerminating(crd) ? crd.metadata.uid : undefined;
    }),
    isBelayNamespaceTerminating: coalesced(() => isNamespaceTerminating(app, app.settings.namespace)),
    catchUp: (catchUp) => {
      latest = catchUp;
      return runLatest();
    },
  };
}
