import { getEventListeners } from 'node:events';
import { expect, test } from 'vitest';
import { MAX_SOCKETS } from '../connection/agent';
import { ApiError, Unreachable } from '../errors';
import { ConfigMaps } from '../kinds';
import { scriptedServer, stored, type Script } from '../scripted-server.fixture';
import { Client } from './client';

const key = { namespace: 'shop', name: 'web' };
const failureOf = (call: Promise<unknown>) => call.then(() => undefined).catch((error) => error);

async function warmUp({ client, next }: Script) {
  const call = client.get(ConfigMaps, key);
  const exchange = await next();
  exchange.reply(200, stored('web', '1'));
  await call;
  return exchange.request;
}

test("the server's path prefix is kept, a name is encoded, and no token goes over plain HTTP", async () => {
  const { client, next } = await scriptedServer('/clusters/a/');
  void failureOf(client.get(ConfigMaps, { namespace: 'shop', name: 'a?b#c d' }));
  const { request } = await next();
  expect(request.url).toBe('/clusters/a/api/v1/namespaces/shop/configmaps/a%3Fb%23c%20d');
  expect(request.headers.authorization).toBeUndefined();
});

test.each(['', '.', '..', 'a/status', '%2e%2e'])('the name %j is refused before any request', async (name) => {
  const { client, exchanges } = await scriptedServer();
  await expect(client.delete(ConfigMaps, { namespace: 'shop', name })).rejects.toThrow('cannot be the name');
  await expect(client.list(ConfigMaps, { namespace: name })).rejects.toThrow('cannot be the namespace');
  await expect(client.discover(`apps/${name}`, 'Deployment')).rejects.toThrow('cannot be an API version');
  expect(exchanges).toEqual([]);
});

test('a download gives the bytes as they came, up to its limit', async () => {
  const { client, next } = await scriptedServer();
  const content = Buffer.from([0x1f, 0x8b, 0xff]);
  const whole = client.download('/proxy/chart.tgz', 3);
  (await next()).response.end(content);
  expect(await whole).toEqual(content);
  const tooLarge = expect(client.download('/proxy/chart.tgz', 2)).rejects.toThrow('too large');
  (await next()).response.end(content);
  await tooLarge;
});

test('a label value cannot add a term to a selector', async () => {
  const { client } = await scriptedServer();
  await expect(client.list(ConfigMaps, { labels: { name: 'a,owner!=helm' } })).rejects.toThrow('Cannot select by');
});

test('calls share a socket, and leave no listener on their signal', async () => {
  const script = await scriptedServer();
  const { socket } = await warmUp(script);
  const { signal } = new AbortController();
  const call = script.client.get(ConfigMaps, key, { signal });
  const second = await script.next();
  second.reply(404);
  await call;
  expect(second.request.socket).toBe(socket);
  expect(getEventListeners(signal, 'abort')).toEqual([]);
});

test('with the pool full a call queues and can be aborted, while a watch and a fork get through', async () => {
  const { client, next, exchanges } = await scriptedServer();
  for (let n = 0; n < MAX_SOCKETS; n++) void failureOf(client.get(ConfigMaps, key));
  for (let n = 0; n < MAX_SOCKETS; n++) await next();
  const stop = new AbortController();
  const queued = failureOf(client.request({ method: 'GET', path: '/queued', signal: stop.signal }));

  const { signal } = new AbortController();
  void failureOf(client.transport.stream({ method: 'GET', path: '/watch', signal }).next());
  expect((await next()).request.url).toBe('/watch');
  const fork = client.connection.fork();
  void failureOf(new Client(fork, { fieldManager: 'test' }).request({ method: 'GET', path: '/fork' }));
  expect((await next()).request.url).toBe('/fork');
  fork.close();

  stop.abort(new Error('stop'));
  expect(await queued).toBe(stop.signal.reason);
  expect(exchanges).toHaveLength(MAX_SOCKETS + 2);
});

test('a kept-alive socket that the server closed is no error', async () => {
  const script = await scriptedServer();
  await warmUp(script);
  const call = script.client.get(ConfigMaps, key);
  (await script.next()).response.destroy();
  (await script.next()).reply(200, stored('web', '2'));
  expect((await call)?.metadata.resourceVersion).toBe('2');
});

