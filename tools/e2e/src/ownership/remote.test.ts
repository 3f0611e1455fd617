import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { APP_NAMES } from '@belay/api';
import { Namespaces } from '@belay/k8s';
import { bundleOf, ensurePrograms } from '@belay/programs';
import { AppProcess, BELAY_NAMESPACE, privateHome, withWebhookPort } from '@belay/sandbox';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { APPS_DIR, CHART_DIR, eventually, startProxy, testChart, TestRelease, useWorld } from '../harness';
import { Claims, handedOver, kubeConfigIn, recordIn, settled, UNTIL_RELEASED } from './claims';

const world = useWorld({ settings: { BELAY_RECHECK: '500ms', BELAY_CONCURRENCY: '1' } });
const claims = new Claims(world, ['pre-upgrade']);
let apps, remote, remoteId;

beforeAll(async () => {
  [apps, remote] = await Promise.all([world.startApps({ proxy: true }), world.remote()]);
  remoteId = (await remote.client.get(Namespaces, { name: 'kube-system' })).metadata.uid;
});

/** A namespace in each cluster, and a Release in the local one that deploys through this kubeconfig. */
async function inRemote(kubeconfig = remote.kubeconfigText, spec = {}) {
  const namespace = await world.namespace({ tenant: true });
  await remote.client.create(Namespaces, { metadata: { name: namespace } });
  const kubeConfig = await kubeConfigIn(world, namespace, 'edge', kubeconfig);
  return { namespace, owner: await claims.claim(namespace, 'owner', { kubeConfig, ...spec }, remote) };
}

/** Another way into the remote cluster, with another address. */
async function secondAddress() {
  const proxy = await startProxy(remote.plane);
  onTestFinished(() => proxy.stop());
  return { proxy, kubeconfig: readFileSync(proxy.kubeconfig, 'utf8') };
}

const operationsIn = (namespace) => ({
  local: claims.operationsOfAnyone(namespace),
  remote: world.operations({ namespace }, remote),
});

const localSecretsIn = (namespace) => world.kubectl('get', 'secrets', '-n', namespace, '-o', 'name');

test('a release lives its whole life in a remote cluster, beside a local one of the same name', async () => {
  const { namespace, owner } = await inRemote();
  await settled(owner);
  expect((await owner.get()).status.cluster).toBe(remoteId);
  expect((await owner.record()).spec.release).toEqual({ cluster: remoteId, namespace, name: 'web' });
  expect(await localSecretsIn(namespace)).toBe('secret/edge');

  const local = await claims.claim(namespace, 'local');
  await settled(local);
  await owner.edit({ values: { a: 1 } });
  await settled(owner, 2);
  expect(await owner.workload()).toMatchObject({ values: { a: 1 } });

  await owner.delete();
  await owner.gone();
  expect(await owner.history()).toEqual([]);
  expect(await owner.workload()).toBeUndefined();
  expect(await local.workload()).toMatchObject({ values: {} });
  await eventually(async () => expect((await owner.record()).spec.owner.name).toBe('local'));
  expect(operationsIn(namespace)).toEqual({ local: ['install'], remote: ['install', 'upgrade', 'uninstall'] });
});

test("two kubeconfigs for one cluster are one cluster, and a hand-over needs only the successor's", async () => {
  const { namespace, owner } = await inRemote();
  await settled(owner);
  const { uid } = await owner.workload();
  const kubeConfig = await kubeConfigIn(world, namespace, 'second', (await secondAddress()).kubeconfig);
  const successor = await claims.claim(namespace, 'next', { kubeConfig }, remote);
  await successor.reaches('OwnershipConflict', `owned by Release ${namespace}/owner`);

  await world.kubectl('delete', 'secret', 'edge', '-n', namespace);
  await owner.delete();
  await handedOver({ owner, successor, uid });
  expect(operationsIn(namespace)).toEqual({ local: [], remote: ['install'] });
});

