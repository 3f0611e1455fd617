import { CatalogEntries, type CatalogEntry } from '@belay/api';
import { ConfigMaps, metadataOnly, Secrets, type Client } from '@belay/k8s';
import { versionOf, type Reference } from './reference';

/** Tells what a Release's references point at now. The deployer has one that answers from its caches. */
export interface InputReader {
  /** Undefined if the object does not exist. */
  version(reference: Reference): Promise<string | undefined> | string | undefined;
  catalogEntry(name: string): Promise<CatalogEntry | undefined> | CatalogEntry | undefined;
}

export const REFERENCE_KINDS = { ConfigMap: metadataOnly(ConfigMaps), Secret: metadataOnly(Secrets) };

export function liveReader(client: Client): InputReader {
  return {
    async version(reference) {
      const object = await client.get(REFERENCE_KINDS[reference.kind], reference);
      return object && versionOf(object);
    },
    catalogEntry: (name) => client.get(CatalogEntries, { name }),
  };
}
