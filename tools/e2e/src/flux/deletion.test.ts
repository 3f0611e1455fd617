import { FLUX_FINALIZER, HelmReleases, MODE_ANNOTATION, REPAIR_FINALIZER } from '@belay/flux';
import { hasFinalizer } from '@belay/k8s';
import { beforeAll, describe, expect, test } from 'vitest';
import {
  eventually,
  interruptRemediation,
  startRemediation,
  testChart,
  useFlux,
  useWorld,
  type ApiProxy,
} from '../harness';
import type { TestHelmRelease } from '../harness';
import { deleteStuck, MOMENTS } from './comparison/deletions';
import { markUninstalling, recovered, SETTINGS, withConfigMaps } from './stuck';

const world = useWorld({ settings: { ...SETTINGS, BELAY_TRUSTED_NAMESPACES: 'platform' } });
const flux = useFlux(world, { keep: true });
let proxy: ApiProxy;

beforeAll(async () => {
  proxy = await world.startProxy('plunger');
  await Promise.all([world.startApp('plunger', { proxy }), world.startApp('ownership'), world.startApp('finalizer')]);
});

const web = async () => ({ namespace: await world.namespace(), name: 'web' });
const job = ({ target }: TestHelmRelease, hook: string) =>
  world.get({ apiVersion: 'batch/v1', kind: 'Job', namespace: target.namespace, name: `${target.name}-${hook}` });
const untilFinalizerAdded = (release: TestHelmRelease) =>
  release.until('given the repair finalizer', (live) => hasFinalizer(live, REPAIR_FINALIZER));
const storageWrites = ({ storage: { namespace } }: TestHelmRelease) =>
  proxy.requests({ write: true, resource: 'secrets', namespace });

async function deployed(spec: object = {}, hooks: string[] = []) {
  const release = await flux.create(await web(), { spec, chart: await testChart({ hooks }) });
  await release.deployed(1);
  return release;
}

/** Returns when the plunger has repaired a HelmRelease that got stuck later than any before it. */
async function plungerHasHadItsChance() {
  const control = await deployed();
  await markUninstalling(world, control);
  await recovered(control, 2);
}

/** Empties `status.history` for good: each upgrade fails before it stores a revision. No repair applies. */
async function clearHistory(release: TestHelmRelease) {
  await release.suspend();
  await release.edit({ values: { objects: [{ apiVersion: 'unknown.example.com/v1', kind: 'Unknown' }] } });
  await world.client.patchStatus(HelmReleases, await release.get(), (live) => ({
    ...live,
    status: { ...live.status, history: undefined },
  }));
  await release.resume();
  await release.fails(/upgrade failed/);
  return release;
}

