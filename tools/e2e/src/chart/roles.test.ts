import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { MetadataPolicies, Ownerships, Releases } from '@belay/api';
import { MODE_ANNOTATION } from '@belay/flux';
import {
  ConfigMaps,
  Leases,
  metadataOnly,
  MutatingWebhookConfigurations,
  Namespaces,
  Secrets,
  type Client,
} from '@belay/k8s';
import { BELAY_NAMESPACE, startNats } from '@belay/sandbox';
import { describe, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { markUninstalling, recovered, SETTINGS } from '../flux/stuck';
import { CONFIG_MAP, createSubject } from '../guard/subject';
import { CHART_DIR, eventually, testChart, TestRelease, useFlux, useWorld } from '../harness';

const world = useWorld({ settings: SETTINGS });
const flux = useFlux(world, { start: false });

const OUTSIDE = { namespace: 'default', name: 'x' };
const HELM_ACCOUNT = `system:serviceaccount:${BELAY_NAMESPACE}:belay-helm`;
const RBAC = '/apis/rbac.authorization.k8s.io/v1';

const patch = (path: string) => (client: Client) =>
  client.request({ method: 'PATCH', path, contentType: 'application/merge-patch+json', body: {} });
const RELEASE = '/apis/belay.dev/v1alpha1/namespaces/default/releases/x';

/** Each attempt is keyed by the words of its refusal. RBAC answers before the API server looks for the object. */
const ATTEMPTS: Record<string, (client: Client) => Promise<unknown>> = {
  'impersonate resource "serviceaccounts"': (client) => client.as(HELM_ACCOUNT).list(Secrets),
  'impersonate resource "users"': (client) => client.as('admin').list(Secrets),
  'create resource "secrets"': (client) => client.create(Secrets, { metadata: OUTSIDE }),
  'get resource "secrets"': (client) => client.get(Secrets, { namespace: BELAY_NAMESPACE, name: 'belay-nats' }),
  'list resource "secrets"': (client) => client.list(Secrets),
  'get resource "configmaps"': (client) => client.get(ConfigMaps, OUTSIDE),
  'create resource "leases"': (client) => client.create(Leases, { metadata: OUTSIDE, spec: {} }),
  'delete resource "namespaces"': (client) => client.delete(Namespaces, { name: 'x' }),
  'patch resource "releases"': patch(RELEASE),
  'patch resource "releases/status"': patch(`${RELEASE}/status`),
  'patch resource "helmreleases"': patch('/apis/helm.toolkit.fluxcd.io/v2/namespaces/default/helmreleases/x'),
  'patch resource "clusterrolebindings"': patch(`${RBAC}/clusterrolebindings/belay-helm-cluster-admin`),
  'delete resource "releases"': (client) => client.delete(Releases, OUTSIDE),
  'list resource "ownerships"': (client) => client.list(Ownerships),
  'create resource "ownerships"': (client) => client.create(Ownerships, { metadata: { name: 'x' } }),
  'delete resource "ownerships"': (client) => client.delete(Ownerships, { name: 'x' }),
  'get resource "mutatingwebhookconfigurations"': (client) => client.get(MutatingWebhookConfigurations, { name: 'x' }),
};

describe('with its own token', () => {
  const forAll = [
    'impersonate resource "users"',
    'create resource "secrets"',
    'create resource "leases"',
    'delete resource "namespaces"',
    'patch resource "clusterrolebindings"',
  ];

  test.each([
    ['ownership', ['impersonate resource "serviceaccounts"', 'patch resource "releases"', 'get resource "configmaps"']],
    ['deployer', ['patch resource "releases"', 'create resource "ownerships"', 'patch resource "helmreleases"']],
    ['catalog', ['impersonate resource "serviceaccounts"', 'list resource "secrets"', 'list resource "ownerships"']],
    ['finalizer', ['delete resource "releases"', 'get resource "configmaps"']],
    ['plunger', ['patch resource "releases/status"', 'delete resource "ownerships"']],
    [
      'metadata-guard',
      [
        'impersonate resource "serviceaccounts"',
        'get resource "secrets"',
        'list resource "secrets"',
        'list resource "ownerships"',
        'patch resource "helmreleases"',
        'get resource "mutatingwebhookconfigurations"',
      ],
    ],
  ])('%s cannot do what is not its job', async (app, refused) => {
    const client = await world.clientOf(app);
    world.expectRefusal({ user: `belay-${app}` });
    for (const words of [...forAll, ...refused]) {
      const user = `system:serviceaccount:${BELAY_NAMESPACE}:belay-${app}`;
      await expect(ATTEMPTS[words](client)).rejects.toThrow(`User "${user}" cannot ${words}`);
    }
  });
});

test("a tenant's admin has the Releases of its namespace, and neither their status nor any Ownership", async () => {
  const namespace = await world.namespace({ tenant: true });
  const tenant = world.client.as(`system:serviceaccount:${namespace}:default`);
  const may = (verb, resource, more = {}) => tenant.can({ verb, group: 'belay.dev', resource, namespace, ...more });

  await eventually(() => may('create', 'releases'));
  expect(await may('patch', 'releases', { subresource: 'status' })).toBe(false);
  expect(await may('create', 'releases', { namespace: BELAY_NAMESPACE })).toBe(false);
  await expect(tenant.list(Ownerships)).rejects.toThrow('cannot list resource "ownerships"');
  await expect(tenant.list(MetadataPolicies)).rejects.toThrow('cannot list resource "metadatapolicies"');
});

test('a permission that is granted to all ServiceAccounts of a namespace counts for a claim', async () => {
  const namespace = await world.namespace();
  const group = `--group=system:serviceaccounts:${namespace}`;
  await world.kubectl('create', 'rolebinding', 'all', '-n', namespace, '--clusterrole=admin', group);
  const right = { verb: 'create', group: '', resource: 'secrets', namespace };

  await eventually(() => world.client.allows(`system:serviceaccount:${namespace}:default`, right));
  expect(await world.client.allows('system:serviceaccount:default:default', right)).toBe(false);
});

test("a NATS that has only the chart's user lets an app in, but not with another password", async () => {
  const login = await world.installation.natsLogin();
  const nats = await startNats({ dir: join(world.dir, 'strict'), login, guests: false });
  onTestFinished(() => nats.stop());
  const [right, wrong] = await Promise.all([
    world.startApp('ownership', { settings: { BELAY_NATS_URL: nats.url } }),
    // The world's own, which guests may use.
    world.startApp('ownership', { settings: { BELAY_NATS_PASSWORD: 'wrong' } }),
  ]);

  await eventually(async () => expect(await right.metrics()).toMatch(/^belay_nats_connected\S* 1$/m));
  await eventually(() => expect(wrong.output()).toMatch(/authorization violation/i));
});

test('a refusal that an app only logs is what the harness would fail a test for', async () => {
  const guard = await world.startApp('metadata-guard');
  const spec = { resources: [{ group: '', resource: 'configmaps' }] };
  await world.client.create(MetadataPolicies, { metadata: { name: 'maps' }, spec });
  const subject = await (await createSubject(world, CONFIG_MAP)).untilGuarded();

  await subject.kubectl('replace', { data: { a: '1' } });

  await eventually(() => expect(guard.output()).toContain('let the guard list and watch configmaps'));
  await eventually(async () =>
    expect(await world.takeRefusals()).toEqual([expect.stringMatching(/^belay-metadata-guard watch configmaps /)]),
  );
});

test('so is a refused impersonation', async () => {
  const asHelm = (await world.clientOf('ownership')).as(HELM_ACCOUNT);
  await expect(asHelm.list(metadataOnly(Secrets))).rejects.toMatchObject({ status: 403 });
  await eventually(async () =>
    expect(await world.takeRefusals()).toEqual(['belay-ownership impersonate serviceaccounts']),
  );
});

describe('beside Flux, with no deployer and no belay-helm', () => {
  const values = parse(readFileSync(join(CHART_DIR, '../examples/beside-flux.values.yaml'), 'utf8'));
  const FLUX_ACCOUNT = 'system:serviceaccount:flux-system:helm-controller';

  test("observe reports and enforce repairs, as Flux's own account, and says so while that has no permissions", async () => {
    await world.install({ ...values, settings: { flux: 'observe' } });
    await expect(world.startApp('deployer')).rejects.toThrow('There is no Deployment belay-system/belay-deployer');
    await eventually(async () => !(await world.client.allows(HELM_ACCOUNT, { verb: '*', group: '*', resource: '*' })));
    await flux.start();
    await Promise.all(['ownership', 'finalizer', 'plunger'].map((app) => world.startApp(app)));
    const namespace = await world.namespace();
    const [stuck, removed, abandoned] = await Promise.all(
      ['stuck', 'removed', 'abandoned'].map(async (name) => {
        const release = await flux.create({ namespace, name });
        await release.deployed(1);
        await eventually(async () => expect((await release.record()).spec.inventory.objects).toHaveLength(1));
        return release;
      }),
    );
    const told = (reason) => eventually(async () => (await world.events({ name: 'stuck', reason }))[0] ?? false);

    await markUninstalling(world, stuck);
    await told('WouldRepair');
    await world.kubectl('annotate', 'namespace', namespace, `${MODE_ANNOTATION}=enforce`);
    expect((await told('RepairFailed')).message).toContain(`User "${FLUX_ACCOUNT}" cannot`);

    // As `flux install` does.
    const subject = '--serviceaccount=flux-system:helm-controller';
    await world.kubectl('create', 'clusterrolebinding', 'cluster-reconciler', '--clusterrole=cluster-admin', subject);
    await recovered(stuck, 2);
    const repairs = world.writes({ user: 'belay-plunger', resource: 'secrets', namespace });
    expect(new Set(repairs.map(({ impersonated }) => impersonated))).toEqual(new Set([FLUX_ACCOUNT]));

    // Without permission to read the objects, the finalizer manager would take both for orphans.
    await abandoned.suspend();
    await Promise.all([removed.delete(), abandoned.delete()]);
    await eventually(async () => expect(await removed.record()).toBeUndefined());
    await eventually(async () => expect((await abandoned.record()).spec.phase).toBe('Orphaned'));
    expect(await world.events({ type: 'release.orphaned', name: 'removed' })).toEqual([]);
  });

  test('the next test has the default values again', async () => {
    await world.startApps();
    const chart = await world.chartInConfigMap(await testChart(), BELAY_NAMESPACE);
    await (await TestRelease.create(world, { namespace: BELAY_NAMESPACE, name: 'web' }, { chart })).deployed(1);
  });
});
