import { STORAGE_LABEL } from '@belay/api';
import { FLUX_FINALIZER, HelmReleases, MODE_ANNOTATION } from '@belay/flux';
import { readHistory } from '@belay/helm';
import { hasFinalizer } from '@belay/k8s';
import { beforeAll, describe, expect, test } from 'vitest';
import { eventually, testChart, TestRelease, useFlux, useWorld, type TestHelmRelease } from '../harness';

const world = useWorld({ settings: { BELAY_RECHECK: '1s', BELAY_RETRY_MAX: '1s', BELAY_FLUX: 'observe' } });
const flux = useFlux(world, { keep: true });

beforeAll(() => world.startApps({ also: ['metadata-guard'] }), 240_000);

const tenant = () => world.namespace({ tenant: true });
const setMode = (namespace, mode) => world.kubectl('annotate', 'namespace', namespace, `${MODE_ANNOTATION}=${mode}`);

async function deployed(namespace: string, { name = 'web', spec = {} } = {}) {
  const release = await flux.create({ namespace, name }, { spec });
  await release.deployed();
  return release;
}

async function ours(namespace: string, spec = {}) {
  const chart = await world.chartInConfigMap(await testChart(), namespace);
  return TestRelease.create(world, { namespace, name: 'web' }, { chart, ...spec });
}

const recordIs = (release: TestHelmRelease, spec: object) =>
  eventually(async () => expect((await release.record())?.spec).toMatchObject(spec));
const recorded = (release: TestHelmRelease) => recordIs(release, { phase: 'Owned', owner: { kind: 'HelmRelease' } });

const eventsOf = async ({ namespace, name }: TestHelmRelease, reason: string) =>
  (
    await world.kubectl(
      'get',
      'events',
      '-n',
      namespace,
      '--field-selector',
      `involvedObject.name=${name},reason=${reason}`,
    )
  ).trim();
const untilEvent = (release: TestHelmRelease, reason: string) =>
  eventually(async () => (await eventsOf(release, reason)) || false);

const stripFinalizer = (release: TestHelmRelease) => release.patch({ metadata: { finalizers: null } });

async function abandon(release: TestHelmRelease) {
  await release.suspend();
  await release.delete();
  await release.gone();
}

/** What kubectl prints on standard error, whether or not it succeeds. */
const stderrOf = (args: string[], input?: object) =>
  world.run('kubectl', args, { input: input && JSON.stringify(input) }).then(
    ({ stderr }) => stderr,
    ({ stderr }) => stderr,
  );

const tryCreate = (namespace: string, spec: object) =>
  stderrOf(['create', '--dry-run=server', '-f', '-'], {
    apiVersion: HelmReleases.apiVersion,
    kind: HelmReleases.kind,
    metadata: { namespace, name: 'third' },
    spec: { interval: '1h', chartRef: { kind: 'HelmChart', name: 'none' }, releaseName: 'web', ...spec },
  });

const belayWritesIn = (namespace: string) =>
  world
    .writes({ resource: ['helmreleases', 'secrets'], namespace })
    .filter(({ user }) => user.startsWith('belay-') || user.startsWith('system:serviceaccount:'));

