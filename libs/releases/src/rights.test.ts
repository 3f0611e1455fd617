import { expect, test } from 'vitest';
import { explainDenial, storageRight } from './rights';

const ACCOUNT = 'system:serviceaccount:shop:default';
const USUAL = '--verb=get,list,watch,create,update,patch,delete';

test.each([
  [
    storageRight('shop'),
    'create secrets in namespace shop',
    ['-n shop create rolebinding belay-shop-default --clusterrole=admin'],
  ],
  [
    { verb: 'get', group: 'apps', resource: 'deployments', namespace: 'bank' },
    'get deployments.apps in namespace bank',
    [
      `-n bank create role belay-shop-default-deployments.apps ${USUAL} --resource=deployments.apps`,
      '-n bank create rolebinding belay-shop-default-deployments.apps --role=belay-shop-default-deployments.apps',
    ],
  ],
  [
    { verb: 'approve', group: '', resource: 'nodes/status' },
    'approve nodes/status in the cluster',
    [
      'create clusterrole belay-shop-default-nodes-status-approve --verb=approve --resource=nodes/status',
      'create clusterrolebinding belay-shop-default-nodes-status-approve --clusterrole=belay-shop-default-nodes-status-approve',
    ],
  ],
])('the lack of %j is named, with the commands that grant it', (right, lack, commands) => {
  const line = `kubectl ${commands.join(' && kubectl ')} --serviceaccount=shop:default`;
  expect(explainDenial(ACCOUNT, right)).toBe(
    `ServiceAccount shop/default may not ${lack}. To grant that, run: ${line}`,
  );
});

test("a user's name stays one word in a shell", () => {
  expect(explainDenial("o'neil|x", storageRight('shop'))).toContain(
    `rolebinding belay-o-neil-x --clusterrole=admin '--user=o'\\''neil|x'`,
  );
});

test('no command is made up for a user whose name is not known', () => {
  expect(explainDenial(undefined, storageRight('shop'))).toBe(
    "The kubeconfig's user may not create secrets in namespace shop. Grant it that right in its cluster.",
  );
});
