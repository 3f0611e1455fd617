import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DEFINITIONS, Releases } from '@belay/api';
import { MutatingWebhookConfigurations, ValidatingWebhookConfigurations } from '@belay/k8s';
import { bundleOf, ensurePrograms } from '@belay/programs';
import { AppProcess, makeTenant, withWebhookPort } from '@belay/sandbox';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { APPS_DIR, eventually, runCli, testChart, untilRefused, type HelmVersion } from '../harness';
import { startCluster, type TestCluster } from '../harness/cluster';
import { CHART, environmentOf, IMAGE, ROOT } from './render';

// One cluster with nothing of Belay's in it, taken through the life of an installation, in order.

const NAMESPACE = 'platform';

const dir = mkdtempSync(join(tmpdir(), 'belay-install-'));
let cluster: TestCluster;

beforeAll(async () => {
  cluster = await startCluster({ dir, helm: 4 });
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  await cluster.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: NAMESPACE, labels } });
});
afterAll(async () => {
  await cluster?.stop();
  rmSync(dir, { recursive: true, force: true, maxRetries: 10 });
});

const helm = (version: HelmVersion, ...args) => cluster[`helm${version}`](...args, '--namespace', NAMESPACE);
const install = (version: HelmVersion, ...flags) =>
  helm(version, 'upgrade', '--install', 'belay', CHART, '--set', `image.repository=${IMAGE}`, ...flags);
const list = async (kinds, ...flags) =>
  JSON.parse(await cluster.kubectl('get', kinds, '-n', NAMESPACE, '-o', 'json', ...flags)).items;
const get = (kind, name, apiVersion = 'v1', namespace = NAMESPACE): Promise<any> =>
  cluster.get({ apiVersion, kind, namespace, name });
const uids = (objects) => objects.map(({ metadata }) => metadata.uid);
const crds = () => list('customresourcedefinitions');
const whatStays = async () =>
  uids(await list('crds,releases,ownerships,deployments,configmaps,secrets', '-n', 'default'));
const webhooks = () =>
  Promise.all(
    [MutatingWebhookConfigurations, ValidatingWebhookConfigurations].map((kind) =>
      cluster.client.get(kind, { name: 'belay-metadata-guard' }),
    ),
  );

/** Starts an app as an administrator, so that it outlives its roles as a Pod briefly can. */
async function start(name) {
  const rendered = environmentOf(await get('Deployment', `belay-${name}`, 'apps/v1'));
  const local = { KUBECONFIG: cluster.plane.kubeconfig, BELAY_HTTP_ADDRESS: '127.0.0.1:0', BELAY_NATS_URL: '' };
  const { helm4 } = await ensurePrograms(['helm4']);
  return withWebhookPort(name, async (webhook) => {
    const env = { ...rendered, ...local, ...webhook, HOME: dir, BELAY_HELM: helm4 };
    const app = new AppProcess({ name, bundle: bundleOf(APPS_DIR, name), env, logFile: join(dir, `${name}.log`) });
    onTestFinished(() => app.kill());
    await app.ready();
    return app;
  });
}