describe('a HelmRelease', () => {
  test('is reported, recorded and orphaned in observe, with no write to it or to its Helm Secrets', async () => {
    const namespace = await tenant();
    const web = await deployed(namespace);
    await recorded(web);
    const twin = await flux.create({ namespace, name: 'twin' }, { spec: { releaseName: 'web', suspend: true } });
    expect(await untilEvent(web, 'OwnershipConflict')).toContain(`HelmRelease ${namespace}/twin`);
    expect(await untilEvent(twin, 'OwnershipConflict')).toContain(`HelmRelease ${namespace}/web`);

    const [status, doctor, why, creating, deleting] = await Promise.all([
      world.belay('status', '-n', namespace),
      world.belay('doctor', '-n', namespace),
      world.belay('why', 'web', '-n', namespace),
      tryCreate(namespace, {}),
      stderrOf(['delete', 'helmrelease', 'web', '-n', namespace, '--dry-run=server']),
    ]);
    expect(status.stdout).toMatch(/helmrelease\/twin +OwnershipConflict[^]*helmrelease\/web +OwnershipConflict/);
    expect(doctor).toMatchObject({ exitCode: 3, stdout: expect.stringContaining('upgrade it over each other') });
    expect(why.stdout).toContain(`flux suspend helmrelease web -n ${namespace}`);
    expect(creating).toMatch(/^Warning: .* is also driven by HelmRelease/);
    expect(deleting).toContain('Flux will uninstall the shared release');
    expect(await stderrOf(['delete', 'helmrelease', 'twin', '-n', namespace])).toContain('the workload will stay');

    await stripFinalizer(web);
    await untilEvent(web, 'FinalizerMissing');
    expect(hasFinalizer(await web.get(), FLUX_FINALIZER)).toBe(false);
    // The deletion of a collection reaches the guard without a name.
    await web.suspend();
    const collection = `/apis/${HelmReleases.apiVersion}/namespaces/${namespace}/helmreleases`;
    expect(await stderrOf(['delete', '--raw', collection])).toContain('the workload will stay');
    await recordIs(web, { phase: 'Orphaned', leftovers: [{ kind: 'ConfigMap', namespace, name: 'web' }] });
    expect((await world.belay('why', 'web', '-n', namespace)).stdout).toContain('without uninstalling');
    expect(belayWritesIn(namespace)).toEqual([]);

    await world.helm('uninstall', 'web', '-n', namespace);
    await eventually(async () => (await web.record()) === undefined);
  });

  test('gets its finalizer back in enforce, may have no twin, and leaves no record when Flux uninstalls', async () => {
    const [namespace, outsider] = await Promise.all([tenant(), tenant()]);
    await setMode(namespace, 'enforce');
    const web = await deployed(namespace);
    await stripFinalizer(web);
    await untilEvent(web, 'FinalizerRestored');
    expect(hasFinalizer(await web.get(), FLUX_FINALIZER)).toBe(true);

    expect(await tryCreate(namespace, {})).toMatch(/denied the request: .* is also driven by HelmRelease/);
    // A tenant that may not write to that storage is not denied, and so learns nothing of what is there.
    expect(await tryCreate(outsider, { storageNamespace: namespace })).toBe('');

    await recorded(web);
    await web.delete();
    await web.gone();
    await eventually(async () => (await web.record()) === undefined);
    expect(await eventsOf(web, 'Orphaned')).toBe('');
  });

  test('is left alone in off', async () => {
    const namespace = await tenant();
    await setMode(namespace, 'off');
    const web = await deployed(namespace);
    await stripFinalizer(web);
    expect(await tryCreate(namespace, {})).toBe('');

    const control = await deployed(await tenant());
    await stripFinalizer(control);
    await Promise.all([recorded(control), untilEvent(control, 'FinalizerMissing')]);
    expect([await web.record(), await eventsOf(web, 'FinalizerMissing')]).toEqual([undefined, '']);
  });
});

