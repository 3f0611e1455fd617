import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { APP_NAMES, customResourceDefinitions } from '@belay/api';
import { readSettings } from '@belay/controller';
import { EventBus, readTimeline } from '@belay/events';
import { ensurePrograms } from '@belay/programs';
import { execa } from 'execa';
import { pino } from 'pino';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { eventually } from '../harness';
import { CHART, environmentOf, find, IMAGE, ofKind, render, ROOT } from './render';

const dir = mkdtempSync(join(tmpdir(), 'belay-chart-'));
afterAll(() => rmSync(dir, { recursive: true, force: true }));

const names = (objects) => objects.map(({ metadata }) => metadata.name).sort();
const deployment = (objects, app): any => find(objects, 'Deployment', `belay-${app}`);
const podOf = (workload) => workload.spec.template.spec;
const settingsOf = (objects, app) => readSettings(environmentOf(deployment(objects, app)));
const selects = (labels, workload) =>
  Object.entries(labels).every(([key, value]) => workload.spec.template.metadata.labels[key] === value);

describe('by default', () => {
  let objects;
  beforeAll(async () => void (objects = await render()));

  test('each app has a Deployment, an account, roles, a budget and a policy of its own', () => {
    const apps = APP_NAMES.map((app) => `belay-${app}`).sort();
    expect(names(ofKind(objects, 'Deployment'))).toEqual(apps);
    const workloads = [...ofKind(objects, 'Deployment'), ...ofKind(objects, 'StatefulSet')];
    const selected = (labels) => names(workloads.filter((workload) => selects(labels, workload)));
    for (const name of apps) {
      const own = (kind): any => find(objects, kind, name);
      expect(podOf(own('Deployment')).serviceAccountName).toBe(own('ServiceAccount').metadata.name);
      for (const role of ['Role', 'ClusterRole']) {
        expect(own(`${role}Binding`)).toMatchObject({
          roleRef: { kind: role, name: own(role).metadata.name },
          subjects: [{ name, namespace: 'ops' }],
        });
      }
      expect(selected(own('Deployment').spec.selector.matchLabels)).toEqual([name]);
      expect(selected(own('PodDisruptionBudget').spec.selector.matchLabels)).toEqual([name]);
      expect(selected(own('NetworkPolicy').spec.podSelector.matchLabels)).toEqual([name]);
    }
    for (const { metadata, spec } of ofKind(objects, 'Service') as any[]) {
      expect(selected(spec.selector)).toEqual([metadata.name]);
    }
    const [{ from }] = (find(objects, 'NetworkPolicy', 'belay-nats') as any).spec.ingress;
    expect(from.map(({ podSelector }) => selected(podSelector.matchLabels))).toEqual([apps]);
  });

  test("the chart's settings are the apps' own defaults", () => {
    expect(settingsOf(objects, 'plunger')).toEqual({
      ...readSettings({ BELAY_NAMESPACE: 'ops' }),
      httpAddress: { host: '', port: 8080 },
      natsUrl: 'nats://belay-nats.ops.svc:4222',
      natsCredentials: { user: 'belay', password: 'belay-nats/password' },
    });
  });

  test.each([undefined, 10250])(
    'the API server can reach the guard on the port that it registers: %s',
    async (given) => {
      const rendered = given ? await render({ webhook: { port: given } }) : objects;
      const { webhookService, webhookAddress, webhookOwner } = settingsOf(rendered, 'metadata-guard');
      const [port] = (find(rendered, 'Service', webhookService) as any).spec.ports;
      expect([port.port, webhookAddress.port]).toEqual([given ?? 9443, given ?? 9443]);
      expect(podOf(deployment(rendered, 'metadata-guard')).containers[0].ports).toContainEqual(
        expect.objectContaining({ name: port.targetPort, containerPort: port.port }),
      );
      const { ingress } = (find(rendered, 'NetworkPolicy', webhookService) as any).spec;
      expect(ingress).toContainEqual({ ports: [{ port: port.port, protocol: 'TCP' }] });
      expect(find(rendered, 'ClusterRole', webhookOwner)).toBeDefined();
    },
  );

  test('no emptyDir keeps the cluster autoscaler from removing a node', () => {
    for (const { spec } of objects.filter(({ spec }) => spec?.template)) {
      const local = spec.template.spec.volumes.filter(({ emptyDir }) => emptyDir).map(({ name }) => name);
      const { annotations } = spec.template.metadata;
      expect(annotations['cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes']).toBe(local.join());
    }
  });

  test('every container has a read-only root, probes and requests', () => {
    for (const workload of [...ofKind(objects, 'Deployment'), ...ofKind(objects, 'StatefulSet')]) {
      const probe = { httpGet: { path: expect.any(String) } };
      expect(podOf(workload).containers).toMatchObject([
        {
          securityContext: { readOnlyRootFilesystem: true },
          ...{ startupProbe: probe, livenessProbe: probe, readinessProbe: probe },
          resources: { requests: { cpu: expect.any(String), memory: expect.any(String) } },
        },
      ]);
    }
  });

  test('the CRDs are those of deploy/crds', () => {
    const specs = (crds) => Object.fromEntries(crds.map(({ metadata, spec }) => [metadata.name, spec]));
    expect(specs(ofKind(objects, 'CustomResourceDefinition'))).toEqual(specs(customResourceDefinitions()));
  });

  test('the password is new for each install, is only in its Secret, and a new one restarts every Pod', async () => {
    const again = await render();
    const secret: any = find(objects, 'Secret', 'belay-nats');
    expect(find(again, 'Secret', 'belay-nats').data).not.toEqual(secret.data);
    expect(JSON.stringify(objects)).not.toContain(atob(secret.data.password));
    for (const { kind, metadata, spec } of objects.filter(({ spec }) => spec?.template)) {
      expect((find(again, kind, metadata.name) as any).spec.template).not.toEqual(spec.template);
    }
  });

  test("the image's tag is the package's version", () => {
    const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
    expect(podOf(deployment(objects, 'ownership')).containers[0].image).toBe(`${IMAGE}:${version}`);
  });

  test.each(['10k', 'a "b" #c $d \\e'])(
    'NATS runs its configuration, and admits only the password %s',
    async (password) => {
      const server: any = find(objects, 'StatefulSet', 'belay-nats');
      const home = mkdtempSync(join(dir, 'nats-'));
      const config = (find(objects, 'ConfigMap', 'belay-nats') as any).data['nats.conf'];
      // Only its addresses and its folder differ.
      const local = config.replace(/: (4222|8222)$/gm, ': "127.0.0.1:-1"').replace('/data', `"${home}"`);
      writeFileSync(join(home, 'nats.conf'), local);
      const args = podOf(server).containers[0].args.map((arg) => arg.replace('/etc/nats', home));
      const programs = await ensurePrograms(['nats-server']);
      const nats = execa(programs['nats-server'], [...args, '--addr', '127.0.0.1'], {
        env: environmentOf(server, () => password),
        reject: false,
      });
      onTestFinished(async () => void (nats.kill(), await nats));
      let output = '';
      nats.stderr.on('data', (chunk) => (output += chunk));
      const [, monitor, url] = await eventually(() => {
        expect(output).toContain('Server is ready');
        return /monitor on (\S+)[^]*client connections on (\S+)/.exec(output);
      });

      const open = (given: string) => {
        const lines = [];
        const { natsCredentials } = readSettings(environmentOf(deployment(objects, 'deployer'), () => given));
        const log = pino({}, { write: (line) => lines.push(line) });
        const bus = new EventBus({ url, credentials: natsCredentials, source: '/test', log });
        onTestFinished(() => bus.close());
        return { bus, lines, credentials: natsCredentials };
      };
      const [right, wrong] = [open(password), open('another')];
      const object = { kind: 'Release', namespace: 'shop', name: 'web', uid: 'u1' };
      right.bus.publish({ type: 'release.deployed', object, reason: 'Installed', message: 'It is installed.' });
      await eventually(() => expect(right.bus.counts.published).toBe(1));
      const read = [];
      for await (const event of readTimeline({ url, credentials: right.credentials, filter: {} })) read.push(event);
      expect(read).toMatchObject([{ object }]);
      await eventually(() => expect(wrong.lines.join()).toContain('Authorization Violation'));
      for (const probe of ['startupProbe', 'livenessProbe', 'readinessProbe']) {
        const { status } = await fetch(`http://${monitor}${podOf(server).containers[0][probe].httpGet.path}`);
        expect(status).toBe(200);
      }
    },
  );
});

