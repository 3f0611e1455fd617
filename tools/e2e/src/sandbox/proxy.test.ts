import { Cache, Client, ConfigMaps, Connection, Unreachable } from '@belay/k8s';
import { beforeEach, expect, onTestFinished, test } from 'vitest';
import { eventually, startProxy, testChart, useWorld } from '../harness';

const world = useWorld();
let proxy, client, namespace;

beforeEach(async () => {
  namespace = await world.namespace({ tenant: true });
  proxy = await world.startProxy();
  client = new Client(Connection.load({ kubeconfig: proxy.kubeconfig }), { fieldManager: 'test' });
  return () => client.connection.close();
});

const CREATE = { verb: 'create', resource: 'configmaps' };
const create = (name, through = client) => through.create(ConfigMaps, { metadata: { namespace, name } });
const stored = async () => (await world.client.list(ConfigMaps, { namespace })).map(({ metadata }) => metadata.name);

async function watch() {
  const cache = new Cache(client, ConfigMaps, { namespace });
  const stopping = new AbortController();
  const watches = proxy.count({ verb: 'watch', status: 200 });
  const running = cache.run(stopping.signal);
  onTestFinished(() => (stopping.abort(), running));
  await eventually(() => proxy.count({ verb: 'watch', status: 200 }) > watches);
  return () => cache.all().map(({ metadata }) => metadata.name);
}

test.each(['helm3', 'helm4'])("%s's requests are told apart, and keep their impersonation", async (helm) => {
  const account = `system:serviceaccount:${namespace}:default`;
  const args = ['install', 'web', world.chartFile(await testChart()), '-n', namespace, '--kube-as-user', account];
  await world.run(helm, args, { kubeconfig: proxy.kubeconfig });
  await create('other');

  const secret = { namespace, name: 'sh.helm.release.v1.web.v1', fromHelm: true, impersonated: account };
  expect(proxy.requests({ resource: 'secrets', write: true })).toMatchObject([
    { ...secret, verb: 'create', status: 201, body: { metadata: { labels: { status: 'pending-install' } } } },
    { ...secret, verb: 'update', status: 200, body: { metadata: { labels: { status: 'deployed' } } } },
  ]);
  expect(proxy.requests({ fromHelm: false })).toMatchObject([{ ...CREATE, name: 'other' }]);
  await eventually(() =>
    expect(world.writes({ resource: 'configmaps' })).toMatchObject([
      { name: 'web', user: 'admin', impersonated: account, status: 201 },
      { name: 'other', user: 'admin', impersonated: undefined, status: 201 },
    ]),
  );
});

test('a held request takes effect only when released, and others overtake it', async () => {
  const hold = proxy.hold(CREATE);
  const first = create('first');
  expect(await hold.arrived).toMatchObject({ name: 'first', status: undefined });

  await create('second');
  expect(await stored()).toEqual(['second']);
  hold.release();

  await first;
  expect(await stored()).toEqual(['first', 'second']);
});

test('a request whose reply is held has taken effect', async () => {
  const order = [];
  const hold = proxy.holdReply(CREATE);
  const request = create('web').then(() => order.push('replied'));
  await hold.arrived;

  expect(await stored()).toEqual(['web']);
  order.push('released');
  hold.release();

  await request;
  expect(order).toEqual(['released', 'replied']);
});

test('a rule skips and catches as many requests as it is told to', async () => {
  const rule = proxy.fail(CREATE, { status: 409, skip: 1, times: 2 });
  const outcomes = [];
  for (const name of ['a', 'b', 'c', 'd'])
    outcomes.push(
      await create(name).then(
        () => 201,
        (error) => error.status,
      ),
    );

  expect(outcomes).toEqual([201, 409, 409, 201]);
  expect(rule.caught.map(({ name }) => name)).toEqual(['b', 'c']);
  expect(await stored()).toEqual(['a', 'd']);
});

test('a lasting rule ends when it is released', async () => {
  const rule = proxy.fail(CREATE, { times: Infinity });
  for (const name of ['a', 'b']) await expect(create(name)).rejects.toMatchObject({ status: 500 });
  rule.release();
  await create('c');
  expect(await stored()).toEqual(['c']);
});

test.each([
  ['drop', []],
  ['loseReply', ['web']],
])('after %s the client has no answer, and the cluster has %j', async (fault, names) => {
  proxy[fault](CREATE, { times: Infinity });
  await expect(create('web')).rejects.toBeInstanceOf(Unreachable);
  expect(await stored()).toEqual(names);
});

test.each([
  ['crashBefore', []],
  ['crashAfter', ['web']],
])('%s kills the client at a moment when the cluster has %j', async (fault, names) => {
  let atCrash;
  const rule = proxy[fault](CREATE, async () => {
    atCrash = await stored();
    kubectl.kill('SIGKILL');
    await ended;
  });
  const kubectl = world.run('kubectl', ['create', 'configmap', 'web', '-n', namespace], {
    kubeconfig: proxy.kubeconfig,
  });
  const ended = kubectl.catch((error) => error);
  await rule.arrived;

  expect(atCrash).toEqual(names);
  expect((await ended).signal).toBe('SIGKILL');
  expect(await stored()).toEqual(names);
});

test('the events of open and later watches are held back, and none is lost', async () => {
  const earlier = await watch();
  const hold = proxy.holdEvents({ resource: 'configmaps' });
  const later = await watch();

  await create('a');
  await eventually(() => hold.caught.length === 2);
  await create('b');
  expect([earlier(), later()]).toEqual([[], []]);
  hold.release();

  await eventually(() => expect([earlier(), later()].flat()).toEqual(['a', 'b', 'a', 'b']));
});

test('a cut watch is broken for its client, which opens another', async () => {
  const cached = await watch();
  expect(proxy.cutWatches({ resource: 'secrets' })).toBe(0);
  expect(proxy.cutWatches({ resource: 'configmaps' })).toBe(1);

  await create('a');

  await eventually(() => expect(cached()).toEqual(['a']));
  await eventually(() => proxy.count({ verb: 'watch' }) === 2);
});

test('a black hole swallows requests and events, and all works again after it', async () => {
  const cached = await watch();
  const hole = proxy.blackHole();
  const args = ['create', 'configmap', 'lost', '-n', namespace];
  const lost = world.run('kubectl', args, { kubeconfig: proxy.kubeconfig }).catch((error) => error);
  await create('direct', world.client);
  await eventually(() => expect(hole.caught.map(({ verb }) => verb).sort()).toEqual(['create', 'watch']));
  expect(cached()).toEqual([]);
  hole.release();

  expect((await lost).stderr).toMatch(/EOF|reset/);
  await eventually(() => expect(cached()).toEqual(['direct']));
});

test('a match on a field that requests do not have is an error, not a count of zero', async () => {
  const own = await startProxy(world.plane);
  own.hold({ resources: 'configmaps' });
  await world.run('kubectl', ['get', '--raw', '/version'], { kubeconfig: own.kubeconfig }).catch(() => {});

  expect(() => own.count({ method: 'GET' })).toThrow('Cannot match on "method"');
  await expect(own.stop()).rejects.toMatchObject({ cause: { message: expect.stringContaining('"resources"') } });
});
