import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'node:tls';
import { MetadataPolicies } from '@belay/api';
import { MutatingWebhookConfigurations as Configurations, Secrets, withMetadata } from '@belay/k8s';
import { onFreePort } from '@belay/sandbox';
import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { eventually, untilRefused, useWorld } from '../harness';
import { issueChain } from './issuer';
import { createSubject, RELEASE } from './subject';

const world = useWorld({ settings: { BELAY_WEBHOOK_FAILURE_POLICY: 'Fail', BELAY_RECHECK: '2s' } });

const CONFIGURATION = { name: 'belay-metadata-guard' };
const OWN_SECRET = { namespace: 'belay-system', name: 'belay-metadata-guard-tls' };

const startGuard = (settings = {}, options = {}) => world.startApp('metadata-guard', { settings, ...options });
const guardedRelease = async () => (await createSubject(world, RELEASE)).untilGuarded();
const configuration = () => world.client.get(Configurations, CONFIGURATION);
const clientConfig = async () => (await configuration()).webhooks[0].clientConfig;
const decode = (base64) => Buffer.from(base64, 'base64').toString();
const encode = (text) => Buffer.from(text).toString('base64');
const bundle = async () => decode((await clientConfig()).caBundle);
const storedCertificate = async () => decode((await world.client.get(Secrets, OWN_SECRET)).data['tls.crt']);
const editConfiguration = async (change) => world.client.patch(Configurations, await configuration(), change);
const serialOf = (pem) => new X509Certificate(pem).serialNumber;
const shownBy = (guard) => guard.logs().findLast(({ msg }) => msg === 'serving a certificate')?.serial;
const writesTo = (resource) =>
  world.writes({ user: 'belay-metadata-guard', resource, where: ({ status }) => status < 300 });
const readiness = async (guard) => (await fetch(new URL('/readyz', guard.url))).text();

/** A handshake as the API server would make it now, on a new connection. Returns the certificate's serial number. */
async function handshake(url) {
  const { hostname: host, port } = new URL(url);
  const socket = connect({ host, port: Number(port), ca: await bundle() });
  await once(socket, 'secureConnect');
  const { serialNumber } = socket.getPeerX509Certificate();
  socket.destroy();
  return serialNumber;
}

/** Writes and shakes hands until the guard shows another certificate. One failure fails the test. */
async function callUntilReplaced(subject, url, previous) {
  for (let shown = serialOf(previous); shown === serialOf(previous); await sleep(20)) {
    shown = await handshake(url);
    expect(await subject.isGuarded()).toBe(true);
  }
}

/** Makes each guard reconcile, and waits until it has. */
async function afterAPass(...guards) {
  const passes = async (guard) => Number(/^belay_reconcile_total{.*"again"} (\d+)/m.exec(await guard.metrics())[1]);
  const before = await Promise.all(guards.map(passes));
  await editConfiguration((live) => withMetadata(live, { labels: { poke: live.metadata.resourceVersion } }));
  await eventually(async () => (await Promise.all(guards.map(passes))).every((count, at) => count > before[at]));
}