test('Helm 3 and 4 render the same, and with a Secret of your own it is the same each time', async () => {
  const values = { nats: { bundled: { existingSecret: 'mine' } } };
  const [three, four] = await Promise.all([render(values, { helm: 3 }), render(values, { helm: 4 })]);
  const byName = (objects) => Object.fromEntries(objects.map((one) => [`${one.kind} ${one.metadata.name}`, one]));
  expect(byName(three)).toEqual(byName(four));
  expect(ofKind(four, 'Secret')).toEqual([]);
  expect(environmentOf(find(four, 'StatefulSet', 'belay-nats')).PASSWORD).toBe('mine/password');
  expect(settingsOf(four, 'deployer').natsCredentials.password).toBe('mine/password');
});

test('two lines run Belay beside Flux, with no deployer and nobody bound to cluster-admin', async () => {
  const values = readFileSync(join(ROOT, 'deploy/examples/beside-flux.values.yaml'), 'utf8');
  expect(values.trim().split('\n')).toHaveLength(2);
  const objects = await render(values);
  expect(names(ofKind(objects, 'Deployment'))).toEqual(
    expect.arrayContaining(['belay-finalizer', 'belay-metadata-guard', 'belay-ownership', 'belay-plunger']),
  );
  expect(names(objects).filter((name) => /^belay-(deployer|catalog|helm)/.test(name))).toEqual([]);
  expect(ofKind(objects, 'ClusterRoleBinding').map(({ roleRef }: any) => roleRef.name)).not.toContain('cluster-admin');
});