describe('a deletion', () => {
  test.each(MOMENTS)(
    '%s the repair ends in an uninstall with its hooks, however the HelmRelease got stuck',
    async (moment) => {
      for (const { cause, hasRunDeleteHooks, ...left } of await deleteStuck(world, flux, moment, proxy)) {
        expect.soft(left, cause.name).toEqual({ isGone: true, objects: [], revisions: 0 });
        expect.soft(hasRunDeleteHooks || cause.losesHooks, cause.name).toBe(true);
      }
      expect(await world.events({ type: 'release.orphaned' })).toEqual([]);
    },
    400_000,
  );

  test('that Belay helps with keeps a Namespace and a CRD, also with storage and target apart', async () => {
    const schema = { openAPIV3Schema: { type: 'object' } };
    const spec = {
      group: 'example.com',
      scope: 'Cluster',
      names: { kind: 'Gadget', plural: 'gadgets' },
      versions: [{ name: 'v1', served: true, storage: true, schema }],
    };
    const kept = [
      { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'of-the-chart' } },
      {
        apiVersion: 'apiextensions.k8s.io/v1',
        kind: 'CustomResourceDefinition',
        metadata: { name: 'gadgets.example.com' },
        spec,
      },
    ];
    await world.kubectl('create', 'namespace', 'platform');
    const release = await flux.create(
      { namespace: 'platform', name: 'web' },
      { spec: { targetNamespace: await world.namespace(), values: { objects: kept } } },
    );
    await release.deployed(1);
    await untilFinalizerAdded(await clearHistory(release));
    await release.delete();
    await release.gone();

    expect([await release.history(), await release.workload()]).toEqual([[], undefined]);
    for (const { apiVersion, kind, metadata } of kept) {
      expect((await world.get({ apiVersion, kind, ...metadata }))!.metadata).not.toHaveProperty('deletionTimestamp');
    }
    await eventually(async () => (await release.record()) === undefined);
    expect(await world.events({ namespace: 'platform', reason: 'HistoryRestored' })).toHaveLength(1);
  });

  test('waits for a pre-delete hook that fails, as with Flux alone, until it works', async () => {
    const release = await clearHistory(await deployed({}, ['pre-delete']));
    await untilFinalizerAdded(release);
    const failing = world.workloads.fail({ namespace: release.namespace, hook: 'pre-delete' });
    await release.delete();
    await release.fails(/uninstall failed/);
    await plungerHasHadItsChance();
    expect([await release.history(), await release.workload()]).toEqual([['1 uninstalling'], expect.any(String)]);

    failing.release();
    await release.gone();
    expect([await release.history(), await release.workload()]).toEqual([[], undefined]);
  });

  test("under an operator's suspension leaves the workload, on record", async () => {
    const release = await clearHistory(await deployed());
    await untilFinalizerAdded(release);
    await eventually(async () => (await release.record()) !== undefined);
    // The plunger must not see the suspension before the deletion.
    const staleCache = proxy.holdEvents({ resource: 'helmreleases' });
    await release.suspend();
    await release.delete();
    staleCache.release();
    await release.gone();

    await eventually(async () => expect((await release.record())?.spec.phase).toBe('Orphaned'));
    expect([await release.history(), await release.workload()]).toEqual([['1 deployed'], expect.any(String)]);
  });

  test("of a HelmRelease that never managed to take over a person's release leaves that alone", async () => {
    const key = await web();
    await world.helm('install', 'web', world.chartFile(await testChart()), '-n', key.namespace);
    const values = { objects: [{ apiVersion: 'unknown.example.com/v1', kind: 'Unknown' }] };
    const release = await flux.create(key, { spec: { values } });
    await untilFinalizerAdded(release);
    await release.delete();
    await release.gone();

    expect([await release.history(), await release.workload()]).toEqual([['1 deployed'], expect.any(String)]);
  });

  test('leaves the objects that a HelmRelease with its storage elsewhere has taken over', async () => {
    const old = await clearHistory(await deployed());
    await untilFinalizerAdded(old);
    const workload = await old.workload();
    await world.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'platform' } });
    const spec = { releaseName: 'web', targetNamespace: old.namespace };
    await (await flux.create({ namespace: 'platform', name: 'successor' }, { spec })).deployed(1);
    await old.delete();
    await old.gone();

    expect(await old.workload()).toBe(workload);
  });

  test('ends, on record, if a step of its uninstall keeps failing', async () => {
    const metadata = { name: 'kept', annotations: { 'helm.sh/resource-policy': 'keep' } };
    const release = await deployed({ values: { objects: [{ apiVersion: 'v1', kind: 'ConfigMap', metadata }] } });
    await untilFinalizerAdded(await clearHistory(release));
    // The kept object cannot be taken out of the manifest.
    await world.kubectl(
      'patch',
      'secret',
      'sh.helm.release.v1.web.v1',
      '-n',
      release.namespace,
      '-p',
      '{"immutable":true}',
    );
    await release.delete();
    await release.gone();

    await eventually(async () => expect((await release.record())?.spec.orphaned?.because).toContain('immutable'));
    expect(await world.events({ namespace: release.namespace, reason: 'RepairFailed' })).not.toEqual([]);
  });

  test("with no ServiceAccount removes no object of someone else's release, whatever the annotations list", async () => {
    const { namespace } = await web();
    const annotations = { 'meta.helm.sh/release-name': 'web', 'meta.helm.sh/release-namespace': namespace };
    const theirs = { apiVersion: 'v1', kind: 'ConfigMap', namespace, name: 'theirs' };
    await world.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace, name: 'theirs', annotations } });
    const release = await flux.create({ namespace, name: 'web' });
    await release.deployed(1);
    await release.annotate({
      'belay.dev/unlisted': JSON.stringify([theirs]),
      'belay.dev/repair': JSON.stringify({ step: 'recorded', revision: 0, version: '1', cluster: 'local' }),
    });
    await release.until('pruned', ({ metadata }) => !('belay.dev/repair' in (metadata.annotations ?? {})));
    expect(await world.get(theirs)).toBeDefined();

    await untilFinalizerAdded(await clearHistory(release));
    await release.delete();
    await release.gone();
    expect([await release.workload(), await release.workload('theirs')]).toEqual([undefined, expect.any(String)]);
  });

  test('in observe is left to Flux, with no write to the HelmRelease', async () => {
    const key = await web();
    await world.kubectl('annotate', 'namespace', key.namespace, `${MODE_ANNOTATION}=observe`);
    const release = await interruptRemediation(world, flux, key);
    await eventually(async () => (await world.events({ ...key, reason: 'WouldRepair' })).length > 0);
    await release.delete();
    await release.gone();

    await eventually(async () => expect((await release.record())?.spec.phase).toBe('Orphaned'));
    const writes = world.writes({ namespace: key.namespace, resource: ['helmreleases', 'secrets'] });
    expect(writes.filter(({ user }) => user.startsWith('belay-'))).toEqual([]);
  });
});

