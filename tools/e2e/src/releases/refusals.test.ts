import { randomBytes } from 'node:crypto';
import { BELAY_NAMESPACE } from '@belay/sandbox';
import { afterEach, beforeAll, expect, test } from 'vitest';
import { clusterRole, configMap, declare, deploy } from '../deletion/scene';
import { eventually, suspendReleases, testChart, TestRelease, useWorld } from '../harness';
import { crd, createWeb, deployment, jobWrites, MIGRATION, uidOf } from './scene';

const world = useWorld({ settings: { BELAY_RECHECK: '1s', BELAY_RETRY_MAX: '1s' } });
beforeAll(() => world.startApps());
afterEach(() => suspendReleases(world));

const publish = async (files = {}, version?) => world.publish(await testChart({ files, version }));
const causeOf = async (release, reason, message?) => (await release.reaches(reason, message)).status.cause;
const trusted = (name, spec) => TestRelease.create(world, { namespace: BELAY_NAMESPACE, name }, spec);

test('an immutable change is named, repeats no migration, and deploys with recreate', async () => {
  const web = await deploy(world, { hooks: ['pre-upgrade'], objects: [deployment('app')] });
  const { namespace } = web;
  await web.edit({ values: { objects: [deployment('app', {}, 'other')] } });
  const cause = await causeOf(web, 'UpgradeFailed', /spec\.selector cannot be changed[^]*No retries are left/);
  expect(cause).toMatchObject({ type: 'ImmutableField', object: { kind: 'Deployment', namespace, name: 'app' } });

  await web.edit({ recreate: [{ kind: 'Deployment' }] });
  await web.deployed(2);
  expect(jobWrites(world, web)).toEqual(['create web-pre-upgrade']);
});

test('a fixed image deploys over the Job that a failed hook has left', async () => {
  const web = await createWeb(world, { chart: await publish({ 'templates/migrate.yaml': MIGRATION }) });
  await web.deployed(1);
  const hasBadImage = ({ object }) => JSON.stringify(object).includes('migrate:bad');
  world.workloads.fail({ namespace: web.namespace, where: hasBadImage });
  await web.edit({ values: { tag: 'bad' }, remediation: { retries: 0, whenExhausted: 'Stop' } });
  expect(await causeOf(web, 'UpgradeFailed')).toMatchObject({ type: 'HookFailed', object: { name: 'migrate' } });
  await web.edit({ values: { tag: 'fixed' } });
  await web.deployed(3);
});

test('an object that exists is refused with the name of its manager, and takeOver keeps its UID', async () => {
  const namespace = await world.namespace({ tenant: true });
  const { metadata } = await world.apply(
    { ...configMap('there', { namespace }), data: { a: '1' } },
    { fieldManager: 'argocd-controller' },
  );
  const web = await declare(world, { namespace, objects: [configMap('there')] });
  expect(await causeOf(web, 'InstallFailed', 'is managed by argocd-controller')).toMatchObject({
    type: 'ObjectExists',
  });
  await web.edit({ takeOver: true });
  await web.deployed(1);
  expect(await uidOf(world, configMap('there'), namespace)).toBe(metadata.uid);
});

test("takeOver also helps a revision that met another release's object only after its plan", async () => {
  const web = await deploy(world, { hooks: ['pre-upgrade'] });
  const { namespace } = web;
  const hook = world.workloads.hold({ namespace, hook: 'pre-upgrade' });
  await web.edit({ values: { objects: [configMap('late')] } });
  await hook.arrived;
  const annotations = { 'meta.helm.sh/release-name': 'gone', 'meta.helm.sh/release-namespace': namespace };
  await world.apply(configMap('late', { namespace, annotations }));
  hook.release();
  expect(await causeOf(web, 'UpgradeFailed')).toMatchObject({ type: 'ObjectExists' });
  await web.edit({ takeOver: true });
  await web.deployed(2);
});

test('a chart with a CRD in its templates moves to another namespace as the docs say', async () => {
  const definition = crd('moving.example.com');
  const spec = { chart: await publish(), releaseName: 'web', values: { objects: [definition, clusterRole('moving')] } };
  const first = await trusted('first', { ...spec, targetNamespace: await world.namespace() });
  await first.deployed(1);
  const uid = await uidOf(world, definition);

  const second = await trusted('second', { ...spec, targetNamespace: await world.namespace(), takeOver: true });
  await second.reaches('InstallFailed', `belongs to Helm release ${first.storage.namespace}/web`);
  await first.delete();
  await first.gone();
  await second.deployed(1);
  expect(await uidOf(world, definition)).toBe(uid);
  expect(await uidOf(world, clusterRole('moving'))).toBeDefined();
});

