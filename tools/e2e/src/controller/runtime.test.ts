import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { findLiveReplicas } from '@belay/controller';
import { fromKubernetesEvent, readTimeline } from '@belay/events';
import { Client, ConfigMaps, Connection, Events, Leases, microTime, Namespaces, systemClock } from '@belay/k8s';
import { AppProcess, startControlPlane, startNats, type ControlPlane } from '@belay/sandbox';
import { build } from 'esbuild';
import { afterAll, beforeAll, describe, expect, test, type TestContext } from 'vitest';
import { startPlainServer } from '../events/plain-server';
import { eventually, startProxy } from '../harness';
import { get, lines, logged, metric, nameOf } from './readings';

const dir = mkdtempSync(join(tmpdir(), 'belay-runtime-'));
const CLEAN = 'exited with status 0';
/** For tests that wait for an expiry. The others keep a lease that no load on the machine can outlast. */
const SHORT = { BELAY_LEASE: '4s' };
let plane: ControlPlane;
let client: Client;
let serial = 0;

beforeAll(async () => {
  [plane] = await Promise.all([
    startControlPlane({ dir: join(dir, 'plane') }),
    build({
      entryPoints: [join(import.meta.dirname, 'probe-app.ts')],
      outfile: join(dir, 'probe/main.mjs'),
      bundle: true,
      platform: 'node',
      format: 'esm',
      banner: { js: "const require = (await import('node:module')).createRequire(import.meta.url);" },
    }),
  ]);
  client = new Client(Connection.load({ kubeconfig: plane.kubeconfig }), { fieldManager: 'test' });
});

afterAll(async () => {
  client?.connection.close();
  await plane?.stop();
  rmSync(dir, { recursive: true, force: true });
});

/** A namespace for the Leases and one for the probe's orders, for this test alone. */
async function setUp({ onTestFinished }: Pick<TestContext, 'onTestFinished'>) {
  const [home, work] = [`home-${++serial}`, `work-${serial}`];
  for (const name of [home, work]) await client.create(Namespaces, { metadata: { name } });
  const launch = (env: Record<string, string> = {}) => {
    const app = new AppProcess({
      name: 'probe',
      bundle: join(dir, 'probe/main.mjs'),
      logFile: join(dir, `probe-${++serial}.log`),
      env: { KUBECONFIG: plane.kubeconfig, BELAY_NAMESPACE: home, BELAY_LEASE: '2m', WORK: work, ...env },
    });
    onTestFinished(() => app.kill());
    return app;
  };
  const order = async (name: string, data: Record<string, string> = {}) => {
    const numbered = { ...data, serial: String(++serial) };
    const existing = await client.get(ConfigMaps, { namespace: work, name });
    if (existing) await client.patch(ConfigMaps, existing, (live) => ({ ...live, data: numbered }));
    else await client.create(ConfigMaps, { metadata: { namespace: work, name }, data: numbered });
  };
  return {
    home,
    work,
    launch,
    order,
    leaseOf: (app: AppProcess) => client.get(Leases, { namespace: home, name: nameOf(app) }),
    async start(env: Record<string, string> = {}) {
      const app = launch(env);
      await app.ready();
      return app;
    },
    async proxy() {
      const proxy = await startProxy(plane);
      onTestFinished(() => proxy.stop());
      return proxy;
    },
    /** What `observer`, alone in its app, says of `replica`. */
    async isAlive(observer: AppProcess, replica: AppProcess) {
      const key = `ask-${++serial}`;
      await order(key, { ask: nameOf(replica) });
      await logged(observer, { key, msg: 'reconciled' });
      return lines(observer, 'reconciled').find((line) => line.key === key)?.alive;
    },
  };
}

const KEYS = Array.from({ length: 30 }, (_, index) => `key-${index}`);
const passedKeys = (app: AppProcess, prefix = 'key-') =>
  new Set(lines(app, 'reconciled').flatMap(({ key }: any) => (key.startsWith(prefix) ? [key] : [])));