describe('the webhook configuration', () => {
  test("is put back when edited or deleted, keeps others' metadata, and is not written at rest", async () => {
    const guard = await startGuard();
    const subject = await guardedRelease();
    const { webhooks } = await configuration();
    await afterAPass(guard);
    expect([writesTo('mutatingwebhookconfigurations').length, writesTo('secrets').length]).toEqual([1, 1]);

    const theirs = { labels: { team: 'a' }, annotations: { note: 'x' } };
    await editConfiguration((live) => {
      Object.assign(live.webhooks[0], { matchConditions: [], rules: [] }).clientConfig.caBundle = undefined;
      return withMetadata(live, theirs);
    });
    await eventually(async () => expect((await configuration()).webhooks).toEqual(webhooks));
    expect((await configuration()).metadata).toMatchObject(theirs);

    await world.client.delete(Configurations, CONFIGURATION);
    await eventually(async () => expect((await configuration()).webhooks).toEqual(webhooks));
    await subject.untilGuarded();

    expect(await guard.stop()).toBe('exited with status 0');
    const { resourceVersion } = (await configuration()).metadata;
    await startGuard({ BELAY_WEBHOOK_URL: new URL(webhooks[0].clientConfig.url).origin });
    expect((await configuration()).metadata.resourceVersion).toBe(resourceVersion);
    expect(writesTo('secrets')).toHaveLength(1);
  });

  test("keeps a platform's selectors, at rest and when it puts its own fields back", async () => {
    const guard = await startGuard();
    await guardedRelease();
    const namespaceSelector = { matchExpressions: [{ key: 'control-plane', operator: 'DoesNotExist' }] };
    const objectSelector = { matchExpressions: [{ key: 'platform', operator: 'NotIn', values: ['own'] }] };
    const webhooks = (await configuration()).webhooks.map((one) => ({ ...one, namespaceSelector, objectSelector }));
    await editConfiguration((live) => ({ ...live, webhooks }));
    await afterAPass(guard);
    await afterAPass(guard);
    expect(writesTo('mutatingwebhookconfigurations')).toHaveLength(1);

    await editConfiguration((live) => ({ ...live, webhooks: webhooks.map((one) => ({ ...one, rules: [] })) }));
    await eventually(async () => expect((await configuration()).webhooks).toEqual(webhooks));
  });

  test('with Ignore lets writes pass while the guard is down; with Fail it stops rebuilt PUTs, and nothing else', async () => {
    const strict = await startGuard();
    const subject = await guardedRelease();
    await strict.kill();
    await expect(subject.rebuild()).rejects.toThrow('failed calling webhook');
    await createSubject(world, RELEASE);
    const advice = await world.kubectl(
      'get',
      'validatingwebhookconfigurations',
      '-o',
      'jsonpath={..webhooks[*].failurePolicy}',
    );
    expect(advice).toBe('Ignore');
    await subject.apply('gitops', { metadata: { labels: { team: 'a' }, finalizers: ['example.com/hold'] } });
    expect((await subject.patch({ metadata: { finalizers: null } })).metadata.finalizers).toBeUndefined();

    const lenient = await startGuard({ BELAY_WEBHOOK_FAILURE_POLICY: 'Ignore' });
    await subject.untilGuarded();
    await lenient.kill();
    expect((await subject.rebuild()).metadata.labels).toBeUndefined();
  });

  test('leaves out HelmReleases while Flux is off everywhere, even if a policy names them', async () => {
    const resources = [{ group: 'helm.toolkit.fluxcd.io', resource: 'helmreleases' }];
    await world.client.create(MetadataPolicies, { metadata: { name: 'flux' }, spec: { resources } });
    await startGuard({ BELAY_FLUX: 'off' });
    const registered = async () => (await configuration()).webhooks.flatMap((w) => w.rules.flatMap((r) => r.resources));
    expect(await registered()).toEqual(['releases']);

    await world.kubectl('annotate', 'namespace', await world.namespace(), 'belay.dev/flux-mode=observe');
    await eventually(async () => expect(await registered()).toEqual(['releases', 'helmreleases']));
  });

  test('leads through a Service, to a guard that answers a while after it is told to stop, until belay detach', async () => {
    const metadata = { namespace: 'belay-system', name: 'guard' };
    const spec = { type: 'ExternalName', externalName: 'localhost' };
    await world.apply({ apiVersion: 'v1', kind: 'Service', metadata, spec });
    const guard = await onFreePort((port) =>
      startGuard({
        BELAY_WEBHOOK_URL: undefined,
        BELAY_WEBHOOK_SERVICE: 'guard',
        BELAY_WEBHOOK_ADDRESS: `127.0.0.1:${port}`,
      }),
    );
    const subject = await guardedRelease();
    expect((await clientConfig()).service).toMatchObject(metadata);

    // A slow machine can only make the first failure later.
    const earliestFailure = Date.now() + 4900;
    const stopped = guard.stop();
    await untilRefused(() => subject.isGuarded(), /failed calling webhook/);
    expect(Date.now()).toBeGreaterThan(earliestFailure);
    expect(await stopped).toBe('exited with status 0');

    expect((await world.belay('detach')).stdout).toContain('Removed MutatingWebhookConfiguration belay-metadata-guard');
    await subject.untilGuarded(false);
  });

  test('is not written by a guard that was given no address, which says what to set', async () => {
    const guard = await startGuard({ BELAY_WEBHOOK_URL: undefined }, { wait: false });
    expect(await guard.exited).toBe('exited with status 2');
    expect(guard.output()).toMatch(/BELAY_WEBHOOK_SERVICE.*BELAY_WEBHOOK_URL/);
    expect(await configuration()).toBeUndefined();
  });
});