describe('a Release', () => {
  test('yields to a later HelmRelease, and takes the release back only with adopt', async () => {
    const namespace = await tenant();
    const web = await ours(namespace);
    await web.deployed(1);
    const workload = (await web.workload())?.uid;
    const theirs = await deployed(namespace, { name: 'theirs', spec: { releaseName: 'web' } });
    await web.reaches('OwnershipConflict', `HelmRelease ${namespace}/theirs`);
    await recorded(theirs);
    expect((await readHistory(world.client, web.storage)).at(-1)?.labels).toHaveProperty([STORAGE_LABEL.owner]);

    await abandon(theirs);
    await web.reaches('NotAdopted', `left behind by HelmRelease ${namespace}/theirs`);
    expect(await web.history()).toEqual(['1 superseded', '2 deployed']);
    await web.edit({ adopt: true });
    await web.deployed(3);
    expect((await web.workload())?.uid).toBe(workload);
  });

  test('yields to an earlier one even with adopt, and its deletion uninstalls nothing', async () => {
    const namespace = await tenant();
    const theirs = await deployed(namespace);
    const web = await ours(namespace, { adopt: true });
    await web.reaches('OwnershipConflict', `HelmRelease ${namespace}/web`);
    await web.delete();
    await web.gone();
    expect(await theirs.history()).toEqual(['1 deployed']);
    expect(world.storageWrites(web.storage)).toEqual([]);
    expect(world.objectWrites({ namespace })).toEqual([]);
  });

  test("yields to another tenant's HelmRelease only for as long as that may write there", async () => {
    const [theirs, namespace] = await Promise.all([tenant(), tenant()]);
    const user = `system:serviceaccount:${theirs}:default`;
    await world.kubectl('create', 'rolebinding', 'guest', '-n', namespace, '--clusterrole=admin', `--user=${user}`);
    await eventually(() => world.client.as(user).can({ verb: 'create', group: '', resource: 'secrets', namespace }));
    const spec = { suspend: true, releaseName: 'web', storageNamespace: namespace, targetNamespace: namespace };
    await flux.create({ namespace: theirs, name: 'guest' }, { spec });
    await eventually(async () =>
      (await world.kubectl('get', 'ownerships', '-o', 'name')).includes(`/${namespace}.web.`),
    );
    const release = await ours(namespace);
    await release.reaches('OwnershipConflict');

    await world.kubectl('delete', 'rolebinding', 'guest', '-n', namespace);
    await release.deployed(1);
  });

  test('that is contested only in the target namespace is neither repaired nor uninstalled', async () => {
    const [web, control] = await Promise.all([tenant().then(ours), tenant().then(ours)]);
    for (const release of [web, control]) {
      await release.deployed(1);
      await release.edit({ values: { variant: 2 } });
      await release.deployed(2);
    }
    const spec = { releaseName: 'web', targetNamespace: web.namespace, suspend: true };
    await recorded(await flux.create({ namespace: 'belay-system', name: 'late' }, { spec }));
    await web.reaches('OwnershipConflict', 'HelmRelease belay-system/late');

    for (const { namespace } of [web, control]) {
      await world.kubectl(
        'label',
        'secret',
        'sh.helm.release.v1.web.v1',
        '-n',
        namespace,
        'status=deployed',
        '--overwrite',
      );
    }
    await eventually(async () => (await control.history())[0] === '1 superseded');
    await web.delete();
    await web.gone();
    expect(await web.history()).toEqual(['1 deployed', '2 deployed']);
    expect(await web.workload()).toBeDefined();
  });

  test('adopts an orphan whose storage Flux kept elsewhere, once it may read that', async () => {
    const [namespace, storage] = await Promise.all([tenant(), world.namespace()]);
    const spec = { releaseName: 'web', targetNamespace: namespace, storageNamespace: storage };
    const theirs = await deployed('belay-system', { name: 'apart', spec });
    const workload = await theirs.workload();
    const web = await ours(namespace);
    await web.reaches('OwnershipConflict', 'HelmRelease belay-system/apart');
    await recorded(theirs);

    await abandon(theirs);
    await web.reaches('NotAdopted', 'left behind by HelmRelease');
    await web.edit({ adopt: true });
    await web.reaches('AccessDenied', `may not list secrets in namespace ${storage}`);
    expect(await web.history()).toEqual([]);

    const account = `--serviceaccount=${namespace}:default`;
    await world.kubectl('create', 'role', 'read', '-n', storage, '--verb=get,list', '--resource=secrets');
    await world.kubectl('create', 'rolebinding', 'read', '-n', storage, '--role=read', account);
    await web.deployed(2);
    expect((await web.workload())?.uid).toBe(workload);
    expect([await theirs.history(), await theirs.record()]).toEqual([['1 deployed'], undefined]);
    await eventually(async () => (await web.record())?.spec.leftovers === undefined);
  });
});
