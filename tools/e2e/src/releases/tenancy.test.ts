import { ensurePrograms } from '@belay/programs';
import { execa } from 'execa';
import { dirname } from 'node:path';
import { Secrets } from '@belay/k8s';
import { makeTenant } from '@belay/sandbox';
import { afterEach, beforeAll, expect, test } from 'vitest';
import {
  eventually,
  REFUSED_MIDWAY,
  refuseMidway,
  suspendReleases,
  testChart,
  TestRelease,
  useWorld,
} from '../harness';
import { conditionsOf, createWeb } from './scene';

const world = useWorld({ settings: { BELAY_RECHECK: '300ms' } });
beforeAll(() => world.startApps());
afterEach(() => suspendReleases(world));

const chart = async () => world.publish(await testChart());

/** The identities that wrote, or tried to write, Helm's storage and the chart's objects. */
const writers = ({ storage: { namespace } }: TestRelease) => [
  ...new Set(
    world
      .writes({ user: /^belay-/, resource: ['secrets', 'configmaps'], namespace })
      .map(({ impersonated }) => impersonated),
  ),
];

/** Pastes the command at the end of a message into a shell, as an administrator would. */
async function paste(message: string) {
  const { kubectl } = await ensurePrograms(['kubectl']);
  const env = { PATH: dirname(kubectl), HOME: world.dir, KUBECONFIG: world.plane.kubeconfig };
  await execa('/bin/sh', ['-c', message.split('To grant that, run: ')[1]], { env, extendEnv: false });
}

test("a tenant's helm runs as the default ServiceAccount of its namespace", async () => {
  // Helm by itself refuses createNamespace to a namespace's admin, even though the namespace exists.
  const web = await createWeb(world, { createNamespace: true, releaseName: 'shop' });
  await web.deployed(1);
  expect(await world.helm('list', '-n', web.namespace, '--short')).toBe('shop');
  expect(writers(web)).toEqual([`system:serviceaccount:${web.namespace}:default`]);
});

test('a tenant may not target another namespace, even one that its ServiceAccount may write', async () => {
  const [namespace, targetNamespace] = [await world.namespace(), await world.namespace()];
  const binding = ['rolebinding', 'guest', '--clusterrole=admin', `--serviceaccount=${namespace}:default`];
  await world.kubectl('create', ...binding, '-n', targetNamespace);
  const web = await TestRelease.create(world, { namespace, name: 'web' }, { chart: await chart(), targetNamespace });
  await web.reaches('AccessDenied', `add ${namespace} to BELAY_TRUSTED_NAMESPACES`);
  expect(await web.record()).toBeUndefined();
  expect(writers(web)).toEqual([]);
});

test('a trusted namespace deploys anywhere as belay-helm, and makes the namespace only if asked', async () => {
  const spec = { chart: await chart(), targetNamespace: 'brand-new' };
  const web = await TestRelease.create(world, { namespace: 'belay-system', name: 'web' }, spec);
  await web.reaches(
    'InstallFailed',
    'brand-new/web: its namespace does not exist. Create it, or set spec.createNamespace',
  );
  await web.edit({ createNamespace: true });
  await web.deployed(1);
  expect(await web.workload()).toBeDefined();
  expect(writers(web)).toEqual(['system:serviceaccount:belay-system:belay-helm']);
});

test('a named ServiceAccount gets no stronger one in its place, and the printed command lets it go on', async () => {
  const web = await createWeb(world, { serviceAccountName: 'deployer' });
  const denied = await web.reaches('AccessDenied', `ServiceAccount ${web.namespace}/deployer may not create secrets`);
  expect(conditionsOf(denied)).toEqual({ Ready: 'False', Stalled: 'True' });
  expect(await web.record()).toBeUndefined();
  expect(writers(web)).toEqual([]);

  await paste(denied.message);
  await web.deployed(1);
  expect(writers(web)).toEqual([`system:serviceaccount:${web.namespace}:deployer`]);
});