describe.sequential('an installation', () => {
  test('takes over CRDs that kubectl applied only when told to, and marks them to be kept', async () => {
    await cluster.kubectl('apply', '-f', join(ROOT, 'deploy/crds'));
    const before = await crds();
    await expect(install(3)).rejects.toThrow(/exists and cannot be imported/);
    expect(await install(3, '--take-ownership')).toContain('belay detach --belay-namespace platform');
    const after = await crds();
    expect(uids(after)).toEqual(uids(before));
    expect(after.map(({ metadata }) => metadata.annotations['helm.sh/resource-policy'])).toEqual(
      DEFINITIONS.map(() => 'keep'),
    );
  });

  test('has Pods that the restricted level admits', async () => {
    const create = (templates) => {
      const items = templates.map(({ metadata, spec }) => ({
        ...{ apiVersion: 'v1', kind: 'Pod', spec },
        metadata: { ...metadata, generateName: 'belay-', namespace: NAMESPACE },
      }));
      const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
      return cluster.run('kubectl', ['create', '--dry-run=server', '-f', '-'], { input });
    };
    const templates = (await list('deployments,statefulsets')).map(({ spec }) => spec.template);
    expect((await create(templates)).stdout.split('\n')).toHaveLength(templates.length);
    const lax = { ...templates[0], spec: { ...templates[0].spec, securityContext: {} } };
    await expect(create([lax])).rejects.toThrow(/violates PodSecurity "restricted/);
  });

  test("gives tenants Releases, their sets, Approvals and Notifications through the usual roles, and none of Belay's other kinds", async () => {
    const namespace = await cluster.namespace();
    const all = (resource) => ['get', 'create', 'delete'].map((verb) => `${verb} ${resource}`);
    const roles = {
      admin: [...all('releases'), ...all('releasesets'), ...all('approvals'), ...all('notifications')],
      edit: [...all('releases'), ...all('releasesets'), 'get approvals', ...all('notifications')],
      view: ['get releases', 'get releasesets', 'get approvals', 'get notifications'],
    };
    for (const [role, permissions] of Object.entries(roles)) {
      // Across the cluster, or the kinds that have no namespace would be refused whatever the role said.
      await cluster.apply({
        ...{ apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRoleBinding', metadata: { name: role } },
        roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: role },
        subjects: [{ kind: 'User', name: role }],
      });
      const allowed = async () => {
        const found = [];
        for (const { kind } of DEFINITIONS) {
          for (const verb of ['get', 'create', 'delete']) {
            const right = { verb, group: 'belay.dev', resource: kind.plural, namespace };
            if (await cluster.client.as(role).can(right)) found.push(`${verb} ${kind.plural}`);
          }
        }
        return found;
      };
      await eventually(async () => expect(await allowed()).toEqual(permissions));
    }
  });

  test('keeps its password over an upgrade, in which NATS can get a volume and helm another role', async () => {
    const { data } = await get('Secret', 'belay-nats');
    const changes = 'nats.bundled.persistence.enabled=true,helmAccount.clusterRole=admin,webhook.failurePolicy=Fail';
    const deployer = await get('Deployment', 'belay-deployer', 'apps/v1');
    await install(4, '--set', changes);

    expect((await get('Secret', 'belay-nats')).data).toEqual(data);
    expect((await get('Deployment', 'belay-deployer', 'apps/v1')).spec).toEqual(deployer.spec);
    const { volumes } = (await get('StatefulSet', 'belay-nats', 'apps/v1')).spec.template.spec;
    const { claimName } = volumes.find(({ name }) => name === 'data').persistentVolumeClaim;
    expect(await get('PersistentVolumeClaim', claimName)).toBeDefined();
    const bindings = await list('clusterrolebindings', '-l', 'app.kubernetes.io/component=helm');
    expect(bindings.map(({ roleRef }) => roleRef.name)).toEqual(['admin']);
  });

  test('uninstalled while it runs, leaves CRDs, Releases and workloads, and no webhook', async () => {
    const apps = await Promise.all(['metadata-guard', 'ownership', 'deployer', 'finalizer'].map(start));
    const metadata = { namespace: 'default', name: 'web' };
    await makeTenant(cluster.client, 'default', 'default');
    const chart = await cluster.chartInConfigMap(await testChart(), 'default');
    await cluster.client.create(Releases, { metadata, spec: { chart } });
    await eventually(async () =>
      expect(await cluster.client.get(Releases, metadata)).toMatchObject({
        metadata: { finalizers: ['belay.dev/uninstall'] },
        status: { conditions: expect.arrayContaining([expect.objectContaining({ type: 'Ready', status: 'True' })]) },
      }),
    );
    const before = await whatStays();
    expect(await webhooks()).toMatchObject([
      { webhooks: expect.arrayContaining([expect.objectContaining({ failurePolicy: 'Fail' })]) },
      {},
    ]);

    await helm(3, 'uninstall', 'belay');
    // The guard has seen its configurations go, and has not put them back.
    await eventually(() => expect(apps[0].output()).toContain('ClusterRole belay-metadata-guard does not exist'));
    await eventually(async () => expect(await webhooks()).toEqual([undefined, undefined]));
    await Promise.all(apps.map((app) => app.stop()));
    expect(await whatStays()).toEqual(before);
    const ours = 'deployments,statefulsets,services,serviceaccounts,secrets,clusterroles,clusterrolebindings';
    expect(await list(ours, '-l', 'app.kubernetes.io/part-of=belay')).toEqual([]);
  });

  test('can be made again over what it left, and Helm 4 leaves the same', async () => {
    const before = await whatStays();
    await install(4);
    await helm(4, 'uninstall', 'belay');
    expect(await whatStays()).toEqual(before);
  });

  test('upgraded from the earlier defaults, fails closed, and can be upgraded or uninstalled with the guard down', async () => {
    const policies = async () => (await webhooks())[0]?.webhooks.map(({ failurePolicy }) => failurePolicy);
    const replace = async () => {
      const { apiVersion, kind, spec } = await get('Release', 'web', Releases.apiVersion, 'default');
      const input = JSON.stringify({ apiVersion, kind, metadata: { namespace: 'default', name: 'web' }, spec });
      return cluster.run('kubectl', ['replace', '--dry-run=server', '-f', '-'], { input });
    };
    await install(4, '--set', 'settings.flux=observe,webhook.failurePolicy=Ignore');
    const earlier = await start('metadata-guard');
    expect(await policies()).toEqual(['Ignore']);

    // As in a rollout, the new replica is ready before the old one stops.
    await install(4, '--reset-values');
    const later = await start('metadata-guard');
    await earlier.stop();
    await eventually(async () => expect((await replace()).stderr).toContain('Belay kept'));
    await later.stop();
    await untilRefused(replace, /failed calling webhook/);

    await install(3, '--set', 'settings.logLevel=debug');
    await helm(4, 'uninstall', 'belay');
    await eventually(replace);
    expect(await webhooks()).toEqual([undefined, undefined]);
  });

  test('once detached, lets a Release be deleted, and leaves its workload', async () => {
    const env = { KUBECONFIG: cluster.plane.kubeconfig };
    expect(await runCli(['detach', '--belay-namespace', NAMESPACE], { env })).toMatchObject({ exitCode: 0 });
    await cluster.kubectl('delete', 'release', 'web', '-n', 'default');
    expect(await cluster.helm('status', 'web', '-n', 'default')).toContain('STATUS: deployed');
  });
});
