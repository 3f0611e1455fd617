import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ownerships } from '@belay/api';
import { NAMESPACE_LABEL, REQUESTED_AT } from '@belay/flux';
import { readHistory } from '@belay/helm';
import { Secrets } from '@belay/k8s';
import { privateHome } from '@belay/sandbox';
import { expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { eventually, interruptRemediation, runCli, startRemediation, testChart, TestRelease } from '../harness';
import { useFlux, useWorld, type TestHelmRelease } from '../harness';
import { installFluxCrds } from '../harness/flux/crds';

// No app of Belay's runs here, but in the last test.
const world = useWorld({ settings: { BELAY_RECHECK: '500ms' } });
const flux = useFlux(world);

const NOW = ['--older-than', '0s'];
const FIX = ['--fix', '--yes', ...NOW];
const web = async () => ({ namespace: await world.namespace(), name: 'web' });

async function doctor(namespace: string, ...args: string[]) {
  const { stdout, stderr, exitCode } = await world.belay('doctor', '-n', namespace, ...args, '-o', 'json');
  expect(stderr).toBe('');
  return { ...JSON.parse(stdout), exitCode };
}

/** Deletes a HelmRelease that has lost its finalizer, while Flux is not looking. */
async function lose(release: TestHelmRelease) {
  await release.suspend();
  await release.patch({ metadata: { finalizers: null } });
  await release.delete();
  await release.gone();
}

async function runSteps({ next }) {
  for (const command of next.flatMap((step) => step.commands)) {
    const [program, ...args] = command.split(' ').map((word) => word.replaceAll("'", ''));
    await world[program](...args);
  }
}

test('with nothing installed, doctor repairs a first install that Flux loops on, and its install hook runs', async () => {
  await world.kubectl('delete', 'crd', 'releases.belay.dev', 'ownerships.belay.dev');
  const release = await interruptRemediation(world, flux, await web());
  const { namespace } = release;
  const hookJob = () => world.get({ apiVersion: 'batch/v1', kind: 'Job', namespace, name: 'web-post-install' });
  const [workload, failedJob] = [await release.workload(), await hookJob()];

  expect(await doctor(namespace)).toMatchObject({ exitCode: 3, findings: [{ state: 'spared' }] });
  expect(await doctor(namespace, ...NOW)).toMatchObject({ exitCode: 3, findings: [{ state: 'repairable' }] });
  expect(await release.history()).toEqual(['1 uninstalling']);

  // An edit between the diagnosis and the repair could have made Flux start an uninstall.
  const proxy = await world.startProxy();
  const check = proxy.hold({ verb: 'get', resource: 'helmreleases', name: 'web' }, { times: Infinity });
  const overtaken = runCli(['doctor', '-n', namespace, ...FIX], { env: { KUBECONFIG: proxy.kubeconfig } });
  await check.arrived;
  await release.edit({ interval: '2h' });
  check.release();
  expect(await overtaken).toMatchObject({ exitCode: 3, stdout: expect.stringContaining('was edited or deleted') });
  expect(await release.history()).toEqual(['1 uninstalling']);

  const { exitCode, findings } = await doctor(namespace, ...FIX);
  expect({ exitCode, findings }).toMatchObject({ exitCode: 0, findings: [{ state: 'repaired' }] });
  await release.deployed(1);
  expect(await release.workload()).toBe(workload);
  expect((await hookJob())?.metadata.uid).not.toBe(failedJob?.metadata.uid);
  expect(await hookJob()).toMatchObject({ status: { succeeded: 1 } });
  const backup = { namespace, name: findings[0].problems[0].backup };
  expect(await world.client.get(Secrets, backup)).toBeDefined();

  await release.delete();
  await release.gone();
  expect(await release.workload()).toBeUndefined();
  await eventually(async () => expect(await world.client.get(Secrets, backup)).toBeUndefined());
  expect(await doctor(namespace)).toMatchObject({ exitCode: 0, findings: [] });
});

test('doctor leaves an uninstall that Flux runs or retries, and repairs and has it reconcile one that it has given up', async () => {
  const { release: remediating, proceed } = await startRemediation(world, flux, await web());
  expect(await doctor(remediating.namespace, ...FIX)).toMatchObject({ findings: [{ state: 'left' }] });
  expect(await remediating.history()).toEqual(['1 uninstalling']);
  proceed();
  await remediating.deployed(1);

  const release = await flux.create(await web(), { chart: await testChart({ hooks: ['pre-delete'] }) });
  const { namespace } = release;
  await release.deployed(1);
  const workload = await release.workload();
  world.workloads.fail({ namespace, hook: 'pre-delete' });
  await release.edit({ releaseName: 'renamed' });
  await release.fails(/uninstall failed/);
  expect(await doctor(namespace, ...FIX)).toMatchObject({ exitCode: 3 });
  expect(await release.history()).toEqual(['1 uninstalling']);

  await release.edit({ releaseName: null });
  await release.fails(/unable to determine state/);
  expect(await doctor(namespace, ...FIX)).toMatchObject({ exitCode: 0, findings: [{ state: 'repaired' }] });
  expect((await release.deployed(2)).metadata.annotations).toHaveProperty([REQUESTED_AT]);
  expect(await release.workload()).toBe(workload);
});

test('doctor lists the releases whose HelmRelease is gone, and its commands remove them', async () => {
  const [home, shop, emptied] = await Promise.all([1, 2, 3].map(() => world.namespace()));
  const kept = { metadata: { name: 'kept', annotations: { 'helm.sh/resource-policy': 'keep' } } };
  const role = { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'Role', metadata: { name: 'only' } };
  const releases = await Promise.all([
    flux.create({ namespace: home, name: 'a-beside' }),
    flux.create({ namespace: home, name: 'b-apart' }, { spec: { releaseName: 'b-apart', targetNamespace: shop } }),
    flux.create(
      { namespace: home, name: 'c-unusual' },
      { chart: await testChart({ files: { 'templates/configmap.yaml': stringify(role) } }) },
    ),
    flux.create({ namespace: emptied, name: 'no-history' }, { spec: { releaseName: 'gone', targetNamespace: shop } }),
    flux.create({ namespace: home, name: 'by-hand' }),
    flux.create({ namespace: home, name: 'live' }, { spec: { targetNamespace: shop } }),
    flux.create(
      { namespace: home, name: 'uninstalled' },
      { spec: { values: { objects: [{ apiVersion: 'v1', kind: 'ConfigMap', ...kept }] } } },
    ),
  ]);
  await Promise.all(releases.map((release) => release.deployed(1)));
  const [beside, apart, unusual, noHistory, byHand, live, uninstalled] = releases;
  await Promise.all([beside, apart, unusual, noHistory, byHand].map(lose));
  await uninstalled.delete();
  await uninstalled.gone();
  await world.kubectl('delete', 'secrets', '-n', emptied, '-l', 'owner=helm');
  await world.helm3('upgrade', 'by-hand', world.chartFile(await testChart()), '-n', home);

  const atHome = await doctor(home);
  expect(atHome).toMatchObject({
    exitCode: 3,
    notChecked: [],
    findings: [
      { type: 'orphaned', name: 'a-beside', cause: expect.stringContaining(`HelmRelease ${home}/a-beside`) },
      { type: 'orphaned', name: 'b-apart', leftovers: [{ kind: 'ConfigMap', namespace: shop, name: 'b-apart' }] },
      { type: 'orphaned', name: 'c-unusual', leftovers: [{ kind: 'Role' }] },
    ],
  });
  const inShop = await doctor(shop);
  expect(inShop.findings.map(({ name }) => name).sort()).toEqual(['b-apart', 'gone']);

  // A user who may not see the HelmReleases cannot tell the live release from the others.
  await world.kubectl('create', 'rolebinding', 'admin', '-n', shop, '--clusterrole=admin', '--user=tenant');
  const config = parse(world.kubeconfigText);
  config.users[0].user.as = 'tenant';
  const KUBECONFIG = join(world.dir, 'tenant.kubeconfig');
  writeFileSync(KUBECONFIG, stringify(config));
  const { stdout } = await runCli(['doctor', '-n', shop], { env: { KUBECONFIG } });
  expect(stdout).toContain(`Whether ${shop}/${live.target.name} is orphaned: you may not read`);
  expect(stdout).toContain('no problem found');

  for (const finding of [...atHome.findings, inShop.findings.find(({ name }) => name === 'gone')])
    await runSteps(finding);
  for (const namespace of [home, shop]) expect(await doctor(namespace)).toMatchObject({ exitCode: 0, findings: [] });
  expect(await Promise.all([beside, apart, noHistory].map((each) => each.workload()))).toEqual(
    Array(3).fill(undefined),
  );
  expect(await Promise.all([byHand, live].map((each) => each.workload()))).not.toContain(undefined);
});

test("doctor calls no release orphaned whose HelmRelease may be another cluster's", async () => {
  const [cluster, hub] = await Promise.all([world.remote(), world.namespace()]);
  await cluster.kubectl('create', 'namespace', 'shop');
  await world.client.create(Secrets, {
    metadata: { namespace: hub, name: 'edge' },
    data: { value: btoa(cluster.kubeconfigText) },
  });
  const spec = {
    kubeConfig: { secretRef: { name: 'edge' } },
    releaseName: 'web',
    targetNamespace: 'shop',
    storageNamespace: 'shop',
  };
  await (await flux.create({ namespace: hub, name: 'web' }, { spec, cluster })).deployed(1);
  const [revision] = await readHistory(cluster.client, { namespace: 'shop', name: 'web' });
  // Creation times are in whole seconds.
  await eventually(() => Date.now() > Date.parse(revision.createdAt) + 1000);
  const KUBECONFIG = join(world.dir, 'edge.kubeconfig');
  writeFileSync(KUBECONFIG, cluster.kubeconfigText);
  const expectNotChecked = async (why: string) => {
    const { stdout } = await runCli(['doctor', '-n', 'shop', '-o', 'json'], { env: { KUBECONFIG } });
    expect(JSON.parse(stdout)).toMatchObject({ findings: [], notChecked: [expect.stringContaining(why)] });
  };

  await installFluxCrds(cluster.client, { ...privateHome(join(world.dir, 'edge')), KUBECONFIG });
  await expectNotChecked(`has no namespace ${hub}`);
  await cluster.kubectl('create', 'namespace', hub);
  await expectNotChecked(`got namespace ${hub} only afterwards`);
  // Now the labels name a namespace that is old enough.
  await cluster.kubectl('label', 'configmap', 'web', '-n', 'shop', '--overwrite', `${NAMESPACE_LABEL}=default`);
  await expectNotChecked("got Flux's CRD only afterwards");
});

test('a release that moves between Flux and Belay, with its history apart, is never an orphan once it has arrived', async () => {
  const apps = await world.startApps();
  const [home, shop] = ['belay-system', await world.namespace({ tenant: true })];
  const chart = await testChart();
  const toFlux = async () => {
    const spec = { releaseName: 'web', targetNamespace: shop, values: { by: 'flux' } };
    const release = await flux.create({ namespace: home, name: 'web' }, { chart, spec });
    await release.deployed();
    await eventually(async () =>
      expect((await release.record())?.spec).toMatchObject({ phase: 'Owned', inventory: {} }),
    );
    return release;
  };
  const toBelay = async (from: TestHelmRelease) => {
    const spec = { chart: await world.publish(chart), adopt: true, targetNamespace: shop, values: { by: 'belay' } };
    const release = await TestRelease.create(world, { namespace: home, name: 'web' }, spec);
    await release.reaches('OwnershipConflict');
    await lose(from);
    await release.reaches('Deployed');
    expect(await release.workload()).toMatchObject({ uid: workload, values: { by: 'belay' } });
    return release;
  };
  const orphans = async () => (await world.client.list(Ownerships)).filter(({ spec }) => spec.phase === 'Orphaned');
  const expectNoFinding = async () => {
    for (const namespace of [home, shop]) expect(await doctor(namespace)).toMatchObject({ exitCode: 0, findings: [] });
  };

  const first = await toFlux();
  const workload = await first.workload();
  const ours = await toBelay(first);
  await expectNoFinding();

  // The release moves back to Flux, with the Release deleted while it yields.
  const second = await toFlux();
  await ours.reaches('OwnershipConflict');
  await ours.delete();
  await ours.gone();
  await eventually(async () => expect(await orphans()).toEqual([]));
  await expectNoFinding();

  // It moves once more, with the Release orphaned first, and no finalizer manager to correct the record.
  const again = await toBelay(second);
  await eventually(async () => expect(await orphans()).toEqual([]));
  await again.edit({ deletion: { policy: 'Orphan' } });
  await again.delete();
  await again.gone();
  expect(await doctor(shop)).toMatchObject({ exitCode: 3, findings: [{ type: 'orphaned' }] });
  await apps.finalizer.stop();
  const third = await toFlux();
  expect(await orphans()).toHaveLength(1);
  await expectNoFinding();
  await world.startApp('finalizer');
  await eventually(async () => expect(await orphans()).toEqual([]));
  expect(await third.workload()).toBe(workload);
});
