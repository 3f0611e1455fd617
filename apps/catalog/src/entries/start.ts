import { CatalogEntries, type CatalogEntry } from '@belay/api';
import type { App } from '@belay/controller';
import { approvalNameOf } from '@belay/rollout';
import { crdNameOf } from '../crd';
import { kindKey } from '../instances/facts';
import type { KindName } from '../instances/kinds';
import { Refusals } from './actions/update-member';
import { ChartSchemas } from './chart-schemas';
import { watchApprovals, type EntryContext } from './observe';
import { checkCache, reconcile } from './reconcile';

type Caches = Pick<EntryContext, 'entries' | 'crds' | 'kinds' | 'releasesOf'>;

/** Keeps a CRD for each CatalogEntry, and rolls its changes out. Returns what enqueues the entries of a kind. */
export function startEntries(app: App, caches: Caches): (kind: KindName) => void {
  const { entries, crds } = caches;
  const [schemas, approvals] = [new ChartSchemas(app), watchApprovals(app)];
  const context = { ...caches, app, schemas, approvals, refusals: new Refusals() };
  const queue = app.queue({
    name: 'entries',
    keys: () => entries.all().map(({ metadata }) => metadata.name),
    checkCache: (name) => checkCache(context, name),
    reconcile: (name, { log }) => reconcile(context, name, log),
  });
  const enqueueBy = (keyOf: (entry: CatalogEntry) => string): ((key: string) => void) => {
    const lookUp = entries.index((entry) => [keyOf(entry)]);
    return (key) => lookUp(key).forEach(({ metadata }) => queue.add(metadata.name));
  };
  const byCrd = enqueueBy(crdNameOf);
  const byKind = enqueueBy(({ spec }) => kindKey(spec));
  const byApproval = enqueueBy(({ metadata }) => approvalNameOf(CatalogEntries.kind, metadata.name));

  // A status counts too: a check of the cache may have compared with the one before it.
  entries.onChange(({ object }) => queue.add(object.metadata.name));
  crds.onChange(({ object }) => byCrd(object.metadata.name));
  approvals.onChange(({ object }) => byApproval(object.metadata.name));
  schemas.onChange(entries, (name) => queue.add(name));
  return (kind) => byKind(kindKey(kind));
}
