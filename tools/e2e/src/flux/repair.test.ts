import { Ownerships } from '@belay/api';
import { amendRevision, readHistory, storageKey } from '@belay/helm';
import { Secrets } from '@belay/k8s';
import { recordName } from '@belay/releases';
import { beforeAll, describe, expect, test } from 'vitest';
import { eventually, testChart, useFlux, useWorld, type TestHelmRelease } from '../harness';
import {
  killUninstall,
  repairStateOn,
  markUninstalling,
  NO_DEPLOYED,
  recovered,
  SETTINGS,
  withConfigMaps,
} from './stuck';

// Each case is set up under observe, and its namespace is then raised to enforce.
const world = useWorld({ settings: { ...SETTINGS, BELAY_FLUX: 'observe', BELAY_TRUSTED_NAMESPACES: 'platform' } });
const flux = useFlux(world, { start: false, keep: true });

beforeAll(async () => {
  // The plunger starts before Flux's CRD is there.
  await world.startApp('plunger');
  await flux.start();
});

const enforce = ({ namespace }: { namespace: string }) =>
  world.kubectl('annotate', 'namespace', namespace, 'belay.dev/flux-mode=enforce');

async function deployed(spec: object = {}, metadata: object = {}) {
  const release = await flux.create({ namespace: await world.namespace(), name: 'web', ...metadata }, { spec });
  await release.deployed(1);
  return release;
}

const eventsOf = ({ namespace, name }: TestHelmRelease, reason: string) => world.events({ namespace, name, reason });

const untilEvent = (release: TestHelmRelease, reason: string) =>
  eventually(async () => (await eventsOf(release, reason))[0] ?? false);

const writesTo = ({ namespace, storage }: TestHelmRelease) =>
  world.writes({
    user: 'belay-plunger',
    resource: ['helmreleases', 'secrets'],
    namespace: [namespace, storage.namespace],
  });

/** Returns when the plunger has dealt with a HelmRelease that got stuck later than any before it. */
async function plungerHasHadItsChance() {
  const control = await deployed();
  await markUninstalling(world, control);
  await untilEvent(control, 'WouldRepair');
}

const patchSecret = ({ storage }: TestHelmRelease, number: number, patch: object) =>
  world.kubectl(
    'patch',
    'secret',
    storageKey({ release: storage, number }).name,
    '-n',
    storage.namespace,
    '--type=merge',
    '-p',
    JSON.stringify(patch),
  );

