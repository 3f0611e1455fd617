import { expect, test } from 'vitest';
import { grantedBy, isRole, permissionToGrant } from './permissions';

const RBAC = 'rbac.authorization.k8s.io';
const rbac = (kind, body = {}, group = RBAC) => ({
  ref: { apiVersion: `${group}/v1`, kind, name: 'web', ...(!kind.startsWith('Cluster') && { namespace: 'shop' }) },
  body,
});

test('only a Role and a ClusterRole of RBAC are roles', () => {
  const objects = [rbac('Role'), rbac('ClusterRole'), rbac('RoleBinding'), rbac('Role', {}, 'iam.example.com')];
  expect(objects.map(isRole)).toEqual([true, true, false, false]);
});

test.each([
  ['Role', undefined, { verb: 'escalate', resource: 'roles', namespace: 'shop' }],
  ['ClusterRole', undefined, { verb: 'escalate', resource: 'clusterroles' }],
  ['RoleBinding', 'Role', { verb: 'bind', resource: 'roles', namespace: 'shop' }],
  ['RoleBinding', 'ClusterRole', { verb: 'bind', resource: 'clusterroles', namespace: 'shop' }],
  ['ClusterRoleBinding', 'ClusterRole', { verb: 'bind', resource: 'clusterroles' }],
])('a %s that binds %s is written with %j', (kind, bound, permission) => {
  expect(permissionToGrant(rbac(kind, { roleRef: { kind: bound } }))).toStrictEqual({ group: RBAC, ...permission });
});

test('a role grants each verb on each resource, in its own scope, and an odd rule grants nothing', () => {
  const rules = [
    { apiGroups: ['apps'], resources: ['deployments'], verbs: ['get', 5, 'list'], resourceNames: ['web'] },
    { nonResourceURLs: ['/healthz'], verbs: ['get'] },
    'odd',
  ];
  const granted = (scope) =>
    ['get', 'list'].map((verb) => ({
      permission: { verb, group: 'apps', resource: 'deployments', ...scope },
      names: ['web'],
    }));
  expect(grantedBy(rbac('Role', { rules }))).toStrictEqual(granted({ namespace: 'shop' }));
  expect(grantedBy(rbac('ClusterRole', { rules }))).toStrictEqual(granted({}));
});

test('only so much of a huge role is asked about', () => {
  const many = Array.from({ length: 11 }, (_, index) => `word${index}`);
  expect(grantedBy(rbac('Role', { rules: [{ apiGroups: many, resources: many, verbs: many }] }))).toHaveLength(1000);
});