describe.concurrent('starting', () => {
  test('wrong settings are plain lines and exit status 2', async (context) => {
    const { launch } = await setUp(context);
    const app = launch({ BELAY_LEASE: '30', BELAY_NATS_URL: 'http://me:hunter2@127.0.0.1' });
    const lost = launch({ KUBECONFIG: join(dir, 'nowhere') });
    expect([await app.exited, await lost.exited]).toEqual(['exited with status 2', 'exited with status 2']);
    expect(app.output()).toMatch(/^BELAY_NATS_URL must .*\nBELAY_LEASE must .*\n$/);
    expect(app.output()).not.toContain('hunter2');
    expect(lost.output()).toMatch(/^.*nowhere.*\n$/);
  });

  test('an error at start is one line with no stack, and exit status 1', async (context) => {
    const { launch } = await setUp(context);
    const app = launch({ FAULT: 'start', BELAY_LOG_LEVEL: 'warn' });
    const deaf = launch({ BELAY_HTTP_ADDRESS: new URL(plane.server).host });
    expect([await app.exited, await deaf.exited]).toEqual(['exited with status 1', 'exited with status 1']);
    expect(JSON.parse(app.output())).toMatchObject({ level: 'fatal', error: expect.stringMatching(/^helm is not/) });
    expect(app.output()).not.toContain('stack');
    expect(JSON.parse(deaf.output()).error).toMatch(/BELAY_HTTP_ADDRESS.*in use/);
  });

  test('a replica that cannot sync says why, takes no Lease, does no work, and still stops cleanly', async (context) => {
    const { launch, order, leaseOf } = await setUp(context);
    await order('web');
    const app = launch({ FAULT: 'no-crd' });
    await logged(app, { level: 'warn', kind: 'Widget', error: expect.stringMatching(/CRD/) });
    await eventually(async () =>
      expect(await get(app, '/readyz')).toEqual({ status: 503, body: expect.stringContaining('list of widgets;') }),
    );
    expect((await get(app, '/healthz')).status).toBe(200);
    expect(await leaseOf(app)).toBeUndefined();
    expect(await app.stop()).toBe(CLEAN);
    expect(lines(app, 'reconciled')).toEqual([]);
  });

  test('no work begins while the Lease is refused, and a lost answer to its create is got over', async (context) => {
    const { launch, order, proxy } = await setUp(context);
    const api = await proxy();
    const create = { verb: 'create', resource: 'leases' } as const;
    const refusal = api.fail(create, { status: 403, times: Infinity });
    await order('web');
    const app = launch({ KUBECONFIG: api.kubeconfig, BELAY_LEASE: '20s' });
    await eventually(() => expect(refusal.caught.length).toBeGreaterThan(1));
    expect(lines(app, 'cannot hold the Lease')).toHaveLength(1);
    expect(lines(app, 'reconciled')).toEqual([]);
    api.loseReply(create);
    refusal.release();
    await logged(app, { msg: 'reconciled', key: 'web', held: true });
    expect(api.count({ ...create, status: 409 })).toBeGreaterThan(0);
  });

  test('a missing namespace is named, and the replica recovers when it is made', async (context) => {
    const { launch, order } = await setUp(context);
    await order('web');
    const app = launch({ BELAY_NAMESPACE: 'not-yet', BELAY_LEASE: '10s' });
    const message = "Belay's namespace not-yet does not exist. Create it, or set BELAY_NAMESPACE.";
    await logged(app, { level: 'error', error: message });
    await logged(app, { msg: 'reconciled', key: 'web', held: false });
    expect(await get(app, '/readyz')).toEqual({ status: 503, body: `${message}\n` });
    await client.create(Namespaces, { metadata: { name: 'not-yet' } });
    await app.ready();
  });

  test('queues run, with no tenure, in a replica that starts while its namespace is terminating', async (context) => {
    const { start, order, home } = await setUp(context);
    await client.create(ConfigMaps, { metadata: { namespace: home, name: 'pin', finalizers: ['example.com/pin'] } });
    await client.delete(Namespaces, { name: home });
    await order('web');
    const app = await start();
    await logged(app, { msg: 'reconciled', key: 'web', held: false });
    expect(await app.stop()).toBe(CLEAN);
  });
});