test('a kubeconfig that reaches the local cluster contends with Releases that have none', async () => {
  const { namespace, owner, uid } = await claims.owned();
  const kubeConfig = await kubeConfigIn(world, BELAY_NAMESPACE, 'home', world.kubeconfigText);
  const successor = await claims.claim(BELAY_NAMESPACE, 'next', { kubeConfig, targetNamespace: namespace });
  expect((await successor.reaches('OwnershipConflict', `${namespace}/owner`)).status.cluster).toBe('local');

  await owner.delete();
  await handedOver({ owner, successor, uid });
  expect(operationsIn(namespace)).toEqual({ local: ['install'], remote: [] });
});

test('a kubeconfig that now reaches another cluster stalls its Release, restored or deleted, until it is put back', async () => {
  const { namespace, owner } = await inRemote();
  await settled(owner);
  await kubeConfigIn(world, namespace, 'edge', world.kubeconfigText);
  await owner.edit({ values: { a: 1 } });
  const { status } = await owner.reaches(
    'ClusterChanged',
    `now reaches cluster local, but the release is in cluster ${remoteId}`,
  );
  expect(status.conditions).toContainEqual(expect.objectContaining({ type: 'Stalled', status: 'True' }));

  // A restore drops the status, and then only the record knows the cluster.
  const forget = ['--subresource=status', '--type=merge', '-p', '{"status":null}'];
  await world.kubectl('patch', 'release', 'owner', '-n', namespace, ...forget);
  await owner.reaches('ClusterChanged');

  await owner.delete();
  await owner.reaches('UninstallBlocked', 'now reaches cluster local');
  expect(operationsIn(namespace)).toEqual({ local: [], remote: ['install'] });
  await kubeConfigIn(world, namespace, 'edge', remote.kubeconfigText);
  await owner.gone();
  expect(await owner.history()).toEqual([]);
  expect(await localSecretsIn(namespace)).toBe('secret/edge');
});

test.each([
  ['was uninstalled', {}, settled],
  ['stored nothing', { suspend: true }, (release) => release.reaches('Suspended')],
])('a Release that %s can be made anew for another cluster before its record has gone', async (_, spec, ready) => {
  const { namespace, owner } = await inRemote(remote.kubeconfigText, spec);
  await ready(owner);
  const removal = apps.ownership.proxy.hold(
    { verb: 'delete', resource: 'ownerships', name: recordIn(namespace) },
    UNTIL_RELEASED,
  );
  await owner.delete();
  await removal.arrived;

  const kubeConfig = await kubeConfigIn(world, namespace, 'edge', world.kubeconfigText);
  const moved = await claims.claim(namespace, 'owner', { kubeConfig });
  expect((await moved.deployed(1)).status.cluster).toBe('local');
  removal.release();
});

test('kubeconfigs that run a program or name a file are refused, and nothing of theirs is used', async () => {
  const marker = join(world.dir, 'ran');
  const { proxy, kubeconfig } = await secondAddress();
  const exec = { apiVersion: 'client.authentication.k8s.io/v1', command: 'touch', args: [marker] };
  const { certFile, keyFile } = remote.plane.tls;
  const additions = {
    exec: { user: { exec } },
    tokenFile: { user: { tokenFile: marker } },
    'client-certificate': { user: { 'client-certificate': certFile } },
    'client-key': { user: { 'client-key': keyFile } },
    'certificate-authority': { cluster: { 'certificate-authority': certFile } },
  };

  for (const [field, { user, cluster }] of Object.entries(additions)) {
    const config = parse(kubeconfig);
    Object.assign(config.users[0].user, user);
    Object.assign(config.clusters[0].cluster, cluster);
    const { namespace, owner } = await inRemote(stringify(config));
    await owner.reaches('InvalidKubeConfig', `Secret ${namespace}/edge is refused: The kubeconfig uses ${field},`);
    await owner.delete();
    expect(await owner.find()).toBeUndefined();
    expect(operationsIn(namespace)).toEqual({ local: [], remote: [] });
  }
  expect(existsSync(marker)).toBe(false);
  expect(proxy.requests()).toEqual([]);
});