test('replicas that start together share one certificate, the later one has its way, and the other takes over', async () => {
  const proxies = [await world.startProxy('metadata-guard'), await world.startProxy('metadata-guard')];
  const races = ['secrets', 'mutatingwebhookconfigurations'].map((resource) =>
    proxies.map((proxy) => proxy.hold({ verb: 'create', resource })),
  );
  const guards = [];
  for (const [at, proxy] of proxies.entries()) {
    guards.push(await startGuard({ BELAY_WEBHOOK_FAILURE_POLICY: ['Ignore', 'Fail'][at] }, { proxy, wait: false }));
    await races[0][at].arrived;
  }
  for (const holds of races) {
    await Promise.all(holds.map(({ arrived }) => arrived));
    for (const hold of holds) hold.release();
  }
  await Promise.all(guards.map((guard) => guard.ready()));

  const policy = async () => (await configuration()).webhooks[0].failurePolicy;
  await eventually(async () => (await policy()) === 'Fail');
  await afterAPass(...guards);
  await eventually(() => guards[0].output().includes('leaving the webhook configuration to a later replica'));
  expect(writesTo('mutatingwebhookconfigurations').length).toBeLessThanOrEqual(2);
  expect(await policy()).toBe('Fail');
  expect(guards.map(shownBy)).toEqual(Array(2).fill(serialOf(await storedCertificate())));
  expect(writesTo('secrets')).toHaveLength(1);

  await guards[1].stop();
  await eventually(async () => (await policy()) === 'Ignore');
  await guardedRelease();
});

describe("the guard's own certificate", () => {
  test('is renewed by its timer', async () => {
    const guard = await startGuard({ BELAY_WEBHOOK_CERT_LIFETIME: '5s' }, { wait: false });
    const first = await eventually(() => shownBy(guard) ?? false);
    await eventually(() => shownBy(guard) !== first);
  });

  test('is replaced, when it is due or its Secret is deleted, with no call failing', async () => {
    await startGuard({ BELAY_WEBHOOK_CERT_LIFETIME: '1h' });
    const subject = await guardedRelease();
    const { url } = await clientConfig();
    const first = await storedCertificate();

    // To a replica with longer lifetimes the certificate is due. It is kept from registering its own address.
    const proxy = await world.startProxy('metadata-guard');
    proxy.hold({ resource: 'mutatingwebhookconfigurations', write: true });
    const other = await startGuard({ BELAY_WEBHOOK_CERT_LIFETIME: '24h' }, { proxy, wait: false });
    await callUntilReplaced(subject, url, first);
    const second = await storedCertificate();
    expect(await bundle()).toBe(second + first);
    await other.kill();

    await world.client.delete(Secrets, OWN_SECRET);
    await callUntilReplaced(subject, url, second);
    expect(await handshake(url)).toBe(serialOf(await storedCertificate()));
  });
});

describe("cert-manager's certificate", () => {
  beforeEach(() => world.install({ webhook: { existingSecret: 'issued' } }));
  const key = { namespace: 'belay-system', name: 'issued' };

  /** Stores what cert-manager would, from a new authority each time. */
  async function issue(host = '127.0.0.1') {
    const { cert, key: privateKey, ca } = await issueChain(host);
    const data = { 'tls.crt': encode(cert), 'tls.key': encode(privateKey), 'ca.crt': encode(ca) };
    await world.apply({ apiVersion: 'v1', kind: 'Secret', metadata: key, data });
    onTestFinished(() => world.client.delete(Secrets, key));
    return { cert, ca };
  }

  test('is waited for, reloaded with no call failing, and never written', async () => {
    const guard = await startGuard({}, { wait: false });
    await eventually(async () => expect(await readiness(guard)).toContain('Secret belay-system/issued does not exist'));
    await issue('127.0.0.2');
    await eventually(async () => expect(await readiness(guard)).toContain('is not for 127.0.0.1'));
    expect(await configuration()).toBeUndefined();

    const first = await issue();
    const subject = await guardedRelease();
    expect(await bundle()).toBe(first.ca);

    const second = await issue();
    await callUntilReplaced(subject, (await clientConfig()).url, first.cert);
    expect(shownBy(guard)).toBe(serialOf(second.cert));

    await world.apply({ apiVersion: 'v1', kind: 'Secret', metadata: key, data: { 'tls.crt': encode('damaged') } });
    await eventually(() => guard.output().includes('has no certificate in tls.crt'));
    expect([await readiness(guard), await subject.isGuarded()]).toEqual(['ok\n', true]);
    expect(writesTo('secrets')).toEqual([]);
  });

  test("leaves caBundle to the CA injector once that is asked for, and follows the injector's lead", async () => {
    const first = await issue();
    const guard = await startGuard();
    const annotations = { 'cert-manager.io/inject-ca-from': 'belay-system/issued' };
    await editConfiguration((live) => withMetadata(live, { annotations }));

    const second = await issue();
    await afterAPass(guard);
    expect([await bundle(), shownBy(guard)]).toEqual([first.ca, serialOf(first.cert)]);

    await editConfiguration((live) => {
      live.webhooks[0].clientConfig.caBundle = encode(second.ca);
      return live;
    });
    await eventually(() => shownBy(guard) === serialOf(second.cert));
    await guardedRelease();
    expect(await bundle()).toBe(second.ca);
  });
});
