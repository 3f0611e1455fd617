import {
  CatalogEntries,
  INSTANCE_LABEL,
  instancesOf,
  Releases,
  type CatalogEntry,
  type Instance,
  type Release,
} from '@belay/api';
import type { App, OwnNamespace } from '@belay/controller';
import {
  CustomResourceDefinitions,
  isTerminating,
  metadataOnly,
  type Cache,
  type Client,
  type CustomResourceDefinition,
  type EventRecorder,
  type Key,
  type KubeObject,
} from '@belay/k8s';
import { conflictWith, crdNameOf, entryNameOf, releasePrefixOf } from '../crd';
import type { Facts, InstanceAddress } from './facts';
import type { Kinds } from './kinds';

export interface InstanceContext {
  app: App;
  recorder: EventRecorder;
  kinds: Kinds;
  entries: Cache<CatalogEntry>;
  /** Only those that have an instance's labels. */
  releases: Cache<Release>;
  releasesLinkedTo: (address: InstanceAddress) => Release[];
  /** While that is being deleted, its instances are left to `startNamespaceDeletion`. */
  ownNamespace: OwnNamespace;
}

/** Returns undefined until the instances of the kind have been listed. */
export function observeCached(context: InstanceContext, address: InstanceAddress): Facts | undefined {
  const { crd, instances } = context.kinds.get(address) ?? {};
  if (instances && !instances.isSynced) return undefined;
  const release = releaseKey(context, address, crd);
  return {
    address,
    crd,
    crdState: crdStateOf(crd, crd),
    entry: crd && ifEntryOf(context.entries.cached({ name: entryNameOf(crd) ?? '' }), crd),
    instance: instances?.cached(address),
    release: release && context.releases.cached(release),
    now: context.app.clock.now(),
  };
}

export async function observeLive(context: InstanceContext, address: InstanceAddress): Promise<Facts> {
  const { client, clock } = context.app;
  const crd = context.kinds.get(address)?.crd;
  // The Release is read before the instance, so a Release that is written for a new instance meanwhile fails a
  // precondition.
  const key = releaseKey(context, address, crd);
  const release = key && (await client.get(Releases, key));
  const entryName = crd && entryNameOf(crd);
  const entry = crd && entryName ? ifEntryOf(await client.get(CatalogEntries, { name: entryName }), crd) : undefined;
  const instance = crd && (await client.get(instancesOf(crd), address));
  const crdState =
    crd && (!instance || isTerminating(instance))
      ? await readCrdState(client, crd, address, instance)
      : crdStateOf(crd, crd);
  return { address, crd, crdState, entry, instance, release, now: clock.now() };
}

/**
 * The deletion of a CRD looks like a user deleting each instance, and a cache hears of the two in any order. A CRD
 * never stops terminating, so one that is still present after the instance was seen to go did not take it along.
 */
async function readCrdState(
  client: Client,
  crd: CustomResourceDefinition,
  address: InstanceAddress,
  instance?: Instance,
): Promise<Facts['crdState']> {
  // A read gets 404 also where the kind is not served, as while its version is switched off. A list tells them apart.
  const selection = { namespace: address.namespace, fieldSelector: `metadata.name=${address.name}` };
  const isAbsenceSure =
    instance !== undefined || (await client.listIfServed(metadataOnly(instancesOf(crd)), selection))?.length === 0;
  const crdState = crdStateOf(crd, await client.get(metadataOnly(CustomResourceDefinitions), crd.metadata));
  return crdState === 'present' && !isAbsenceSure ? 'unknown' : crdState;
}

function crdStateOf(cached: KubeObject | undefined, live: KubeObject | undefined): Facts['crdState'] {
  if (!live || isTerminating(live)) return 'deleted';
  return live.metadata.uid === cached?.metadata.uid ? 'present' : 'unknown';
}

function ifEntryOf(entry: CatalogEntry | undefined, crd: CustomResourceDefinition): CatalogEntry | undefined {
  return entry && crdNameOf(entry) === crd.metadata.name && !conflictWith(entry, crd) ? entry : undefined;
}

/**
 * Without the CRD the prefix is unknown. All that is left to do then is to mark the Releases that link to the instance.
 */
export function releaseKey(
  context: InstanceContext,
  address: InstanceAddress,
  crd: CustomResourceDefinition | undefined,
): Key | undefined {
  if (crd) return { namespace: address.namespace, name: releasePrefixOf(crd) + address.name };
  return context.releasesLinkedTo(address).find(({ metadata }) => !metadata.labels?.[INSTANCE_LABEL.missing])?.metadata;
}