test('each setting reaches the apps, and the Pods wait a minute longer than the grace', async () => {
  const objects = await render(`
    settings:
      { trustedNamespaces: [a, b], concurrency: 3, lease: 1m, recheck: 2s, retryMax: 3m, stuckAfter: 4m,
        shutdownGrace: 1h30m0.5s, flux: off, plungerStrategy: delete, logLevel: warn }
    webhook: { failurePolicy: Fail, certLifetime: 24h }
    nats: { mode: none }
    apps: { deployer: { settings: { concurrency: 20, logLevel: debug } } }`);
  expect(settingsOf(objects, 'metadata-guard')).toMatchObject({
    ...{ trustedNamespaces: ['a', 'b'], concurrency: 3, lease: 60_000, recheck: 2000, retryMax: 180_000 },
    ...{ stuckAfter: 240_000, shutdownGrace: 5_400_500, flux: 'off', plungerStrategy: 'delete', logLevel: 'warn' },
    ...{ webhookFailurePolicy: 'Fail', webhookCertLifetime: 86_400_000, natsUrl: undefined },
  });
  expect(settingsOf(objects, 'deployer')).toMatchObject({ concurrency: 20, logLevel: 'debug', lease: 60_000 });
  expect(podOf(deployment(objects, 'deployer')).terminationGracePeriodSeconds).toBe(5401 + 60);
  expect(names(objects)).not.toContain('belay-nats');
});

test("an app's values go on top of the defaults, and touch no other app", async () => {
  const digest = `sha256:${'0'.repeat(64)}`;
  const [toleration, egress] = [{ operator: 'Exists' }, { ports: [{ port: 443 }] }];
  const rule = { apiGroups: ['apps'], resources: ['deployments'], verbs: ['list'] };
  const spread = { topologyKey: 'rack', maxSkew: 1, whenUnsatisfiable: 'DoNotSchedule' };
  const objects = await render({
    image: { digest, pullSecrets: ['pull'] },
    commonLabels: { team: 'platform' },
    podSecurityContext: { runAsUser: null, runAsGroup: null, fsGroup: null },
    appDefaults: { replicas: 3, tolerations: [toleration], env: [{ name: 'HTTPS_PROXY', value: 'proxy' }] },
    apps: {
      deployer: { autoscaled: true, egress: [egress], topologySpreadConstraints: [spread] },
      plunger: { replicas: 0, tolerations: [], resources: { limits: { cpu: 2 } }, extraRules: [rule] },
    },
  });
  const [ownership, deployer, plunger] = ['ownership', 'deployer', 'plunger'].map((app) => deployment(objects, app));
  expect([ownership, deployer, plunger].map(({ spec }) => spec.replicas)).toEqual([3, undefined, 0]);
  expect([ownership, plunger].map((one) => podOf(one).tolerations)).toEqual([[toleration], undefined]);
  expect([ownership, plunger].map((one) => podOf(one).containers[0].resources.limits)).toEqual([
    { memory: '1Gi' },
    { memory: '1Gi', cpu: 2 },
  ]);
  expect(environmentOf(deployer).HTTPS_PROXY).toBe('proxy');
  expect(podOf(deployer)).toMatchObject({
    imagePullSecrets: [{ name: 'pull' }],
    containers: [{ image: `${IMAGE}@${digest}` }],
    topologySpreadConstraints: [{ ...spread, labelSelector: deployer.spec.selector }],
  });
  expect(Object.keys(podOf(deployer).securityContext).sort()).toEqual(['runAsNonRoot', 'seccompProfile']);
  expect(find(objects, 'ClusterRole', 'belay-plunger').rules).toContainEqual(rule);
  expect(find(objects, 'ClusterRole', 'belay-ownership').rules).not.toContainEqual(rule);
  const egressOf = (app) => (find(objects, 'NetworkPolicy', `belay-${app}`) as any).spec.egress;
  expect(egressOf('deployer').map(({ ports }) => ports[0].port)).toEqual([53, 4222, 443]);
  expect(egressOf('plunger')).toEqual([{}]);
  expect(objects.filter(({ metadata }: any) => metadata.labels.team !== 'platform')).toEqual([]);
});

