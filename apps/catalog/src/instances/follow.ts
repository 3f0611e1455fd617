import { Releases, type CatalogEntry, type Release } from '@belay/api';
import { done, requeueAfter, type App, type ReconcileContext, type Result } from '@belay/controller';
import { EventRecorder, formatKey, type Cache, type CustomResourceDefinition } from '@belay/k8s';
import { linkOf } from '@belay/releases';
import { entryNameOf, releasePrefixOf } from '../crd';
import { act } from './act';
import { decide, type Step } from './decide';
import { evacuateHome } from './evacuation';
import { formatAddress, kindKey, parseAddress, type Address } from './facts';
import { kindOf, Kinds, type Served } from './kinds';
import { glimpse, observe, releaseKey, type Caches } from './observe';

/** Keeps a Release for each instance of the catalog's kinds. */
export function followInstances(app: App, entries: Cache<CatalogEntry>, crds: Cache<CustomResourceDefinition>): void {
  const releases = app.watch(Releases, { optional: true });
  const linkedTo = releases.index((release) =>
    linked(release).flatMap((address) => [formatAddress(address), kindKey(address)]),
  );
  const recorder = new EventRecorder(app.client, {
    component: `belay-${app.name}`,
    instance: app.replicas.self,
    log: app.log,
  });
  app.onDrain((deadline) => recorder.flush(deadline));

  const wake = (address: Address): void => queue.add(formatAddress(address));
  const kinds: Kinds = new Kinds(app, crds, {
    onInstance(address) {
      wake(address);
      evacuation.wake();
    },
    onKind(kind) {
      const served = kinds.get(kind);
      [...linkedTo(kindKey(kind)).flatMap(linked), ...(served ? addressesOf(served) : [])].forEach(wake);
    },
  });
  const evacuation = evacuateHome(app, kinds);
  const caches: Caches = { kinds, entries, releases, releasesLinkedTo: (address) => linkedTo(formatAddress(address)) };

  /** Takes each kind of step at most once, so that a write that is refused or undone cannot keep a pass going. */
  async function look(key: string, { log }: ReconcileContext): Promise<Result> {
    if (evacuation.concerns(parseAddress(key).namespace)) return done;
    let facts = await observe(app, caches, parseAddress(key));
    const taken = new Set<Step['action']>();
    for (;;) {
      const steps = decide(facts);
      const step = steps.find(({ action }) => !taken.has(action));
      if (!step) {
        const isUnfinished = facts.fate === 'unclear' || steps.some(({ action }) => action !== 'report');
        return isUnfinished ? requeueAfter(app.settings.recheck) : done;
      }
      taken.add(step.action);
      const news = await act({ app, recorder, log }, facts, step);
      if (!news) return requeueAfter(0);
      facts = { ...facts, ...news };
    }
  }

  const queue = app.queue({
    name: 'instances',
    keys: () => [...releases.all().flatMap(linked), ...kinds.all().flatMap(addressesOf)].map(formatAddress),
    logFields(key) {
      const address = parseAddress(key);
      const release = releaseKey(caches, address, kinds.get(address)?.crd);
      return release ? { release: formatKey(release) } : {};
    },
    checkCache(key) {
      if (evacuation.concerns(parseAddress(key).namespace)) return done;
      const facts = glimpse(app, caches, parseAddress(key));
      return !facts || decide(facts).length === 0 ? done : undefined;
    },
    reconcile: look,
  });

  releases.onChange(({ object }) =>
    [...linked(object), ...kinds.all().flatMap((served) => wanting(served, object))].forEach(wake),
  );
  entries.onChange(({ object }) => {
    for (const served of kinds.all())
      if (entryNameOf(served.crd) === object.metadata.name) addressesOf(served).forEach(wake);
  });
}

function linked(release: Release): Address[] {
  const link = linkOf(release);
  return link ? [{ ...link, namespace: release.metadata.namespace }] : [];
}

function addressesOf({ crd, instances }: Served): Address[] {
  return instances.all().map(({ metadata: { namespace, name } }) => ({ ...kindOf(crd), namespace, name }));
}

/** The instance of this kind whose Release would have that one's name. */
function wanting({ crd, instances }: Served, { metadata: { namespace, name } }: Release): Address[] {
  const prefix = releasePrefixOf(crd);
  const address = { ...kindOf(crd), namespace, name: name.slice(prefix.length) };
  return name.startsWith(prefix) && instances.cached(address) ? [address] : [];
}