test('a write that could act twice is not sent again', async () => {
  const script = await scriptedServer();
  await warmUp(script);
  const call = failureOf(script.client.delete(ConfigMaps, key));
  (await script.next()).response.destroy();
  expect(await call).toBeInstanceOf(Unreachable);
  expect(script.exchanges).toHaveLength(2);
});

test.each([429, 503])('a %i is retried after the wait that it asks for', async (status) => {
  const { client, next, skipWait } = await scriptedServer();
  const call = client.get(ConfigMaps, key);
  (await next()).reply(status, {}, { 'retry-after': '2' });
  expect(await skipWait(5000)).toBe(2000);
  (await next()).reply(200, stored('web', '1'));
  expect(await call).toEqual(stored('web', '1'));
});

test.each([
  ['asks for no retry', {}],
  ['asks for a wait beyond the deadline', { 'retry-after': '3600' }],
])('a 503 that %s is an error at once', async (_what, headers) => {
  const { client, next } = await scriptedServer();
  const call = failureOf(client.get(ConfigMaps, key));
  (await next()).reply(503, {}, headers);
  expect(await call).toBeInstanceOf(ApiError);
});

test('an answer that never ends meets the deadline', async () => {
  const { client, next, clock } = await scriptedServer();
  const call = failureOf(client.get(ConfigMaps, key));
  const { response } = await next();
  await new Promise((resolve) => response.write('{', resolve));
  await clock.advance(60_000);
  expect(await call).toMatchObject({ name: 'Unreachable', message: expect.stringContaining('within 60s') });
});

test.each([
  ['is not JSON', '200 OK\r\nContent-Length: 7\r\n\r\nhunter2'],
  ['breaks off', '200 OK\r\nContent-Length: 70\r\n\r\nhunter2'],
  ['switches protocols', '101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: hunter2\r\n\r\n'],
])('an answer that %s is an error that does not quote it', async (_what, answer) => {
  const { client, next } = await scriptedServer();
  const call = failureOf(client.get(ConfigMaps, key));
  (await next()).request.socket.end(`HTTP/1.1 ${answer}`);
  expect(await call).toMatchObject({ name: 'Unreachable', message: expect.not.stringContaining('hunter2') });
});

test('a list whose snapshot expires between pages starts again', async () => {
  const { client, next } = await scriptedServer();
  const call = client.list(ConfigMaps);
  (await next()).reply(200, { metadata: { continue: 'more' }, items: [stored('old', '1')] });
  (await next()).reply(410);
  const again = await next();
  again.reply(200, { metadata: {}, items: [stored('new', '2')] });
  expect(await call).toEqual([stored('new', '2')]);
  expect(again.query.continue).toBeUndefined();
});

test('an API that is down is an error, not a kind that is served nowhere', async () => {
  const { client, next } = await scriptedServer();
  const call = failureOf(client.discoverAnyVersion('example.com', 'Widget'));
  (await next()).reply(200, { versions: [{ groupVersion: 'example.com/v1' }] });
  (await next()).reply(503);
  expect(await call).toMatchObject({ status: 503 });
});

test('closing a connection ends its calls and refuses later ones', async () => {
  const { client, next } = await scriptedServer();
  const call = failureOf(client.get(ConfigMaps, key));
  await next();
  client.connection.close();
  expect(await call).toBeInstanceOf(Unreachable);
  await expect(client.get(ConfigMaps, key)).rejects.toThrow('was closed');
});

test('a page of large objects is asked for again in parts, and pages grow again after them', async () => {
  const { client, next } = await scriptedServer();
  const list = client.list(ConfigMaps);
  const large = { ...stored('large', '1'), data: { a: 'a'.repeat(2 ** 20) } };
  const limits = [];
  for (const [items, token] of [[Array(5).fill(large)], [[large], 'a'], [[stored('small', '1')], 'b'], [[]]]) {
    const { query, reply } = await next();
    limits.push([query.limit, query.continue]);
    reply(200, { metadata: { continue: token }, items });
  }
  expect((await list).map(({ metadata }) => metadata.name)).toEqual(['large', 'small']);
  expect(limits).toEqual([
    ['500', undefined],
    ['63', undefined],
    ['63', 'a'],
    ['126', 'b'],
  ]);
});
