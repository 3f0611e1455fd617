import { CATALOG_CRD, CatalogEntries } from '@belay/api';
import type { App } from '@belay/controller';
import { CustomResourceDefinitions } from '@belay/k8s';
import { withoutSchema } from './crd';
import { startEntries } from './entries/start';
import { startInstances } from './instances/start';
import { startRoles } from './roles/start';

export function startCatalog(app: App): void {
  // The watch is optional, because instances must stay deletable when the CatalogEntry CRD is gone.
  const entries = app.watch(CatalogEntries, { optional: true });
  const crds = app.watch(CustomResourceDefinitions, { labelSelector: CATALOG_CRD.entry, trim: withoutSchema });
  const instances = startInstances(app, entries, crds, (kind) => enqueueEntriesOf(kind));
  const enqueueEntriesOf = startEntries(app, { entries, crds, ...instances });
  startRoles(app, crds);
}
