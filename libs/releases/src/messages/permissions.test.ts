import { INSTANCE_LABEL, type Release } from '@belay/api';
import { describe, expect, test } from 'vitest';
import { accessDenied, storagePermission } from './permissions';

const explainDenial = (...given: Parameters<typeof accessDenied>) => accessDenied(...given).message;

const ACCOUNT = 'system:serviceaccount:shop:helm';
const USUAL = '--verb=get,list,watch,create,update,patch,delete';

test.each([
  [
    storagePermission('shop'),
    'create secrets in namespace shop',
    ['-n shop create rolebinding belay-shop-helm --clusterrole=admin'],
  ],
  [
    { verb: 'get', group: 'apps', resource: 'deployments', namespace: 'bank' },
    'get deployments.apps in namespace bank',
    [
      `-n bank create role belay-shop-helm-deployments.apps ${USUAL} --resource=deployments.apps`,
      '-n bank create rolebinding belay-shop-helm-deployments.apps --role=belay-shop-helm-deployments.apps',
    ],
  ],
  [
    { verb: 'approve', group: '', resource: 'nodes/status' },
    'approve nodes/status in the cluster',
    [
      'create clusterrole belay-shop-helm-nodes-status-approve --verb=approve --resource=nodes/status',
      'create clusterrolebinding belay-shop-helm-nodes-status-approve --clusterrole=belay-shop-helm-nodes-status-approve',
    ],
  ],
])('the lack of %j is named, with the commands that grant it', (permission, lack, commands) => {
  const line = `kubectl ${commands.join(' && kubectl ')} --serviceaccount=shop:helm`;
  expect(explainDenial(ACCOUNT, permission)).toBe(
    `ServiceAccount shop/helm may not ${lack}. To grant that, run: ${line}`,
  );
});

test("a user's name stays one word in a shell", () => {
  expect(explainDenial("o'neil|x", storagePermission('shop'))).toContain(
    `rolebinding belay-o-neil-x --clusterrole=admin '--user=o'\\''neil|x'`,
  );
});

test('no command is made up for a user whose name is not known', () => {
  expect(explainDenial(undefined, storagePermission('shop'))).toBe(
    "The kubeconfig's user may not create secrets in namespace shop. Grant it that permission in its cluster.",
  );
});

describe('the default ServiceAccount', () => {
  const DEFAULT = 'system:serviceaccount:shop:default';
  const release = (metadata = {}, spec = {}) =>
    ({ metadata: { namespace: 'shop', name: 'web', ...metadata }, spec }) as Release;
  const commandsIn = (message: string) => message.split('To grant that, run: ')[1]?.split(' && ');

  test('is granted nothing: the Release gets an account of its own, with all that it needs', () => {
    const message = explainDenial(DEFAULT, { verb: 'get', group: '', resource: 'nodes' }, release());
    expect(commandsIn(message)).toEqual([
      'kubectl -n shop create serviceaccount belay-web',
      'kubectl -n shop create rolebinding belay-shop-belay-web --clusterrole=admin --serviceaccount=shop:belay-web',
      `kubectl create clusterrole belay-shop-belay-web-nodes ${USUAL} --resource=nodes`,
      'kubectl create clusterrolebinding belay-shop-belay-web-nodes --clusterrole=belay-shop-belay-web-nodes --serviceaccount=shop:belay-web',
      `kubectl -n shop patch releases.belay.dev web --type=merge -p '{"spec":{"serviceAccountName":"belay-web"}}'`,
    ]);
  });

  test.each([
    ['a HelmRelease', undefined, 'belay.'],
    ['a remote Release', release({}, { kubeConfig: {} }), 'belay.'],
    ['a Release of another namespace', release({ namespace: 'bank' }), 'belay.'],
    ["an instance's Release", release({ labels: { [INSTANCE_LABEL.kind]: 'Web' } }), 'belay in the CatalogEntry.'],
  ])('of %s is replaced by hand', (_whose, refused, advice) => {
    const message = explainDenial(DEFAULT, storagePermission('shop'), refused);
    expect(message).toContain(`serviceAccountName: ${advice}`);
    expect(commandsIn(message)).toEqual([
      'kubectl -n shop create serviceaccount belay',
      'kubectl -n shop create rolebinding belay-shop-belay --clusterrole=admin --serviceaccount=shop:belay',
    ]);
  });
});