describe('a repair', () => {
  test('of a first install runs its install hooks, keeps its objects, and then needs no Belay to be deleted', async () => {
    const key = await web();
    const start = proxy.hold({ namespace: key.namespace, where: ({ body }) => /suspended/.test(JSON.stringify(body)) });
    const release = await interruptRemediation(world, flux, key);
    const [workload, failed] = [await release.workload(), await job(release, 'post-install')];
    start.release();
    await recovered(release, 1);

    const hook = await job(release, 'post-install');
    expect(hook?.metadata.uid).not.toBe(failed?.metadata.uid);
    expect(hook).toMatchObject({ status: { succeeded: 1 } });
    expect([await release.history(), await release.workload()]).toEqual([['1 deployed'], workload]);
    expect((await release.get()).metadata.finalizers).toEqual([FLUX_FINALIZER]);
  });

  test('of a first install that failed twice deletes both revisions, and what only they listed but for a volume', async () => {
    const key = await web();
    const failing = world.workloads.fail({ namespace: key.namespace, hook: ['post-install', 'post-upgrade'] });
    const chart = await testChart({ hooks: ['post-install', 'post-upgrade'] });
    const claim = { apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name: 'data' } };
    const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
    const objects = [
      { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'first' } },
      { ...claim, spec },
    ];
    const release = await flux.create(key, { chart, spec: { values: { objects } } });
    await release.fails(/install failed/);
    await release.edit({ values: { variant: 2 } });
    await release.fails(/upgrade failed/);
    await release.reconcile();
    failing.release();
    await release.suspend();
    await release.edit(withConfigMaps());
    await markUninstalling(world, release);
    await release.resume();

    await eventually(async () => (await world.events({ ...key, reason: 'LeftBehind' })).length > 0);
    expect((await world.get({ ...claim, ...key, name: 'data' }))!.metadata).not.toHaveProperty('deletionTimestamp');
    expect(await job(release, 'post-install')).toMatchObject({ status: { succeeded: 1 } });
    expect([await release.history(), await release.workload('first')]).toEqual([['1 deployed'], undefined]);

    await untilFinalizerAdded(await clearHistory(release));
    await release.delete();
    await release.gone();
    expect(await release.workload()).toBeUndefined();
    expect((await world.get({ ...claim, ...key, name: 'data' }))!.metadata).not.toHaveProperty('deletionTimestamp');
  });

  test("with no ServiceAccount deletes no revision of a person's release", async () => {
    const key = await web();
    const chart = world.chartFile(await testChart());
    for (const command of ['install', 'upgrade']) await world.helm(command, 'web', chart, '-n', key.namespace);
    const damage = JSON.stringify({ data: { release: btoa('damaged') } });
    await world.kubectl('patch', 'secret', 'sh.helm.release.v1.web.v2', '-n', key.namespace, '-p', damage);
    const release = await flux.create(key);

    const { message } = await eventually(
      async () => (await world.events({ ...key, reason: 'CannotRepair' }))[0] ?? false,
    );
    expect(message).toContain('Flux deployed none of its revisions');
    expect(storageWrites(release)).toEqual([]);
  });

  test("waits for the hook of a person's uninstall, though that helm is dead", async () => {
    const release = await deployed({}, ['pre-delete']);
    const hook = world.workloads.hold({ namespace: release.namespace, hook: 'pre-delete' });
    const helm = world.run('helm4', ['uninstall', 'web', '-n', release.namespace]);
    await hook.arrived;
    helm.kill('SIGKILL');
    await expect(helm).rejects.toThrow('SIGKILL');
    await plungerHasHadItsChance();
    expect([await release.history(), storageWrites(release)]).toEqual([['1 uninstalling'], []]);

    hook.release();
    await recovered(release, 2);
  });

  test('does not touch the uninstall of a renamed release, which Flux finishes once its hook works', async () => {
    const release = await deployed({}, ['pre-delete']);
    const failing = world.workloads.fail({ namespace: release.namespace, hook: 'pre-delete' });
    await release.edit({ releaseName: 'renamed' });
    await release.fails(/uninstall failed/);
    // Flux's retries are held, because each would make the revision look recently written.
    const retry = flux.proxy.hold({ namespace: release.namespace, resource: 'secrets' }, { times: Infinity });
    await plungerHasHadItsChance();
    expect(storageWrites(release)).toEqual([]);

    failing.release();
    retry.release();
    await release.until('renamed', ({ status }) => status.history?.[0]?.name === 'renamed');
    expect([await release.history(), await release.workload()]).toEqual([[], undefined]);
    expect(await release.workload('renamed')).toBeDefined();
  });

  test('does not touch a remediation that outlasts BELAY_STUCK_AFTER, in its hook or after it', async () => {
    const key = await web();
    const hook = world.workloads.hold({ namespace: key.namespace, hook: 'pre-delete' });
    const started = startRemediation(world, flux, key, { hooks: ['pre-delete'] });
    await hook.arrived;
    await plungerHasHadItsChance();
    hook.release();
    const { release, proceed } = await started;
    await plungerHasHadItsChance();
    expect(await release.history()).toEqual(['1 uninstalling']);

    proceed();
    await release.deployed(1);
    await release.until('free of the repair finalizer', (live) => !hasFinalizer(live, REPAIR_FINALIZER));
    expect(storageWrites(release)).toEqual([]);
  });
});