test('a tenant hears of every missing permission at once, and that the chart belongs in a trusted namespace', async () => {
  const priority = { apiVersion: 'scheduling.k8s.io/v1', kind: 'PriorityClass', metadata: { name: 'high' }, value: 1 };
  const web = await declare(world, { objects: [clusterRole('wide'), crd('wide.example.com'), priority] });
  const { permissions } = await causeOf(web, 'AccessDenied', 'belongs in a trusted namespace');
  expect(new Set(permissions.map(({ resource }) => resource))).toEqual(
    new Set(['clusterroles', 'customresourcedefinitions', 'priorityclasses']),
  );
  expect(await web.history()).toEqual([]);
});

test('bad input gets one cause, and the running revision stays', async () => {
  const web = await createWeb(world, { chart: await publish() });
  await web.deployed(1);
  const workload = await web.workload();
  const cases = [
    ['RenderFailed', { 'templates/text.yaml': 'just some text' }, /text\.yaml/],
    ['RenderFailed', { 'templates/nameless.yaml': 'some: map' }, /nameless\.yaml/],
    ['MissingApi', { 'templates/odd.yaml': 'apiVersion: v1\nkind: Oddity\nmetadata: {name: odd}' }, /Oddity/],
    ['ReleaseTooLarge', { 'noise.bin': randomBytes(2 ** 20) }, /1 MiB/],
  ];
  for (const [index, [type, files, message]] of cases.entries()) {
    await web.edit({ chart: await publish(files, `2.0.${index}`) });
    expect(await causeOf(web, 'UpgradeFailed', message)).toMatchObject({ type });
  }
  expect([await web.history(), await web.workload()]).toEqual([['1 deployed'], workload]);
});

test("values from a Secret are stored in the Release's own namespace, and in no other", async () => {
  const stringData = { 'values.yaml': 'password: hunter2' };
  await world.apply({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { namespace: BELAY_NAMESPACE, name: 'db' },
    stringData,
  });
  const spec = { chart: await publish(), values: { size: 1 }, valuesFrom: [{ kind: 'Secret', name: 'db' }] };
  const storedBy = async (name, targetNamespace) => {
    const release = await trusted(name, { ...spec, targetNamespace });
    await release.deployed(1);
    expect((await release.workload()).values).toEqual({ size: 1, password: 'hunter2' });
    return JSON.parse(await world.helm('get', 'values', name, '-n', targetNamespace, '-o', 'json'));
  };
  expect(await storedBy('away', await world.namespace({ tenant: true }))).toEqual({ size: 1 });
  expect(await storedBy('at-home', BELAY_NAMESPACE)).toEqual({ size: 1, password: 'hunter2' });
});

test('under crds: Create the status names a CRD that differs, and Upgrade updates it at once, with no revision', async () => {
  const withCrd = (properties, version) =>
    publish({ 'crds/things.yaml': JSON.stringify(crd('follow.example.com', properties)) }, version);
  const targetNamespace = await world.namespace();
  const web = await trusted('follow', { chart: await withCrd({}, '1.0.0'), targetNamespace, crds: 'Create' });
  await web.deployed(1);
  await web.edit({ chart: await withCrd({ size: { type: 'integer' } }, '2.0.0') });
  expect((await web.deployed(2)).status.differingCrds).toEqual(['databases.follow.example.com']);

  await web.edit({ crds: 'Upgrade' });
  await eventually(async () => expect((await web.deployed(2)).status.differingCrds).toBeUndefined());
  expect(await world.kubectl('get', 'crd', 'databases.follow.example.com', '-o', 'json')).toContain('"size"');
});

test('a drift correction keeps an integer of 64 bits exact', async () => {
  const properties = { id: { type: 'integer', format: 'int64' }, size: { type: 'integer' } };
  const files = {
    'crds/things.yaml': JSON.stringify(crd('exact.example.com', properties)),
    'templates/thing.yaml':
      'apiVersion: exact.example.com/v1\nkind: Database\nmetadata: {name: it}\nid: 1234567890123456789\nsize: 1',
  };
  const targetNamespace = await world.namespace();
  const spec = { chart: await publish(files), targetNamespace, interval: '1s', driftDetection: { mode: 'enabled' } };
  await (await trusted('exact', spec)).deployed(1);
  const thing = ['databases.exact.example.com/it', '-n', targetNamespace];
  await world.kubectl('patch', ...thing, '--type=merge', '-p', '{"size":2}');
  await eventually(async () =>
    expect(await world.kubectl('get', ...thing, '-o=jsonpath={.id} {.size}')).toBe('1234567890123456789 1'),
  );
});

test('post-renderers reach the hooks only with postRenderHooks', async () => {
  const images = [{ name: 'hook', newTag: 'patched' }];
  const web = await deploy(world, {
    hooks: ['pre-install', 'pre-upgrade'],
    spec: { postRenderers: [{ kustomize: { images } }] },
  });
  await web.edit({ postRenderHooks: true });
  await web.deployed(2);
  expect(await world.kubectl('get', 'jobs', '-n', web.namespace, '-o=jsonpath={.items[*].spec..image}')).toBe(
    'hook hook:patched',
  );
});