test("with Flux's namespace, the deployer alone is let through to source-controller, as the docs show", async () => {
  const egress = [{ ports: [{ port: 443, protocol: 'TCP' }] }];
  const objects = await render({ networkPolicy: { fluxNamespace: 'flux-system' }, appDefaults: { egress } });
  const policies = ofKind(objects, 'NetworkPolicy') as any[];
  const [ingress, ...others] = policies.filter(({ metadata }) => metadata.namespace === 'flux-system');
  const [, shown] = /```yaml\n( +apiVersion: networking.*?)```/s.exec(
    readFileSync(join(ROOT, 'docs/flux-sources.md'), 'utf8'),
  );
  expect([ingress, others]).toMatchObject([parse(shown.replace('belay-system', 'ops')), []]);
  const { matchLabels } = ingress.spec.ingress[0].from[0].podSelector;
  expect(names(ofKind(objects, 'Deployment').filter((each) => selects(matchLabels, each)))).toEqual(['belay-deployer']);

  const toFlux = {
    ports: [{ port: 9090, protocol: 'TCP' }],
    to: [{ namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'flux-system' } } }],
  };
  const egressOf = (name) =>
    policies.find(({ metadata }) => metadata.name === name && metadata.namespace === 'ops').spec.egress;
  expect(egressOf('belay-deployer')).toContainEqual(toFlux);
  expect(egressOf('belay-plunger')).not.toContainEqual(toFlux);
});

test('so is the one process that runs every app', async () => {
  const objects = await render({ networkPolicy: { fluxNamespace: 'flux-system' }, singleProcess: true });
  const policy = ofKind(objects, 'NetworkPolicy').find(({ metadata }) => metadata.namespace === 'flux-system') as any;
  const { matchLabels } = policy.spec.ingress[0].from[0].podSelector;
  expect(names(ofKind(objects, 'Deployment').filter((each) => selects(matchLabels, each)))).toEqual(['belay-all']);
});

test('replicas prefer different nodes where those have no zone, unless you spread them yourself', async () => {
  const nodeAffinity = { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [] } };
  const podAntiAffinity = { requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey: 'rack' }] };
  const objects = await render({
    apps: {
      deployer: { affinity: { nodeAffinity } },
      finalizer: { affinity: { podAntiAffinity } },
      plunger: { topologySpreadConstraints: [{ topologyKey: 'rack' }] },
    },
  });
  const affinityOf = (app) => podOf(deployment(objects, app)).affinity;
  const apart = (app) => {
    const { selector } = deployment(objects, app).spec;
    const podAffinityTerm = { topologyKey: 'kubernetes.io/hostname', labelSelector: selector };
    return { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, podAffinityTerm }] };
  };
  expect(affinityOf('ownership')).toEqual({ podAntiAffinity: apart('ownership') });
  expect(affinityOf('deployer')).toEqual({ nodeAffinity, podAntiAffinity: apart('deployer') });
  expect(affinityOf('finalizer')).toEqual({ podAntiAffinity });
  expect(affinityOf('plunger')).toBeUndefined();
});

