import { once } from 'node:events';
import { createServer, type AddressInfo, type Server } from 'node:net';
import { AddressGuard } from '@belay/k8s';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Clusters } from './clusters';

/** Encoded as in a Secret. */
function kubeconfigFor(listener: Server, token: string): string {
  const kubeconfig = {
    'current-context': 'a',
    contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
    clusters: [{ name: 'a', cluster: { server: `https://127.0.0.1:${(listener.address() as AddressInfo).port}` } }],
    users: [{ name: 'a', user: { token } }],
  };
  return btoa(JSON.stringify(kubeconfig));
}

test.each([
  ['shop', 'InvalidKubeConfig', 'Secret shop/edge is refused: 127.0.0.1 is a link-local', false],
  ['ops', 'ClusterUnreachable', 'it hung up', true],
])('a refused address in a kubeconfig of namespace %s gives %s', async (namespace, reason, message, isDialled) => {
  let dialled = false;
  const listener = createServer((socket) => void ((dialled = true), socket.destroy()));
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void listener.close());
  // One object serves as the Secret and as the namespace kube-system.
  const object = { metadata: { uid: crypto.randomUUID() }, data: { value: kubeconfigFor(listener, 'a') } };
  const local: any = { get: () => Promise.resolve(object) };
  // Loopback stands in for the refused range.
  const guard = new AddressGuard({ refuses: (host) => host === '127.0.0.1' });
  const clusters = new Clusters(local, 'test', { namespace: 'ops', trustedNamespaces: ['ops'] }, guard);

  const location: any = { access: { kubeConfig: { namespace, name: 'edge', key: 'value' } } };
  expect(await clusters.use(location, () => Promise.resolve({}))).toMatchObject({
    failure: { reason, message: expect.stringContaining(message) },
  });
  expect(dialled).toBe(isDialled);
});

test('the connection of a kubeconfig that was rotated is dropped once it has been idle', async () => {
  const listener = createServer((socket) => socket.destroy());
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void listener.close());
  const now = vi.spyOn(performance, 'now');
  onTestFinished(() => now.mockRestore());
  const object = { metadata: { uid: crypto.randomUUID() }, data: { value: '' } };
  const local: any = { get: () => Promise.resolve(object) };
  const clusters = new Clusters(local, 'test', { namespace: 'ops', trustedNamespaces: ['ops'] });
  const location: any = { access: { kubeConfig: { namespace: 'ops', name: 'edge', key: 'value' } } };

  for (const hour of [1, 2]) {
    now.mockReturnValue(hour * 3_600_000);
    object.data.value = kubeconfigFor(listener, `token-${hour}`);
    await clusters.use(location, () => Promise.resolve({}));
  }
  expect((clusters as any).connections.size).toBe(1);
});