describe.concurrent('running', () => {
  test('a replica is ready without NATS, counts its reconciles, writes only its Lease, and dies of an unhandled error', async (context) => {
    const { start, order, proxy, leaseOf } = await setUp(context);
    const nats = await startNats({ dir: join(dir, 'stopped-nats') });
    await nats.stop();
    const api = await proxy();
    const app = await start({ KUBECONFIG: api.kubeconfig, BELAY_NATS_URL: nats.url, BELAY_RECHECK: '1h' });
    await order('web', { fail: 'the cause' });
    await logged(app, { msg: 'reconcile failed', key: 'web', error: 'the cause', failures: 2 });
    const { body } = await get(app, '/metrics');
    expect(body).toMatch(/^belay_reconcile_errors_total\{queue="orders"\} [1-9]/m);
    expect(body).toMatch(/^belay_reconcile_duration_seconds_count\{queue="orders"\} [1-9]/m);
    for (const line of [
      'belay_nats_connected 0',
      'belay_lease_held 1',
      'belay_reconcile_total{queue="orders",result="again"} 0',
    ]) {
      expect(body.split('\n')).toContain(line);
    }
    expect(body).toMatch(
      /^belay_queue_depth\{.*\n[^]*^belay_queue_oldest_age_seconds\{[^]*^process_cpu_seconds_total /m,
    );
    expect((await get(app, '/other')).status).toBe(404);
    expect(new Set(api.requests({ write: true }).map(({ resource }) => resource))).toEqual(new Set(['leases']));

    await order('web', { crash: 'a bug' });
    expect(await app.exited).toBe('exited with status 1');
    expect(app.logs().at(-1)).toMatchObject({ level: 'fatal', error: 'a bug', stack: expect.any(String) });
    expect((await leaseOf(app))?.spec.holderIdentity).toBe(nameOf(app));
  });

  test('NATS is reached over TLS only if its certificate is trusted', async (context) => {
    const { start } = await setUp(context);
    const { certFile, keyFile } = plane.tls;
    const BELAY_NATS_URL = `tls://${await startPlainServer(context, '--tlscert', certFile, '--tlskey', keyFile)}`;
    await metric(await start({ BELAY_NATS_URL, NODE_EXTRA_CA_CERTS: certFile }), 'belay_nats_connected 1');
    await logged(await start({ BELAY_NATS_URL }), { level: 'warn', error: expect.stringContaining('certificate') });
  });

  test('two replicas split the keys, and the survivor takes over those of one that is killed', async (context) => {
    const { start, order, leaseOf } = await setUp(context);
    const [one, two] = await Promise.all([start({ BELAY_LEASE: '30s' }), start({ BELAY_LEASE: '8s' })]);
    for (const app of [one, two]) await metric(app, 'belay_replicas 2');
    for (const key of KEYS) await order(key);
    await eventually(() => expect(new Set([...passedKeys(one), ...passedKeys(two)]).size).toBe(KEYS.length));
    expect(passedKeys(one).size + passedKeys(two).size).toBe(KEYS.length);
    expect(Math.min(passedKeys(one).size, passedKeys(two).size)).toBeGreaterThan(0);
    expect((await leaseOf(two))?.spec.leaseDurationSeconds).toBe(8);

    await two.kill();
    await logged(one, { msg: 'expired', peer: nameOf(two) });
    await eventually(() => expect(passedKeys(one).size).toBe(KEYS.length));
  });

  test("a restarted replica works on every key without waiting for its predecessor's Lease", async (context) => {
    const { start, order, isAlive } = await setUp(context);
    const first = await start({ BELAY_LEASE: '1h' });
    await first.kill();
    for (const key of KEYS) await order(key);
    const second = await start();
    await eventually(() => expect(passedKeys(second).size).toBe(KEYS.length));
    expect(await isAlive(second, first)).toBe(true);
  });

  test('a replica that cannot renew gives up its tenure before another app calls it dead, and comes back', async (context) => {
    const { start, proxy, isAlive } = await setUp(context);
    const api = await proxy();
    const [holder, observer] = await Promise.all([
      start({ ...SHORT, KUBECONFIG: api.kubeconfig }),
      start({ APP: 'other' }),
    ]);
    const outage = api.blackHole({ resource: 'leases' });
    await logged(observer, { msg: 'expired', peer: nameOf(holder) });
    expect(await isAlive(observer, holder)).toBe(false);
    expect((await get(holder, '/readyz')).status).toBe(503);
    await metric(holder, 'belay_lease_held 0');

    outage.release();
    await holder.ready();
    await eventually(async () => expect(await isAlive(observer, holder)).toBe(true));
  });

  test('a frozen replica finds its tenure over the first time that it asks', async (context) => {
    const { start, order, proxy } = await setUp(context);
    const api = await proxy();
    const [holder, observer] = await Promise.all([
      start({ ...SHORT, KUBECONFIG: api.kubeconfig }),
      start({ APP: 'other' }),
    ]);
    await order('web');
    await logged(holder, { msg: 'reconciled', key: 'web' });
    // The response to a renewal is waiting for the replica when it is thawed.
    const renewal = api.holdReply({ verb: 'patch', resource: 'leases' });
    await renewal.arrived;
    holder.freeze();
    renewal.release();
    api.hold({ verb: 'patch', resource: 'leases' }, { times: Infinity });
    await logged(observer, { msg: 'expired', peer: nameOf(holder) });
    process.kill(holder.pid!, 'SIGUSR2');
    holder.thaw();
    await logged(holder, { msg: 'tenure' });
    expect(lines(holder, 'tenure')).toMatchObject([{ held: false, lastReconcileHeld: false }]);
  });

  test('an observer whose watch is frozen calls nobody dead', async (context) => {
    const { start, proxy, isAlive } = await setUp(context);
    const api = await proxy();
    const holder = await start({ BELAY_LEASE: '6s' });
    api.holdEvents({ resource: 'leases' });
    const observer = await start({ APP: 'other', KUBECONFIG: api.kubeconfig });
    await eventually(() => expect(api.count({ verb: 'get', name: nameOf(holder), status: 200 })).toBeGreaterThan(0));
    expect(await isAlive(observer, holder)).toBe(true);
    expect(lines(observer, 'expired')).toEqual([]);
  });

  test('a deleted Lease ends the tenure and is made again', async (context) => {
    const { start, leaseOf } = await setUp(context);
    const app = await start({ BELAY_LEASE: '15s' });
    const { metadata } = (await leaseOf(app))!;
    await client.delete(Leases, metadata);
    await logged(app, { level: 'warn', reason: 'it was deleted' });
    await app.ready();
    expect((await leaseOf(app))?.metadata.uid).toMatch(new RegExp(`^(?!${metadata.uid}).+`));
    await metric(app, 'belay_lease_lapses_total 1');
  });

  test("a long-dead replica's Lease is removed, and nobody else's", async (context) => {
    const { start, home } = await setUp(context);
    const spec = { holderIdentity: 'x', leaseDurationSeconds: 1, renewTime: microTime(0) };
    const labels = { 'belay.dev/app': 'gone' };
    await client.create(Leases, { metadata: { namespace: home, name: 'foreign' }, spec });
    await client.create(Leases, { metadata: { namespace: home, name: 'gone-1', labels }, spec });
    const app = await start();
    await eventually(async () => {
      const left = await client.list(Leases, { namespace: home });
      expect(left.map(({ metadata }) => metadata.name)).toEqual(['foreign', nameOf(app)]);
    });
    expect(lines(app, 'expired')).toMatchObject([{ peer: 'gone-1' }]);
  });

  test('findLiveReplicas finds the live replicas, even from a machine whose clock is ahead', async (context) => {
    const { start, home } = await setUp(context);
    const spec = { holderIdentity: 'gone-1', leaseDurationSeconds: 1, renewTime: microTime(0) };
    await client.create(Leases, {
      metadata: { namespace: home, name: 'gone-1', labels: { 'belay.dev/app': 'gone' } },
      spec,
    });
    const app = await start({ BELAY_LEASE: '15s' });
    const living = [{ name: nameOf(app), app: 'probe', draining: false, trustedNamespaces: home }];
    expect(await findLiveReplicas(client, home)).toEqual(living);
    const clock = { ...systemClock, now: () => Date.now() + 3_600_000 };
    expect(await findLiveReplicas(client, home, { clock, confirm: true })).toEqual(living);
    await app.stop();
    expect(await findLiveReplicas(client, home)).toEqual([]);
  });
});

describe.concurrent('shutting down', () => {
  test('a draining replica hands over its keys at once, finishes its work, sends its events and frees its locks', async (context) => {
    const { start, order, leaseOf, work } = await setUp(context);
    const nats = await startNats({ dir: join(dir, 'nats') });
    context.onTestFinished(() => nats.stop());
    const leaver = await start({ BELAY_LEASE: '30s', BELAY_NATS_URL: nats.url });
    await metric(leaver, 'belay_nats_connected 1');
    await order('drain', { drain: 'yes' });
    await order('slow', { hold: 'yes' });
    await logged(leaver, { msg: 'reconciled', key: 'slow' });
    const successor = await start();
    await metric(successor, 'belay_replicas 2');

    const exit = leaver.stop();
    await metric(successor, 'belay_replicas 1');
    expect(await get(leaver, '/readyz')).toEqual({ status: 503, body: 'shutting down\n' });
    for (const key of KEYS) await order(key);
    await eventually(() => expect(passedKeys(successor).size).toBe(KEYS.length));
    expect([passedKeys(leaver).size, lines(leaver, 'drain')]).toEqual([0, []]);

    await order('slow', { publish: 'last words' });
    await logged(leaver, { msg: 'drain' });
    const { renewTime } = (await leaseOf(leaver))!.spec;
    await eventually(async () => expect((await leaseOf(leaver))!.spec.renewTime).not.toBe(renewTime));
    expect(lines(successor, 'expired')).toEqual([]);

    await order('drain');
    expect(await exit).toBe(CLEAN);
    expect(lines(leaver, 'drained')).toMatchObject([{ held: true, cutShort: false }]);
    expect(await leaseOf(leaver)).toBeUndefined();
    await logged(successor, { msg: 'expired', peer: nameOf(leaver) });

    const timeline = [];
    for await (const event of readTimeline({ url: nats.url, filter: { name: 'slow' } })) timeline.push(event);
    expect(timeline).toMatchObject([{ message: 'last words', source: `/belay/probe/${nameOf(leaver)}` }]);
    const recorded = await client.list(Events, { namespace: work });
    const [own] = recorded.filter((event) => event.reportingInstance === nameOf(leaver));
    expect(own).toMatchObject({ type: 'Warning', reason: 'Told', involvedObject: { apiVersion: 'v1', name: 'slow' } });
    expect(fromKubernetesEvent(own)).toEqual(timeline[0]);
  });

  test.for(['the grace period', 'a second signal'])('%s cuts the work short', async (cause, context) => {
    const { start, order, isAlive } = await setUp(context);
    const grace = cause === 'the grace period' ? '200ms' : '1h';
    const [app, observer] = await Promise.all([
      start({ BELAY_SHUTDOWN_GRACE: grace, BELAY_LEASE: '1h' }),
      start({ APP: 'other' }),
    ]);
    await order('slow', { hold: 'yes' });
    await logged(app, { msg: 'reconciled', key: 'slow' });
    const exit = app.stop();
    await logged(app, { cause: 'SIGTERM' });
    if (cause === 'a second signal') process.kill(app.pid!, 'SIGINT');
    expect(await exit).toBe(CLEAN);
    expect(lines(app, 'drained')).toMatchObject([{ held: true, cutShort: true }]);
    await logged(observer, { msg: 'expired', peer: nameOf(app) });
    expect(await isAlive(observer, app)).toBe(false);
  });

  test('a replica whose work would not stop leaves its Lease to expire, and exits 1', async (context) => {
    const { start, leaseOf } = await setUp(context);
    const app = await start({ FAULT: 'stuck-drain', BELAY_SHUTDOWN_GRACE: '0s' });
    void app.stop();
    await logged(app, { msg: 'stopping the work that still runs' });
    expect(await app.stop()).toBe('exited with status 1');
    expect((await leaseOf(app))?.spec.holderIdentity).toBe(nameOf(app));
  });
});
