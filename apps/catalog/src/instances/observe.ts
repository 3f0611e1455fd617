import {
  CatalogEntries,
  INSTANCE_LABEL,
  instancesOf,
  Releases,
  type CatalogEntry,
  type Instance,
  type Release,
} from '@belay/api';
import type { App } from '@belay/controller';
import { CustomResourceDefinitions, isNotFound, isTerminating, metadataOnly } from '@belay/k8s';
import type { Cache, Client, CustomResourceDefinition, Key, KubeObject } from '@belay/k8s';
import { crdNameOf, entryNameOf, releasePrefixOf, whyNotOf } from '../crd';
import type { Address, Facts } from './facts';
import type { Kinds } from './kinds';

export interface Caches {
  kinds: Kinds;
  entries: Cache<CatalogEntry>;
  releases: Cache<Release>;
  releasesLinkedTo: (address: Address) => Release[];
}

/** Undefined until the instances of the kind have been listed. */
export function glimpse({ clock }: App, caches: Caches, address: Address): Facts | undefined {
  const { crd, instances } = caches.kinds.get(address) ?? {};
  if (instances && !instances.isSynced) return undefined;
  const release = releaseKey(caches, address, crd);
  return {
    address,
    crd,
    fate: fateOf(crd, crd),
    entry: crd && ifOffering(caches.entries.cached({ name: entryNameOf(crd) ?? '' }), crd),
    instance: instances?.cached(address),
    release: release && caches.releases.cached(release),
    now: clock.now(),
  };
}

export async function observe({ client, clock }: App, caches: Caches, address: Address): Promise<Facts> {
  const crd = caches.kinds.get(address)?.crd;
  // The Release before the instance: one that is written for a new instance meanwhile then fails a precondition.
  const key = releaseKey(caches, address, crd);
  const release = key && (await client.get(Releases, key));
  const entryName = crd && entryNameOf(crd);
  const entry = crd && entryName ? ifOffering(await client.get(CatalogEntries, { name: entryName }), crd) : undefined;
  const instance = crd && (await client.get(instancesOf(crd), address));
  const fate =
    crd && (!instance || isTerminating(instance)) ? await readFate(client, crd, address, instance) : fateOf(crd, crd);
  return { address, crd, fate, entry, instance, release, now: clock.now() };
}

/**
 * The deletion of a CRD looks like a user deleting each instance, and a cache hears of the two in any order. A CRD never
 * stops terminating, so one that stands after the instance was seen to go did not take it along.
 */
async function readFate(
  client: Client,
  crd: CustomResourceDefinition,
  address: Address,
  instance?: Instance,
): Promise<Facts['fate']> {
  const isAbsenceSure = instance !== undefined || (await isListedAsAbsent(client, crd, address));
  const fate = fateOf(crd, await client.get(metadataOnly(CustomResourceDefinitions), crd.metadata));
  return fate === 'standing' && !isAbsenceSure ? 'unclear' : fate;
}

/** A read gets 404 also where the kind is not served, as while its version is switched off. A list tells them apart. */
async function isListedAsAbsent(
  client: Client,
  crd: CustomResourceDefinition,
  { namespace, name }: Address,
): Promise<boolean> {
  try {
    const found = await client.list(metadataOnly(instancesOf(crd)), {
      namespace,
      fieldSelector: `metadata.name=${name}`,
    });
    return found.length === 0;
  } catch (error) {
    if (isNotFound(error)) return false;
    throw error;
  }
}

function fateOf(cached: KubeObject | undefined, live: KubeObject | undefined): Facts['fate'] {
  if (!live || isTerminating(live)) return 'leaving';
  return live.metadata.uid === cached?.metadata.uid ? 'standing' : 'unclear';
}

function ifOffering(entry: CatalogEntry | undefined, crd: CustomResourceDefinition): CatalogEntry | undefined {
  return entry && crdNameOf(entry) === crd.metadata.name && !whyNotOf(entry, crd) ? entry : undefined;
}

/** Without the CRD the prefix is not known, and all that is left to do is to flag what bears the link. */
export function releaseKey(
  caches: Caches,
  address: Address,
  crd: CustomResourceDefinition | undefined,
): Key | undefined {
  if (crd) return { namespace: address.namespace, name: releasePrefixOf(crd) + address.name };
  return caches.releasesLinkedTo(address).find(({ metadata }) => !metadata.labels?.[INSTANCE_LABEL.missing])?.metadata;
}
