import type { KubeObject } from '@belay/k8s';

const READ = ['get', 'list', 'watch'];

/** Belay's chart makes these empty, and binds or aggregates them. The catalog only ever fills in their rules. */
export const ROLES = {
  'belay-catalog-instances': { instances: [...READ, 'patch'], status: ['patch'] },
  'belay-catalog-edit': {
    instances: [...READ, 'create', 'update', 'patch', 'delete', 'deletecollection'],
    status: ['get'],
  },
  'belay-catalog-view': { instances: READ, status: ['get'] },
};

export type RoleName = keyof typeof ROLES;

/**
 * The rules come from the CRDs and not the entries, so that a permission lasts exactly as long as the kind that it is
 * for.
 */
export function rulesOf(role: RoleName, crds: readonly KubeObject[]): object[] {
  return crds
    .map(({ metadata }) => metadata.name)
    .sort()
    .flatMap((name) => {
      const [plural, ...domain] = name.split('.');
      const apiGroups = [domain.join('.')];
      return [
        { apiGroups, resources: [plural], verbs: ROLES[role].instances },
        { apiGroups, resources: [`${plural}/status`], verbs: ROLES[role].status },
      ];
    });
}
