import { isDeepStrictEqual } from 'node:util';
import { CATALOG_CRD } from '@belay/api';
import { done, type App } from '@belay/controller';
import {
  CustomResourceDefinitions,
  metadataOnly,
  objectMetaSchema,
  type Cache,
  type CustomResourceDefinition,
  type Kind,
  type KubeObject,
} from '@belay/k8s';
import * as z from 'zod';

const READ = ['get', 'list', 'watch'];

/** Belay's chart makes these empty, and binds or aggregates them. The catalog only ever fills in their rules. */
const ROLES: Record<string, { instances: string[]; status: string[] }> = {
  'belay-catalog-instances': { instances: [...READ, 'patch'], status: ['patch'] },
  'belay-catalog-edit': {
    instances: [...READ, 'create', 'update', 'patch', 'delete', 'deletecollection'],
    status: ['get'],
  },
  'belay-catalog-view': { instances: READ, status: ['get'] },
};

const roleSchema = z.object({ metadata: objectMetaSchema, rules: z.array(z.unknown()).nullish() });

const ClusterRoles: Kind<z.infer<typeof roleSchema>> = {
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind: 'ClusterRole',
  plural: 'clusterroles',
  namespaced: false,
  schema: roleSchema,
};

/** From the CRDs, not the entries: a right lasts exactly as long as the kind that it is for. */
function rulesOf(role: string, crds: readonly KubeObject[]): object[] {
  return crds
    .map(({ metadata }) => metadata.name)
    .sort()
    .flatMap((name) => {
      const [plural, ...domain] = name.split('.');
      const apiGroups = [domain.join('.')];
      return [
        { apiGroups, resources: [plural], verbs: ROLES[role]?.instances },
        { apiGroups, resources: [`${plural}/status`], verbs: ROLES[role]?.status },
      ];
    });
}

/** Gives the catalog itself, and tenants, their rights on the kinds that it made. A role that is not there is left out. */
export function keepRoles(app: App, crds: Cache<CustomResourceDefinition>): void {
  const { client } = app;
  const names = Object.keys(ROLES);
  // One watch for each, which a right that is limited to their names allows.
  const caches = new Map(
    names.map((name) => [name, app.watch(ClusterRoles, { fieldSelector: `metadata.name=${name}` })]),
  );

  const queue = app.queue({
    name: 'roles',
    keys: () => names,
    checkCache(name) {
      const role = caches.get(name)?.cached({ name });
      return !role || isDeepStrictEqual(role.rules ?? [], rulesOf(name, crds.all())) ? done : undefined;
    },
    async reconcile(name) {
      const role = await client.get(ClusterRoles, { name });
      const made = await client.list(metadataOnly(CustomResourceDefinitions), { labelSelector: CATALOG_CRD.entry });
      const rules = rulesOf(name, made);
      // After a conflict the list may be older than the other writer's. That write wakes this loop again.
      if (role) {
        await client.patch(ClusterRoles, role, (live) =>
          live.metadata.resourceVersion === role.metadata.resourceVersion ? { ...live, rules } : undefined,
        );
      }
      return done;
    },
  });
  crds.onChange(() => names.forEach(queue.add));
  for (const [name, cache] of caches) cache.onChange(() => queue.add(name));
}
