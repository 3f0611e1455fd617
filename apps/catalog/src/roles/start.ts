import type { App } from '@belay/controller';
import type { Cache, CustomResourceDefinition } from '@belay/k8s';
import { ROLES, type RoleName } from './decide';
import { checkCache, RolesWithRules, reconcile } from './reconcile';

/** Gives the catalog itself, and tenants, their permissions on the kinds that it made. */
export function startRoles(app: App, crds: Cache<CustomResourceDefinition>): void {
  const names = Object.keys(ROLES);
  // Each role has its own watch, because the catalog's permission is limited to their names.
  const caches = new Map(
    names.map((name) => [name, app.watch(RolesWithRules, { fieldSelector: `metadata.name=${name}` })]),
  );
  const queue = app.queue({
    name: 'roles',
    keys: () => names,
    checkCache: (name) => checkCache(caches.get(name)?.cached({ name }), name as RoleName, crds.all()),
    reconcile: (name) => reconcile(app.client, name as RoleName),
  });
  crds.onChange(() => names.forEach(queue.add));
  for (const [name, cache] of caches) cache.onChange(() => queue.add(name));
}