test("a new version of Belay leaves NATS' Pod, and so the timeline, alone", async () => {
  const chart = join(dir, 'next');
  cpSync(CHART, chart, { recursive: true });
  const manifest = readFileSync(join(chart, 'Chart.yaml'), 'utf8');
  writeFileSync(join(chart, 'Chart.yaml'), manifest.replace(/^(version|appVersion): .*/gm, '$1: 99.0.0'));
  const values = { nats: { bundled: { existingSecret: 'mine' } } };
  const versions = await Promise.all([render(values), render(values, { chart })]);
  const [before, after]: any[] = versions.map((objects) => find(objects, 'StatefulSet', 'belay-nats'));
  expect(after.metadata.labels).not.toEqual(before.metadata.labels);
  expect(after.spec).toEqual(before.spec);
});

test('what is switched off is left out', async () => {
  const objects = await render({
    ...{ crds: { install: false }, tenantRoles: { aggregate: false } },
    ...{ networkPolicy: { enabled: false }, disruptionBudgets: { enabled: false } },
  });
  expect(objects.filter(({ kind }) => /CustomResource|NetworkPolicy|Budget/.test(kind))).toEqual([]);
  expect(JSON.stringify(objects)).not.toContain('aggregate-to');
});

test.each([
  ['password', { user: 'login/username', password: 'login/password' }],
  ['token', { token: 'login/token' }],
  ['creds', { credsFile: 'login/user.creds' }],
])('an existing NATS is given its %s and its certificates', async (method, login) => {
  const tls = { caSecretName: 'ca', clientSecretName: 'client' };
  const external = { url: 'tls://a:4222,tls://b', auth: { method, secretName: 'login' }, tls };
  const objects = await render({ nats: { mode: 'external', external } });
  const { containers, volumes } = podOf(deployment(objects, 'finalizer'));
  const { mountPath } = containers[0].volumeMounts.find(({ name }) => name === 'nats');
  const files = new Map(
    volumes
      .find(({ name }) => name === 'nats')
      .projected.sources.flatMap(({ secret }) =>
        secret.items.map(({ key, path }) => [`${mountPath}/${path}`, `${secret.name}/${key}`]),
      ),
  );
  const { natsUrl, natsCredentials } = settingsOf(objects, 'finalizer');
  const sources = Object.entries(natsCredentials).map(([key, text]) => [key, files.get(text) ?? text]);
  expect({ natsUrl, ...Object.fromEntries(sources) }).toEqual({
    ...{ natsUrl: external.url, ...login },
    ...{ caFile: 'ca/ca.crt', certFile: 'client/tls.crt', keyFile: 'client/tls.key' },
  });
  expect(names(objects)).not.toContain('belay-nats');
});

test.each([[{}], [{ kind: 'ClusterIssuer', name: 'ours' }]])(
  'cert-manager issues for the Service, into a Secret that the guard may only read: %j',
  async (issuerRef) => {
    const objects = await render({ webhook: { certManager: { enabled: true, issuerRef } } });
    const { webhookService, webhookTlsSecret } = settingsOf(objects, 'metadata-guard');
    const { spec }: any = find(objects, 'Certificate', 'belay-metadata-guard');
    expect(spec).toMatchObject({ secretName: webhookTlsSecret, dnsNames: [`${webhookService}.ops.svc`], issuerRef });
    expect(names(ofKind(objects, 'Issuer')).includes(spec.issuerRef.name)).toBe(!('name' in issuerRef));
    const { rules }: any = find(objects, 'Role', 'belay-metadata-guard');
    const onSecrets = rules.filter(({ resources }) => resources.includes('secrets'));
    expect(onSecrets.map(({ resourceNames }) => resourceNames)).toEqual([[webhookTlsSecret]]);
    expect(onSecrets[0].verbs).not.toContain('patch');
  },
);

test('a new app is one file, and runs when what it needs does', async () => {
  const chart = join(dir, 'chart');
  cpSync(CHART, chart, { recursive: true });
  const rights = [{ reason: 'It reads.', apiGroups: [''], resources: ['pods'], verbs: ['get'] }];
  const file = { description: 'Is made up.', needs: { deployer: 'it has nothing to do' }, rights };
  writeFileSync(join(chart, 'apps/made-up.yaml'), JSON.stringify(file));
  const objects = await render({ apps: { 'made-up': { replicas: 1 } } }, { chart });
  expect(deployment(objects, 'made-up').spec.replicas).toBe(1);
  expect(find(objects, 'ClusterRole', 'belay-made-up').rules).toContainEqual({ ...rights[0], reason: undefined });
  expect(names(await render({ apps: { deployer: { enabled: false } } }, { chart }))).not.toContain('belay-made-up');
});
