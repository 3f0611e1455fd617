import { once } from 'node:events';
import { createServer } from 'node:http';
import { AddressGuard, ManualClock } from '@belay/k8s';
import { expect, onTestFinished, test } from 'vitest';
import { TENANCY } from '../../fixtures';
import { post } from './post';

async function serve(handle) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request);
    handle(response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return { port: (server.address() as any).port, requests };
}

const send = (address, more = {}) =>
  post([{ url: new URL(address), body: {} }], {
    namespace: 'shop',
    tenancy: TENANCY,
    guard: new AddressGuard(),
    token: undefined,
    clock: new ManualClock(),
    signal: new AbortController().signal,
    ...more,
  });

test("a tenant's address is guarded, by number and by name, and a trusted one's is not", async () => {
  const { port, requests } = await serve((response) => response.end());
  // The test's own server stands for a metadata service.
  const guard = new AddressGuard({
    refuses: (host) => host === '127.0.0.1',
    resolve: async () => [{ address: '127.0.0.1', family: 4 }],
  });
  for (const host of ['127.0.0.1', 'localhost']) {
    const outcome = await send(`http://${host}:${port}`, { guard });
    expect(outcome).toEqual({ result: 'Failed', error: expect.stringContaining('only a trusted namespace may reach') });
    expect(JSON.stringify(outcome)).not.toContain(host);
  }
  expect(requests).toEqual([]);
  expect(await send(`http://127.0.0.1:${port}`, { guard, namespace: 'belay-system' })).toEqual({ result: 'Delivered' });
});

test("a trusted namespace's name is resolved by the lookup that is given", async () => {
  const { port } = await serve((response) => response.end());
  const names = [];
  const resolve = async (name) => (names.push(name), [{ address: '127.0.0.1', family: 4 }]);
  const { lookup } = new AddressGuard({ resolve });
  const outcome = await send(`http://localhost:${port}`, { lookup, namespace: 'belay-system' });
  expect([outcome, names]).toEqual([{ result: 'Delivered' }, ['localhost']]);
});

test('a user and a password in the address are sent as basic authentication', async () => {
  const { port, requests } = await serve((response) => response.writeHead(202).end());
  expect(await send(`http://me:p%40ss@127.0.0.1:${port}`)).toEqual({ result: 'Delivered' });
  expect(requests[0].headers.authorization).toBe(`Basic ${btoa('me:p@ss')}`);
});

test.each([
  [
    400,
    {},
    { isRefusal: true, error: 'The receiver answered 400 Bad Request. Check that spec.format is what it takes.' },
  ],
  [404, {}, { isRefusal: false, error: expect.stringContaining('Check the address') }],
  [
    503,
    { date: 'Wed, 02 Jan 2030 03:00:00 GMT', 'retry-after': 'Wed, 02 Jan 2030 03:02:00 GMT' },
    { retryAfter: 120_000 },
  ],
])('the answer %i is told by its code alone', async (status, headers, expected) => {
  const { port } = await serve((response) => response.writeHead(status, 'hunter2', headers).end('hunter2'));
  const outcome = await send(`http://127.0.0.1:${port}/hunter2`);
  expect(outcome).toMatchObject({ result: 'Failed', ...expected });
  expect(JSON.stringify(outcome)).not.toContain('hunter2');
});

test('a receiver that never answers is given up on, and the body of one that answers is not awaited', async () => {
  const clock = new ManualClock();
  const silent = await serve(() => void clock.advance(15_000));
  expect(await send(`http://127.0.0.1:${silent.port}`, { clock })).toEqual({
    result: 'Failed',
    error: 'The receiver did not answer within 15s.',
  });
  const endless = await serve((response) => response.write('and so on'));
  expect(await send(`http://127.0.0.1:${endless.port}`)).toEqual({ result: 'Delivered' });
});
