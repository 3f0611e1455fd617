import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { ConfigMaps, Unreachable } from '@belay/k8s';
import { isSandboxKubeconfig, LOOPBACK, writeKubeconfig } from '@belay/sandbox';
import { connect } from 'nats';
import { expect, onTestFinished, test } from 'vitest';
import { startRegistry, testChart, useWorld } from '../harness';

const world = useWorld();

async function whileTaken(url, work) {
  const squatter = createServer((socket) => socket.destroy());
  await once(squatter.listen(Number(new URL(url).port), LOOPBACK), 'listening');
  await work().finally(() => squatter.close());
}

async function withNats(url, work) {
  const connection = await connect({ servers: url, reconnect: false });
  return work(await connection.jetstreamManager()).finally(() => connection.close());
}

test('the API server comes back on its port with its data, and says so when the port is taken', async () => {
  const key = { namespace: await world.namespace(), name: 'kept' };
  const { metadata } = await world.client.create(ConfigMaps, { metadata: key });

  await world.plane.stopApiServer();
  await expect(world.client.get(ConfigMaps, key)).rejects.toBeInstanceOf(Unreachable);
  await whileTaken(world.plane.server, () =>
    expect(world.plane.startApiServer()).rejects.toThrow(/kube-apiserver exited .*address already in use/s),
  );
  await world.plane.startApiServer();

  expect((await world.client.get(ConfigMaps, key)).metadata.uid).toBe(metadata.uid);
});

test('a tenant is admin in its own namespace and nothing in another', async () => {
  const [own, other] = [await world.namespace({ tenant: true }), await world.namespace()];
  const tenant = world.client.as(`system:serviceaccount:${own}:default`);
  const may = (namespace) => tenant.can({ verb: 'create', group: 'apps', resource: 'deployments', namespace });
  expect([await may(own), await may(other)]).toEqual([true, false]);
});

test("the sandbox's kubeconfig is still known after kubectl has rewritten it", async () => {
  const kubeconfig = writeKubeconfig(join(world.dir, 'rewritten'), world.plane.access());
  await world.run('kubectl', ['config', 'set-context', '--current', '--namespace', 'shop'], { kubeconfig });
  expect(isSandboxKubeconfig(readFileSync(kubeconfig, 'utf8'))).toBe(true);
});

test('NATS keeps its streams across a restart, unless its store is wiped', async () => {
  const { nats } = world;
  const names = () => withNats(nats.url, ({ streams }) => streams.names().next());
  await withNats(nats.url, ({ streams }) => streams.add({ name: 'KEPT', subjects: ['kept'] }));

  await nats.stop();
  await expect(names()).rejects.toThrow('CONNECTION_REFUSED');
  await whileTaken(nats.url, () => expect(nats.restart()).rejects.toThrow('address already in use'));
  await nats.restart();
  expect(await names()).toEqual(['KEPT']);

  await nats.restart({ wipe: true });
  expect(await names()).toEqual([]);
});

test('helm reads a chart from the HTTP repository and from the registry', async () => {
  const chart = await testChart({ version: '1.2.3' });
  const [http, oci] = [await world.publish(chart), await world.push(chart)];
  const repository = await world.repository();
  await repository.stop();
  await expect(fetch(repository.url)).rejects.toThrow('fetch failed');
  await repository.start();

  expect(await world.helm('show', 'chart', 'app', '--repo', http.repository)).toContain('version: 1.2.3');
  expect(await world.helm('show', 'chart', `${oci.repository}/app`, '--plain-http')).toContain('version: 1.2.3');
  expect([repository.count('index.yaml'), repository.count('app-1.2.3.tgz')]).toEqual([1, 1]);
});

test('a registry can ask for TLS and a login', async () => {
  const { tls } = world.plane;
  const registry = await startRegistry({
    dir: join(world.dir, 'private'),
    tls,
    auth: { username: 'me', password: 'pw' },
  });
  onTestFinished(() => registry.stop());
  const push = ['push', world.chartFile(await testChart()), `oci://${registry.host}/charts`, '--ca-file', tls.certFile];

  await expect(world.helm(...push)).rejects.toThrow(/credential|unauthorized/i);
  const login = ['registry', 'login', registry.host, '--ca-file', tls.certFile, '--username', 'me', '--password-stdin'];
  await world.run('helm4', login, { input: 'pw' });
  await world.helm(...push);
});
