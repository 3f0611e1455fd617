import { expect, test } from 'vitest';
import { describeKept } from './kept';

test.each([
  ['v1', 'PersistentVolumeClaim', 'shop', 'data', 'kubectl -n shop delete persistentvolumeclaim data'],
  ['v1', 'Namespace', undefined, 'shop', 'kubectl delete namespace shop'],
  ['postgresql.cnpg.io/v1', 'Cluster', 'shop', 'db', 'kubectl -n shop delete cluster.postgresql.cnpg.io db'],
  ['example.com/v1', 'Role', undefined, "a'; reboot", `kubectl delete role.example.com 'a'\\''; reboot'`],
  ['example.com/v1', 'Role', undefined, '--all', 'kubectl delete role.example.com/--all'],
])('the command for a kept %s %s in %s named %s deletes only that', (apiVersion, kind, namespace, name, command) => {
  expect(describeKept([{ apiVersion, kind, namespace, name }], {}).split('run: ')[1]).toBe(command);
});

test('the command for an object in a remote cluster says where to run it', () => {
  const kubeConfig = { namespace: 'shop', name: 'edge', key: 'value' };
  expect(describeKept([{ apiVersion: 'v1', kind: 'Namespace', name: 'shop' }], { kubeConfig })).toContain(
    "run in the kubeconfig's cluster, not in this one: kubectl delete namespace shop",
  );
});
