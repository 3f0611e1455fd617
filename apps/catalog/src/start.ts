import { CATALOG_CRD, CatalogEntries } from '@belay/api';
import type { App } from '@belay/controller';
import { CustomResourceDefinitions } from '@belay/k8s';
import { withoutSchema } from './crd';
import { followEntries } from './entries/follow';
import { followInstances } from './instances/follow';
import { keepRoles } from './roles';

export function startCatalog(app: App): void {
  // Optional: instances must stay deletable when the CatalogEntry CRD is gone.
  const entries = app.watch(CatalogEntries, { optional: true });
  const crds = app.watch(CustomResourceDefinitions, { labelSelector: CATALOG_CRD.entry, trim: withoutSchema });
  followEntries(app, entries, crds);
  followInstances(app, entries, crds);
  keepRoles(app, crds);
}
