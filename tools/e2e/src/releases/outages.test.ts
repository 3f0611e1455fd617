import { mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Namespaces } from '@belay/k8s';
import { expect, onTestFinished, test } from 'vitest';
import { eventually, startProxy, testChart, TestRelease, useWorld } from '../harness';
import { kubeConfigIn } from '../ownership/claims';
import { createWeb, jobWrites } from './scene';

const LEASE = 4000;
const world = useWorld({ settings: { BELAY_RECHECK: '500ms', BELAY_LEASE: `${LEASE}ms` } });

/** Starts an upgrade, and returns once its migration runs. */
async function migrating(web: TestRelease, { workloads } = world) {
  await web.deployed(1);
  const hook = workloads.hold({ namespace: web.storage.namespace, hook: 'pre-upgrade' });
  await web.edit({ values: { n: 1 } });
  await hook.arrived;
  await web.reaches('Progressing', 'web-pre-upgrade');
  return hook;
}

async function expectSameJobAndRevision(web: TestRelease, cluster = world) {
  await web.deployed(2);
  expect(await web.history()).toEqual(['1 superseded', '2 deployed']);
  expect(jobWrites(cluster, web)).toEqual(['create web-pre-upgrade']);
  expect(world.operations(web.storage, cluster)).toEqual(['install', 'upgrade']);
}

test('a migration and its revision outlast a killed deployer, and an API server that is away for a lease', async () => {
  const { deployer } = await world.startApps();
  const web = await createWeb(world, {}, ['pre-upgrade']);
  const hook = await migrating(web);
  const holder = async () => (await web.record()).spec.lock?.replica;
  const killed = await holder();

  await deployer.crash();
  const next = await world.startApp('deployer');
  await eventually(async () => ![undefined, killed].includes(await holder()));

  await world.plane.stopApiServer();
  await eventually(() => next.logs().some(({ msg }) => /operation failed|cannot free the lock/.test(msg)));
  await world.plane.startApiServer();
  hook.release();
  await expectSameJobAndRevision(web);
  expect(await world.events({ type: 'release.failed' })).toEqual([]);
});

test('they outlast a remote cluster that is cut off, and a token that is rotated', async () => {
  const [{ deployer }, remote] = await Promise.all([world.startApps(), world.remote()]);
  const [first, second] = await Promise.all([startProxy(remote.plane), startProxy(remote.plane)]);
  onTestFinished(async () => void (await Promise.all([first.stop(), second.stop()])));
  const namespace = await world.namespace({ tenant: true });
  await remote.client.create(Namespaces, { metadata: { name: namespace } });
  const reachBy = ({ kubeconfig }) => kubeConfigIn(world, namespace, 'edge', readFileSync(kubeconfig, 'utf8'));
  const spec = {
    chart: await world.publish(await testChart({ hooks: ['pre-upgrade'] })),
    kubeConfig: await reachBy(first),
  };
  const web = await TestRelease.create(world, { namespace, name: 'web' }, spec, remote);
  const hook = await migrating(web, remote);
  const resumptions = () => deployer.logs().filter(({ msg }) => msg === 'resuming the upgrade').length;

  const cut = first.drop({}, { times: Infinity });
  first.cutWatches();
  await web.reaches('ClusterUnreachable');
  await eventually(async () => (await web.record()).spec.lock === undefined);
  cut.release();
  await eventually(() => resumptions() > 0);

  // From now on the old credentials get what an expired token gets.
  await reachBy(second);
  first.fail({}, { times: Infinity, status: 401 });
  first.cutWatches();
  hook.release();
  await expectSameJobAndRevision(web, remote);
});

test('a render that is killed, and a temporary folder that cannot be written, fail no revision and roll nothing back', async () => {
  const folder = mkdtempSync(join(world.dir, 'scratch-'));
  await world.startApps({ settings: { TMPDIR: folder, BELAY_RETRY_MAX: '1s' } });
  const slow = '{{ if .Values.slow }}{{ range until 100000 }}{{ range until 100000 }}{{ end }}{{ end }}{{ end }}';
  const chart = await world.publish(await testChart({ files: { 'templates/slow.yaml': slow } }));
  const web = await createWeb(world, { chart, remediation: { rollback: true, retries: 0 } });
  await web.deployed(1);

  await web.edit({ values: { slow: true } });
  const { pid } = await eventually(() => world.helmRuns({ command: 'upgrade' })[0] ?? false);
  renameSync(folder, `${folder}-away`);
  writeFileSync(folder, '');
  process.kill(pid, 'SIGKILL');
  await eventually(async () => expect(JSON.stringify((await web.get()).status)).toContain('ENOTDIR'));

  await web.edit({ values: { slow: null, n: 1 } });
  rmSync(folder);
  renameSync(`${folder}-away`, folder);
  await web.deployed(2);
  expect(world.operations(web.storage)).toEqual(['install', 'upgrade']);
});
