import type { Permission } from '@belay/api';
import { groupOf } from '@belay/helm';
import { at, listAt, type ChartObject } from './object';

const RBAC = 'rbac.authorization.k8s.io';
/** Each permission costs a request, and the product of a role's lists has no bound. */
const MAX_GRANTED = 1000;

export function isRole({ ref }: ChartObject): boolean {
  return groupOf(ref) === RBAC && ['Role', 'ClusterRole'].includes(ref.kind);
}

/** The permission that lets an identity write a role or a binding that grants more than it has itself. */
export function permissionToGrant({ ref: { kind, namespace }, body }: ChartObject): Permission {
  const bound = at(body, 'roleRef.kind');
  const resource = (bound ?? kind) === 'Role' ? 'roles' : 'clusterroles';
  return { verb: bound ? 'bind' : 'escalate', group: RBAC, resource, ...(namespace && { namespace }) };
}

/** What a role grants, and on which names. Without `permissionToGrant`, whoever writes the role must have it all. */
export function grantedBy({ ref: { namespace }, body }: ChartObject): { permission: Permission; names: string[] }[] {
  const granted: ReturnType<typeof grantedBy> = [];
  for (const rule of listAt(body, 'rules')) {
    const texts = (field: string): string[] => listAt(rule, field).filter((each) => typeof each === 'string');
    for (const group of texts('apiGroups')) {
      for (const resource of texts('resources')) {
        for (const verb of texts('verbs')) {
          const permission = { verb, group, resource, ...(namespace && { namespace }) };
          if (granted.push({ permission, names: texts('resourceNames') }) === MAX_GRANTED) return granted;
        }
      }
    }
  }
  return granted;
}
