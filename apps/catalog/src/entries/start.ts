import type { CatalogEntry } from '@belay/api';
import type { App } from '@belay/controller';
import type { Cache, CustomResourceDefinition } from '@belay/k8s';
import { crdNameOf } from '../crd';
import { ChartSchemas } from './chart-schemas';
import { reconcile } from './reconcile';

/** Keeps a CRD for each CatalogEntry. */
export function startEntries(app: App, entries: Cache<CatalogEntry>, crds: Cache<CustomResourceDefinition>): void {
  const schemas = new ChartSchemas(app);
  const queue = app.queue({
    name: 'entries',
    keys: () => entries.all().map(({ metadata }) => metadata.name),
    reconcile: (name, { log }) => reconcile(app, schemas, name, log),
  });
  const entriesFor = entries.index((entry) => [crdNameOf(entry)]);
  entries.onChange((change) => {
    const { name, generation } = change.object.metadata;
    if (change.type !== 'updated' || change.previous.metadata.generation !== generation) queue.add(name);
  });
  crds.onChange(({ object }) => entriesFor(object.metadata.name).forEach(({ metadata }) => queue.add(metadata.name)));
  schemas.onChange(entries, (name) => queue.add(name));
}