test('the printed commands give each Release an account of its own, and the Pods nothing', async () => {
  const namespace = await world.namespace();
  const spec = { chart: await chart() };
  for (const name of ['web', 'api']) {
    const release = await TestRelease.create(world, { namespace, name }, spec);
    const { message } = await release.reaches('AccessDenied', `${namespace}/default may not create secrets`);
    await paste(message);
    expect((await release.deployed(1)).spec.serviceAccountName).toBe(`belay-${name}`);
    await world.kubectl('get', 'serviceaccount', `belay-${name}`, '-n', namespace);
  }
  const asPod = world.client.as(`system:serviceaccount:${namespace}:default`);
  await expect(asPod.list(Secrets, { namespace })).rejects.toMatchObject({ status: 403 });
  await expect(asPod.get(Secrets, { namespace, name: 'sh.helm.release.v1.web.v1' })).rejects.toMatchObject({
    status: 403,
  });
});

test("the command for a permission that the chart's objects need grants it, and ends the back-off", async () => {
  const priority = { apiVersion: 'scheduling.k8s.io/v1', kind: 'PriorityClass', metadata: { name: 'web' }, value: 1 };
  const namespace = await world.namespace();
  await makeTenant(world.client, namespace, 'belay');
  const spec = { chart: await chart(), serviceAccountName: 'belay', values: { objects: [priority] } };
  const web = await TestRelease.create(world, { namespace, name: 'web' }, spec);
  const { message } = await web.reaches('AccessDenied', 'may not get priorityclasses.scheduling.k8s.io in the cluster');

  // With the back-off this long, only the grant can explain the next attempt.
  const { metadata } = await web.record();
  const patch = JSON.stringify({ spec: { attempts: { nextAt: '2999-01-01T00:00:00Z' } } });
  await eventually(async () => {
    await world.kubectl('patch', 'ownership', metadata.name, '--type=merge', '-p', patch);
    expect((await web.get()).status.nextAttemptAt).toMatch(/^2999/);
  });
  await paste(message);
  await web.deployed(1);
});

test('a refusal that a grant does not end still backs off', async () => {
  const namespace = await world.namespace({ tenant: true });
  const refusal = `User "system:serviceaccount:${namespace}:default" cannot get resource "pods" in API group "" in the namespace "${namespace}"`;
  const files = { 'templates/check.yaml': `{{ fail ${JSON.stringify(refusal)} }}` };
  const spec = { chart: await world.publish(await testChart({ files })) };
  const web = await TestRelease.create(world, { namespace, name: 'web' }, spec);
  await eventually(async () => {
    const { attempts } = (await web.record()).spec;
    expect(attempts.failures).toBe(2);
    expect(attempts.denied).toBeUndefined();
  });
});

test('failed installs go on for a ServiceAccount that may not prune their history', async () => {
  const namespace = await world.namespace();
  const create = (...args) => world.kubectl('create', '-n', namespace, ...args);
  await create('role', 'helm', '--verb=get,list,watch,create,update,patch', '--resource=secrets,configmaps');
  await create('rolebinding', 'helm', '--role=helm', `--serviceaccount=${namespace}:default`);
  await create('role', 'leases', '--verb=get,create,patch,delete', '--resource=leases');
  await create('rolebinding', 'leases', '--role=leases', `--serviceaccount=${namespace}:default`);
  await refuseMidway(world);
  const spec = { chart: await chart(), maxHistory: 1, values: { objects: [REFUSED_MIDWAY] } };
  const web = await TestRelease.create(world, { namespace, name: 'web' }, spec);
  await web.reaches('InstallFailed');
  await web.patch({ metadata: { annotations: { 'belay.dev/retry': 'now' } } });
  await eventually(async () => expect(await web.history()).toContain('2 failed'));
  await web.edit({ values: null });
  await web.deployed();
});