describe('each stuck state', () => {
  test('an uninstall that was killed is reported once in observe, then amended with no suspension', async () => {
    const release = await deployed();
    const workload = await release.workload();
    await killUninstall(world, release);
    await release.reconcile();
    await release.fails(NO_DEPLOYED);

    expect((await untilEvent(release, 'WouldRepair')).message).toContain('Mark revision 1 failed');
    await release.reconcile();
    await plungerHasHadItsChance();
    expect(await eventsOf(release, 'WouldRepair')).toHaveLength(1);
    expect(writesTo(release)).toEqual([]);

    await enforce(release);
    await recovered(release, 2);
    expect(await release.history()).toEqual(['1 superseded', '2 deployed']);
    expect(await release.workload()).toBe(workload);
    expect(JSON.stringify(writesTo(release).map(({ body }) => body))).not.toMatch(/"suspend"|forceAt/);
    const { type, message } = await untilEvent(release, 'MarkedFailed');
    expect(type).toBe('release.repaired');
    const name = /Secret belay-system\/(\S+)\./.exec(message)?.[1] ?? '';
    const backup = await world.client.get(Secrets, { namespace: 'belay-system', name });
    expect(backup?.metadata.annotations?.status).toBe('uninstalling');
  });

  test('a revision that cannot be amended is deleted', async () => {
    const release = await deployed();
    const workload = await release.workload();
    await markUninstalling(world, release);
    await patchSecret(release, 1, { immutable: true });
    await enforce(release);

    await untilEvent(release, 'RevisionDeleted');
    await recovered(release, 1);
    expect(await release.history()).toEqual(['1 deployed']);
    expect(await release.workload()).toBe(workload);
  });

  test("an undecodable revision is deleted, and what only Flux's inventory listed is removed", async () => {
    const release = await deployed();
    await release.edit(withConfigMaps('extra'));
    await release.deployed(2);
    const workload = await release.workload();
    await patchSecret(release, 2, { data: { release: btoa('damaged') } });
    await release.edit(withConfigMaps('next'));
    await release.fails(/already exists/);
    await enforce(release);

    await recovered(release, 2);
    expect(await release.history()).toEqual(['1 superseded', '2 deployed']);
    expect(await release.workload()).toBe(workload);
    expect(await release.workload('extra')).toBeUndefined();
    expect(await release.workload('next')).toBeDefined();
  });

  test("what a tenant's HelmRelease made in another namespace is reported, never removed with Belay's permissions", async () => {
    const outside = {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { namespace: await world.namespace(), name: 'far' },
    };
    const release = await deployed();
    await release.edit({ values: { objects: [outside] } });
    await release.deployed(2);
    await patchSecret(release, 2, { data: { release: btoa('damaged') } });
    await release.edit(withConfigMaps('next'));
    await release.fails(/already exists/);
    await enforce(release);

    expect((await untilEvent(release, 'LeftBehind')).message).toContain(`ConfigMap ${outside.metadata.namespace}/far`);
    expect(await world.get({ ...outside, ...outside.metadata })).toBeDefined();
  });

  test('a cluster-scoped object is not removed for a tenant who lists it as one of its namespace', async () => {
    const release = await deployed();
    const { namespace, name } = release;
    const annotations = { 'meta.helm.sh/release-name': name, 'meta.helm.sh/release-namespace': namespace };
    const role = { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', name: namespace };
    await world.apply({ apiVersion: role.apiVersion, kind: role.kind, metadata: { name: role.name, annotations } });
    await enforce(release);

    await release.annotate({
      'belay.dev/unlisted': JSON.stringify([{ ...role, namespace }]),
      'belay.dev/repair': JSON.stringify({ step: 'recorded', revision: 0, version: '1', cluster: 'local' }),
    });

    await release.until('pruned', ({ metadata }) => !('belay.dev/repair' in (metadata.annotations ?? {})));
    expect(await world.get(role)).toBeDefined();
    await untilEvent(release, 'LeftBehind');
  });

  test('of two deployed revisions the older is superseded', async () => {
    const release = await deployed();
    await release.edit({ values: { replicas: 2 } });
    await release.deployed(2);
    const [first] = await readHistory(world.client, release.storage);
    await amendRevision(world.client, first!, { status: 'deployed' });
    await enforce(release);

    expect((await untilEvent(release, 'MarkedSuperseded')).message).toContain('flux reconcile helmrelease web');
    await recovered(release, 2);
    expect(await release.history()).toEqual(['1 superseded', '2 deployed']);
  });

  test('a manifest that names an API version which is no longer served is edited', async () => {
    const schema = { openAPIV3Schema: { type: 'object' } };
    const serve = (v1: boolean) =>
      world.apply({
        apiVersion: 'apiextensions.k8s.io/v1',
        kind: 'CustomResourceDefinition',
        metadata: { name: 'widgets.example.com' },
        spec: {
          group: 'example.com',
          scope: 'Namespaced',
          names: { kind: 'Widget', plural: 'widgets' },
          versions: [
            { name: 'v1', served: v1, storage: false, schema },
            { name: 'v2', served: true, storage: true, schema },
          ],
        },
      });
    const isServed = async () =>
      (await world.client.discover('example.com/v1', 'Widget', { live: true })) !== undefined;
    const widget = (version: string) => ({
      values: { objects: [{ apiVersion: `example.com/${version}`, kind: 'Widget', metadata: { name: 'w' } }] },
    });
    await serve(true);
    await eventually(isServed);
    const release = await deployed(widget('v1'));
    const uid = async () =>
      (await world.get({ apiVersion: 'example.com/v2', kind: 'Widget', namespace: release.namespace, name: 'w' }))
        ?.metadata.uid;
    const before = await uid();
    await serve(false);
    await eventually(async () => !(await isServed()));
    await release.edit(widget('v2'));
    await release.fails(/current release manifest/);
    await enforce(release);

    await recovered(release, 2);
    expect((await untilEvent(release, 'ManifestUpdated')).message).toContain('Widget in example.com/v1');
    expect([before, await uid()]).toEqual([expect.any(String), before]);
  });

  test('a pending revision is left to Flux', async () => {
    const release = await deployed();
    const { namespace, name } = release.storage;
    const proxy = await world.startProxy();
    const args = ['upgrade', name, world.chartFile(await testChart()), '-n', namespace, '--set', 'a=1'];
    const helm = world.run('helm4', args, { kubeconfig: proxy.kubeconfig });
    proxy.crashBefore({ write: true, resource: 'configmaps' }, () => helm.kill('SIGKILL'));
    await expect(helm).rejects.toThrow('SIGKILL');
    await enforce(release);
    await plungerHasHadItsChance();
    expect(await release.history()).toEqual(['1 deployed', '2 pending-upgrade']);

    await release.reconcile();
    await release.deployed(3);
    expect(writesTo(release).filter(({ resource }) => resource === 'secrets')).toEqual([]);
  });
});

describe("Flux's rules for finding storage", () => {
  test('a long name, with storage and target apart, is repaired from a trusted namespace', async () => {
    await world.kubectl('create', 'namespace', 'platform');
    const spec = { targetNamespace: await world.namespace(), storageNamespace: await world.namespace() };
    const release = await deployed(spec, {
      namespace: 'platform',
      name: 'postgres-primary-cluster-of-the-staging-environment',
    });
    expect(release.storage.name).toMatch(/^test-\d+-postgres.*-[0-9a-f]{12}$/);
    await markUninstalling(world, release);
    await enforce(release);

    await recovered(release, 2);
    expect(await release.history()).toEqual(['1 superseded', '2 deployed']);
  });

  test("a tenant's storage in another namespace is repaired only once its ServiceAccount may write there", async () => {
    const elsewhere = await world.namespace();
    const release = await deployed({ targetNamespace: elsewhere, storageNamespace: elsewhere });
    await markUninstalling(world, release);
    await release.reconcile();
    await enforce(release);

    expect((await untilEvent(release, 'CannotRepair')).message).toContain(
      `may not create secrets in namespace ${elsewhere}`,
    );
    await plungerHasHadItsChance();
    expect(writesTo(release)).toEqual([]);

    const account = `${release.namespace}:default`;
    await world.kubectl(
      'create',
      'rolebinding',
      'flux',
      '-n',
      elsewhere,
      '--clusterrole=admin',
      `--serviceaccount=${account}`,
    );
    await recovered(release, 2);
    const identities = writesTo(release).flatMap(({ resource, impersonated }) =>
      resource === 'secrets' ? [impersonated] : [],
    );
    expect(identities).toEqual([`system:serviceaccount:${account}`]);
  });

  test('storage in a remote cluster is repaired there, with the kubeconfig under value.yaml', async () => {
    const [cluster, namespace] = await Promise.all([world.remote(), world.namespace()]);
    await cluster.kubectl('create', 'namespace', namespace);
    await world.client.create(Secrets, {
      metadata: { namespace, name: 'edge' },
      data: { 'value.yaml': btoa(cluster.kubeconfigText) },
    });
    const release = await flux.create(
      { namespace, name: 'web' },
      { spec: { kubeConfig: { secretRef: { name: 'edge' } } }, cluster },
    );
    await release.deployed(1);
    await markUninstalling(cluster, release);
    await release.reconcile();
    await enforce(release);

    await recovered(release, 2);
    expect(await release.history()).toEqual(['1 superseded', '2 deployed']);
  });
});

test('what is not ours to repair is not written to', async () => {
  const namespace = await world.namespace();
  const names = ['suspended', 'lowered', 'belays', 'terminating'];
  const all = await Promise.all(names.map((name) => deployed({}, { namespace, name })));
  const [suspended, lowered, belays, terminating] = all;
  await flux.cli('suspend', 'helmrelease', 'suspended', '-n', namespace);
  await suspended.annotate({ 'belay.dev/last-processed-revision': '1' });
  await lowered.annotate({ 'belay.dev/flux-mode': 'observe' });
  const release = { cluster: 'local', ...belays.storage };
  const owner = { kind: 'Release', namespace, name: 'belays', uid: 'of-a-release' };
  await world.client.create(Ownerships, {
    metadata: { name: recordName({ release }) },
    spec: { release, owner, phase: 'Owned' },
  });
  // Without its status Flux uninstalls nothing, so the storage stays.
  await world.kubectl(
    'patch',
    'helmrelease',
    'terminating',
    '-n',
    namespace,
    '--subresource=status',
    '--type=merge',
    '-p',
    '{"status":{"history":null}}',
  );
  await terminating.patch({ metadata: { finalizers: ['example.com/hold'] } });
  await terminating.delete();
  for (const one of all) await markUninstalling(world, one);
  await enforce({ namespace });

  await untilEvent(lowered, 'WouldRepair');
  await plungerHasHadItsChance();
  expect(writesTo(suspended)).toEqual([]);
  for (const one of all) expect(await one.history()).toEqual(['1 uninstalling']);
});

test("a suspension that Cozystack's plunger left is lifted in enforce, and not before", async () => {
  const release = await deployed();
  await release.patch(
    { metadata: { annotations: { 'flux-plunger.cozystack.io/suspended': 'true' } }, spec: { suspend: true } },
    'flux-plunger',
  );
  await plungerHasHadItsChance();
  expect(repairStateOn(await release.get())).toEqual(['spec.suspend']);

  await enforce(release);
  await recovered(release, 1);
  expect((await release.get()).metadata.annotations).not.toHaveProperty(['flux-plunger.cozystack.io/suspended']);
});

test("the plunger outlives Flux's CRD, and repairs again when it is back", async () => {
  await flux.stop();
  await flux.removeAll();
  await world.kubectl('delete', 'crd', 'helmreleases.helm.toolkit.fluxcd.io');
  await flux.start();

  const release = await deployed(withConfigMaps('extra'));
  await markUninstalling(world, release);
  await enforce(release);
  await recovered(release, 2);
});