describe('removing Flux', () => {
  const CRD = { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition' };
  const crdIsGone = () =>
    eventually(async () => !(await world.get({ ...CRD, name: 'helmreleases.helm.toolkit.fluxcd.io' })));
  const workloads = (all: TestHelmRelease[]) => Promise.all(all.map((release) => release.workload()));

  test('by deleting its CRD while it runs ends, and uninstalls nothing that Belay holds or has suspended', async () => {
    await flux.removeAll();
    const idle = await clearHistory(await deployed());
    const key = await web();
    const deletion = proxy.hold({ verb: 'create', resource: 'secrets', name: /^belay-backup\.web\./ });
    const repaired = await interruptRemediation(world, flux, key);
    await Promise.all([untilFinalizerAdded(idle), deletion.arrived]);
    const before = await workloads([idle, repaired]);

    await world.kubectl('delete', 'crd', 'helmreleases.helm.toolkit.fluxcd.io', '--wait=false');
    await repaired.until("free of Flux's finalizer", (live) => !hasFinalizer(live, FLUX_FINALIZER));
    deletion.release();
    await crdIsGone();
    expect(await workloads([idle, repaired])).toEqual(before);
    expect(await repaired.history()).toEqual(['1 uninstalling']);
    await flux.stop();
  });

  test('by flux uninstall ends, though Belay puts the finalizers back first, and uninstalls nothing', async () => {
    await flux.start();
    const [healthy, stuck] = await Promise.all([deployed(), deployed().then(clearHistory)]);
    await untilFinalizerAdded(stuck);
    const before = await workloads([healthy, stuck]);
    await flux.stop();

    const cli = await world.startProxy();
    const crds = cli.hold({ verb: 'delete', resource: 'customresourcedefinitions' });
    const uninstall = flux.cli('uninstall', '--silent', '--keep-namespace', `--kubeconfig=${cli.kubeconfig}`);
    await crds.arrived;
    expect(cli.count({ write: true, resource: 'helmreleases', status: 200 })).toBe(2);
    for (const release of [healthy, stuck])
      await release.until('guarded', (live) => hasFinalizer(live, FLUX_FINALIZER));
    await untilFinalizerAdded(stuck);
    crds.release();
    await uninstall;

    await crdIsGone();
    expect(await workloads([healthy, stuck])).toEqual(before);
    await eventually(async () => expect((await stuck.record())?.spec.phase).toBe('Orphaned'));
  });
});
