import { once } from 'node:events';
import { request } from 'node:https';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { silentLog } from '@belay/k8s';
import { Registry } from 'prom-client';
import { expect, onTestFinished, test, vi } from 'vitest';
import { issue } from '../certificates/issue';
import { AdmissionServer } from './server';

const host = '127.0.0.1';
const identity = await issue([host], Date.now(), 3_600_000);

const REVIEW = JSON.stringify({
  apiVersion: 'admission.k8s.io/v1',
  kind: 'AdmissionReview',
  request: {
    uid: 'call-1',
    operation: 'DELETE',
    kind: { kind: 'ConfigMap' },
    resource: { group: '', version: 'v1', resource: 'configmaps' },
    userInfo: {},
    object: null,
    oldObject: { metadata: { creationTimestamp: null } },
  },
});

async function serve(review = async () => ({ outcome: 'fine' }), milliseconds = 50_000) {
  const limits = { bodyBytes: 1000, heldBytes: 1500, milliseconds };
  const metrics = new Registry();
  const server = new AdmissionServer([{ path: '/keep', review }], { prefix: '/base', log: silentLog, metrics, limits });
  const port = await server.listen({ host, port: 0 });
  server.present(identity);
  onTestFinished(() => server.close(AbortSignal.abort()));

  /** Without `end`, the request is left unfinished. */
  async function send(body, { end = true, headers = {}, ...options } = {}) {
    const defaults = { host, port, ca: identity.cert, agent: false, method: 'POST', path: '/base/keep?timeout=10s' };
    const call = request({ ...defaults, ...options, headers: { 'content-type': 'application/json', ...headers } });
    call.on('error', () => {}).write(body);
    if (end) call.end();
    const [response] = await once(call, 'response');
    return { status: response.statusCode, body: await text(response) };
  }
  return { server, port, metrics, send };
}

test.each([
  [{ outcome: 'x', patch: [] }, { allowed: true }],
  [
    { outcome: 'x', patch: [{ op: 'remove', path: '/a' }], warnings: ['mind'] },
    { allowed: true, patchType: 'JSONPatch', patch: btoa('[{"op":"remove","path":"/a"}]'), warnings: ['mind'] },
  ],
  [
    { outcome: 'x', denial: 'no' },
    { allowed: false, status: { code: 403, reason: 'Forbidden', message: 'no' } },
  ],
])('the response %j is sent and counted', async (answer, expected) => {
  const { send, metrics } = await serve(async () => answer);
  expect(JSON.parse((await send(REVIEW)).body).response).toEqual({ uid: 'call-1', ...expected });
  expect(await metrics.metrics()).toContain('belay_guard_reviews_total{outcome="x"} 1');
});

test.each([
  ['another path', 404, REVIEW, { path: '/keep' }],
  ['another method', 405, REVIEW, { method: 'PUT' }],
  ['another content type', 415, REVIEW, { headers: { 'content-type': 'text/plain' } }],
  ['broken JSON', 400, '{"hunter2', {}],
  ['JSON that is no review', 400, '"hunter2"', {}],
  ['a review with wrong metadata', 400, REVIEW.replace('"creationTimestamp":null', '"labels":{"hunter2":1}'), {}],
  ['a declared length over the limit, before the body', 413, '{', { end: false, headers: { 'content-length': 1001 } }],
  ['a body that grows over the limit, before its end', 413, ' '.repeat(1001), { end: false }],
])('%s is refused with %i, quoting nothing, and the next request is served', async (_what, status, body, options) => {
  const { send, metrics } = await serve();
  expect(await send(body, options)).toEqual({ status, body: expect.not.stringContaining('hunter2') });
  expect(await metrics.metrics()).toContain(`belay_guard_refusals_total{code="${status}"} 1`);
  expect((await send(REVIEW)).status).toBe(200);
});

test('a review that throws is a 500 with no detail', async () => {
  const { send } = await serve(() => Promise.reject(new Error('hunter2')));
  expect(await send(REVIEW)).toEqual({ status: 500, body: expect.not.stringContaining('hunter2') });
});

test('a request that never ends is cut off, and so is a handshake', async () => {
  const { send, port } = await serve(undefined, 300);
  const silent = once(connect(port, host).resume(), 'close');
  await expect(
    send('{', { end: false }).then(
      ({ status }) => status,
      ({ code }) => code,
    ),
  ).resolves.toBeOneOf([408, 'ECONNRESET']);
  await silent;
});

test('requests in flight share a limit, and give their share back', async () => {
  let finish;
  const review = vi.fn(async () => ({ outcome: 'fine' }));
  review.mockImplementationOnce(() => new Promise((resolve) => (finish = resolve)));
  const { send } = await serve(review);
  const large = REVIEW.padEnd(900);

  const first = send(large);
  await vi.waitUntil(() => finish, 50_000);
  expect((await send(large)).status).toBe(503);
  finish({ outcome: 'fine' });

  expect([(await first).status, (await send(large)).status]).toEqual([200, 200]);
});

test('closing lets a request in flight finish', async () => {
  let finish;
  const { send, server } = await serve(() => new Promise((resolve) => (finish = resolve)));
  const call = send(REVIEW, { headers: { connection: 'keep-alive' } });
  await vi.waitUntil(() => finish, 50_000);

  const closed = server.close(new AbortController().signal);
  finish({ outcome: 'fine' });

  expect((await call).status).toBe(200);
  await closed;
});
