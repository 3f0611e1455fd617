import { INSTANCE_LABEL, Releases, type CatalogEntry, type Release } from '@belay/api';
import { OwnNamespace, type App } from '@belay/controller';
import { EventRecorder, formatKey, type Cache, type CustomResourceDefinition } from '@belay/k8s';
import { linkOf, offerOf } from '@belay/releases';
import { entryNameOf } from '../crd';
import { formatAddress, kindKey, parseAddress, type InstanceAddress } from './facts';
import { kindOf, Kinds, type KindName, type ServedKind } from './kinds';
import { startNamespaceDeletion } from './namespace-deletion';
import { releaseKey, type InstanceContext } from './observe';
import { checkCache, reconcile } from './reconcile';

/** The caches of the instances and their Releases, by kind. */
export interface InstanceCaches {
  kinds: Kinds;
  releasesOf(kind: KindName): Release[];
}

/** Keeps a Release for each instance of the catalog's kinds. `onChange` is told the kind of each that changes. */
export function startInstances(
  app: App,
  entries: Cache<CatalogEntry>,
  crds: Cache<CustomResourceDefinition>,
  onChange: (kind: KindName) => void,
): InstanceCaches {
  const releases = app.watch(Releases, { optional: true, labelSelector: INSTANCE_LABEL.name });
  const linkedTo = releases.index((release) =>
    linked(release).flatMap((address) => [formatAddress(address), kindKey(address)]),
  );
  const recorder = new EventRecorder(app.client, {
    component: `belay-${app.name}`,
    instance: app.replicas.self,
    log: app.log,
  });
  app.onDrain((deadline) => recorder.flush(deadline));

  const enqueue = (address: InstanceAddress): void => queue.add(formatAddress(address));
  const kinds: Kinds = new Kinds(app, crds, {
    onInstance(address) {
      enqueue(address);
      enqueueNamespaceDeletion();
      onChange(address);
    },
    onKind(kind) {
      const served = kinds.get(kind);
      [...linkedTo(kindKey(kind)).flatMap(linked), ...(served ? addressesOf(served) : [])].forEach(enqueue);
      onChange(kind);
    },
  });
  const ownNamespace = new OwnNamespace(app);
  const enqueueNamespaceDeletion = startNamespaceDeletion(app, ownNamespace, kinds);
  const context: InstanceContext = {
    app,
    recorder,
    kinds,
    entries,
    releases,
    releasesLinkedTo: (address) => linkedTo(formatAddress(address)),
    ownNamespace,
  };

  const queue = app.queue({
    name: 'instances',
    keys: () => [...releases.all().flatMap(linked), ...kinds.all().flatMap(addressesOf)].map(formatAddress),
    logFields(key) {
      const address = parseAddress(key);
      const release = releaseKey(context, address, kinds.get(address)?.crd);
      return release ? { release: formatKey(release) } : {};
    },
    checkCache: (key) => checkCache(context, parseAddress(key)),
    reconcile: (key, { log }) => reconcile(context, parseAddress(key), log),
  });

  releases.onChange((change) => {
    // A write that removes a Release's link concerns the instance that it had.
    for (const address of linked(change.object).concat(change.type === 'updated' ? linked(change.previous) : [])) {
      enqueue(address);
      onChange(address);
    }
  });
  entries.onChange((change) => {
    const { object } = change;
    if (change.type === 'updated' && offerOf(change.previous) === offerOf(object)) return;
    for (const served of kinds.all())
      if (entryNameOf(served.crd) === object.metadata.name) addressesOf(served).forEach(enqueue);
  });
  return { kinds, releasesOf: (kind) => linkedTo(kindKey(kind)) };
}

function linked(release: Release): InstanceAddress[] {
  const link = linkOf(release);
  return link ? [{ ...link, namespace: release.metadata.namespace }] : [];
}

function addressesOf({ crd, instances }: ServedKind): InstanceAddress[] {
  return instances.all().map(({ metadata: { namespace, name } }) => ({ ...kindOf(crd), namespace, name }));
}