test('a cluster that dies gives up the only helm slot, and gets it back only once it answers', async () => {
  const { proxy, kubeconfig } = await secondAddress();
  const { namespace, owner } = await inRemote(kubeconfig);
  await settled(owner);
  const hook = remote.workloads.hold({ hook: 'pre-upgrade' });
  await owner.edit({ values: { a: 1 } });
  await hook.arrived;

  // That helm has the slot, and would wait for its timeout of five minutes.
  const silence = proxy.blackHole();
  const kubeConfig = { secretRef: { name: 'edge', key: 'value' } };
  const late = await claims.claim(namespace, 'late', { kubeConfig, releaseName: 'late' }, remote);
  const local = await claims.claim(namespace, 'local');
  await eventually(() => local.deployed(1), { timeout: 120_000 });
  await late.reaches('ClusterUnreachable', `Secret ${namespace}/edge cannot be reached`);
  expect(operationsIn(namespace)).toEqual({ local: ['install'], remote: ['install', 'upgrade'] });

  hook.release();
  silence.release();
  await late.deployed(1);
}, 300_000);

test('a rename while the cluster cannot be reached uninstalls nothing', async () => {
  const { namespace, owner } = await inRemote();
  await settled(owner);
  const { uid } = await owner.workload();
  await world.kubectl('delete', 'secret', 'edge', '-n', namespace);
  const successor = await claims.claim(namespace, 'next', { kubeConfig: (await owner.get()).spec.kubeConfig }, remote);
  await successor.reaches('InvalidKubeConfig');

  // The finalizer manager finds the way back before the deployer can say where the successor is.
  const silence = apps.deployer.proxy.fail({ resource: 'releases', subresource: 'status' }, { times: Infinity });
  onTestFinished(() => silence.release());
  await kubeConfigIn(world, namespace, 'edge', remote.kubeconfigText);
  await owner.delete();
  await owner.reaches('UninstallBlocked', `Release ${namespace}/next may want`);
  silence.release();
  await handedOver({ owner, successor, uid });
  expect(operationsIn(namespace)).toEqual({ local: [], remote: ['install'] });
});

// Last, since it puts Belay in the cluster that had nothing of it.
test('with no chart and no NATS, the bundles run on the CRDs and a kubeconfig alone', async () => {
  const account = `--serviceaccount=${BELAY_NAMESPACE}:belay-helm`;
  await remote.kubectl('apply', '-f', join(CHART_DIR, '../crds'));
  await remote.kubectl('create', 'namespace', BELAY_NAMESPACE);
  await remote.kubectl('create', 'clusterrolebinding', 'belay-helm', '--clusterrole=cluster-admin', account);
  const { helm } = await ensurePrograms(['helm']);
  const env = { ...privateHome(join(world.dir, 'plain')), KUBECONFIG: remote.plane.kubeconfig, BELAY_HELM: helm };
  const start = (name) =>
    withWebhookPort(name, (webhook) => {
      const logFile = join(world.dir, `plain-${name}.log`);
      const app = new AppProcess({ name, bundle: bundleOf(APPS_DIR, name), env: { ...env, ...webhook }, logFile });
      onTestFinished(() => app.kill());
      return app.ready();
    });
  await Promise.all(APP_NAMES.map(start));

  const chart = await remote.chartInConfigMap(await testChart(), BELAY_NAMESPACE);
  const plain = await TestRelease.create(remote, { namespace: BELAY_NAMESPACE, name: 'plain' }, { chart });
  await plain.deployed(1);
  await plain.delete();
  await plain.gone();
  await eventually(async () => expect(await remote.helm('list', '-q', '-n', BELAY_NAMESPACE)).toBe(''));
});
