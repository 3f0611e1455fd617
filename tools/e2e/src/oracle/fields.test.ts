// How fields are applied beside other writers, and what rendering keeps exact. Nothing here waits for a workload.
import { gunzipSync } from 'node:zlib';
import { inspectDrift, type Deviation } from '@belay/engine';
import type { RenderRequest } from '@belay/helm';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { EngineDriver, type DriverOptions } from '../engine/driver';
import { startHelmFixture, VERSIONS, type HelmFixture, type TestRelease, type Version } from '../helm/fixture';
import { chartOf, deployment, hook, object, toYaml, widget, widgets, withSpec } from './objects';
import type { Fields } from './snapshot';

let fixture: HelmFixture;
beforeAll(async () => void (fixture = await startHelmFixture()));
afterAll(() => fixture.stop());

interface Scene extends TestRelease {
  apply(documents: (Fields | string)[], options?: DriverOptions & { files?: Record<string, string> }): Promise<void>;
  get(resource: string, path: string): Promise<string>;
  patch(resource: string, manager: string, patch: Fields, ...flags: string[]): Promise<string>;
  correctDrift(): Promise<Deviation[]>;
  /** The JSON text of a stored revision. */
  payload(revision: number): Promise<string>;
}

async function newScene(version: Version = 'helm4'): Promise<Scene> {
  const web = await fixture.newRelease();
  const { client } = fixture;
  const driver = new EngineDriver(fixture.helm[version], web.target, { client, storage: client });
  const get: Scene['get'] = (resource, path) => web.kubectl(['get', resource, `-o=jsonpath={${path}}`]);
  return {
    ...web,
    get,
    async apply(documents, { files, ...options } = {}) {
      const result = await driver.deploy((await chartOf(documents, files)).archive, { wait: false, ...options });
      if (!result.ok) throw new Error(result.message);
    },
    patch: (resource, manager, patch, ...flags) =>
      web.kubectl(['patch', resource, `--field-manager=${manager}`, `--patch=${JSON.stringify(patch)}`, ...flags]),
    async correctDrift() {
      const locked = driver.locked();
      const ignore = [{ paths: ['/spec/theirs'] }];
      return inspectDrift(locked, (await web.history()).at(-1)!, { ignore, assertLocked: locked.assertLocked });
    },
    async payload(revision) {
      const data = await get(`secret/sh.helm.release.v1.web.v${revision}`, '.data.release');
      return gunzipSync(Buffer.from(atob(data), 'base64')).toString();
    },
  };
}

const WEB = 'deployment/web';
const main = (more: Fields): Fields => ({ containers: [{ name: 'main', image: 'app', ...more }] });

describe.concurrent('replicas', () => {
  const autoscaler = {
    apiVersion: 'autoscaling/v2',
    kind: 'HorizontalPodAutoscaler',
    metadata: { name: 'web' },
    spec: { scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' }, maxReplicas: 10 },
  };
  const scale = (web: Scene, manager: string, replicas: number): Promise<string> =>
    web.patch(WEB, manager, { spec: { replicas } }, '--subresource=scale', '--type=merge');

  test('stay as an autoscaler has set them, and not as a person has', async () => {
    const web = await newScene();
    const documents = [deployment({}, { replicas: 1 })];
    await web.apply(documents);
    await scale(web, 'kubectl', 5);
    await web.apply(documents);
    expect(await web.get(WEB, '.spec.replicas')).toBe('1');
    await scale(web, 'kube-controller-manager', 8);
    expect(await web.correctDrift()).toEqual([]);
    await web.apply(documents);
    expect(await web.get(WEB, '.spec.replicas')).toBe('8');
  });

  test('stay as the chart hands them to an autoscaler, and follow the chart once it takes them back', async () => {
    const web = await newScene();
    await web.apply([deployment({}, { replicas: 6 })]);
    await web.apply([deployment(), autoscaler]);
    expect(await web.get(WEB, '.spec.replicas')).toBe('6');
    await scale(web, 'kube-controller-manager', 8);
    await web.apply([deployment({}, { replicas: 3 })]);
    expect(await web.get(WEB, '.spec.replicas')).toBe('3');
  });
});

describe.concurrent("other writers' fields", () => {
  test('an injected CA stays where the chart leaves it empty, null or out', async () => {
    const web = await newScene();
    const resource = `validatingwebhookconfiguration/${web.key.namespace}`;
    const names = ['empty', 'null', 'out'].map((name) => `${name}.ca.example`);
    // With no rules these webhooks are never called.
    const configuration = (timeoutSeconds: number): Fields => ({
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'ValidatingWebhookConfiguration',
      metadata: { name: web.key.namespace },
      webhooks: ['', null, undefined].map((caBundle, index) => ({
        name: names[index],
        clientConfig: { service: { namespace: 'none', name: 'none' }, caBundle },
        admissionReviewVersions: ['v1'],
        sideEffects: 'None',
        timeoutSeconds,
      })),
    });
    await web.apply([configuration(1)]);
    await web.patch(resource, 'injector', {
      webhooks: names.map((name) => ({ name, clientConfig: { caBundle: 'Q0E=' } })),
    });
    expect(await web.correctDrift()).toEqual([]);
    await web.apply([configuration(2)]);
    expect(await web.get(resource, '.webhooks[*].timeoutSeconds}{.webhooks[*].clientConfig.caBundle')).toBe(
      '2 2 2Q0E= Q0E= Q0E=',
    );
  });

  test("they go with the map or the item that the chart removes, and kubectl's edit is put right", async () => {
    const web = await newScene();
    const sidecar = { name: 'sidecar', image: 'app' };
    const first = { name: 'main', image: 'app', workingDir: '' };
    await web.apply([deployment({ containers: [first, sidecar], securityContext: { runAsUser: 1 } })]);
    const injected = {
      securityContext: { fsGroup: 2 },
      containers: [
        { name: 'main', args: ['injected'] },
        { name: 'sidecar', args: ['injected'] },
      ],
    };
    await web.patch(WEB, 'operator', {
      metadata: { labels: { theirs: 'yes' } },
      spec: { template: { spec: injected } },
    });
    const edited = { containers: [{ name: 'main', image: 'edited', workingDir: '/edited' }] };
    await web.patch(WEB, 'kubectl-edit', { spec: { template: { spec: edited } } });

    await web.apply([deployment({ containers: [first] })]);
    const pod = JSON.parse(await web.get(WEB, '.spec.template.spec')) as Fields;
    expect(pod.securityContext).toEqual({});
    expect(pod.containers).toMatchObject([{ name: 'main', image: 'app', args: ['injected'] }]);
    expect(pod).not.toHaveProperty('containers.0.workingDir');
    expect(await web.get(WEB, '.metadata.labels.theirs')).toBe('yes');
  });

  test('an injected variable stays in a list that repeats a key, and the repeats go when the chart drops them', async () => {
    const web = await newScene();
    const withEnv = (...pairs: string[]): Fields =>
      deployment(main({ env: pairs.map((pair) => ({ name: pair[0], value: pair[1] })) }));
    const env = (): Promise<string> =>
      web.get(WEB, 'range .spec.template.spec.containers[0].env[*]}{.name}{.value} {end');
    await web.apply([withEnv('A1', 'B1')]);
    await web.patch(WEB, 'operator', { spec: { template: { spec: main({ env: [{ name: 'X', value: '1' }] }) } } });
    await web.apply([withEnv('A1', 'A2', 'C1')]);
    expect(await env()).toBe('A1 A2 C1 X1 ');
    expect(await web.correctDrift()).toEqual([]);
    const generation = await web.get(WEB, '.metadata.generation');
    await web.apply([withEnv('A1', 'A2', 'C1')]);
    expect(await web.get(WEB, '.metadata.generation')).toBe(generation);
    await web.apply([withEnv('D1')]);
    expect((await env()).trim().split(' ').sort()).toEqual(['D1', 'X1']);
  });

  test('a Job that repeats a key gets its TTL, and is applied again', async () => {
    const web = await newScene();
    const pod = { restartPolicy: 'Never', ...main({ env: ['1', '2'].map((value) => ({ name: 'A', value })) }) };
    const job = withSpec(object('Job', 'web'), { template: { spec: pod }, ttlSecondsAfterFinished: 60 });
    await web.apply([job]);
    await web.apply([job]);
    expect(await web.get('job/web', '.spec.ttlSecondsAfterFinished} {..env[*].value')).toBe('60 1 2');
  });
});

describe.concurrent('what the chart turns off goes, though an earlier tool deployed it', () => {
  const secret = (stringData: Fields): Fields => ({ ...object('Secret', 'web'), data: undefined, stringData });
  const containers = [
    { name: 'main', image: 'app', env: [{ name: 'DEBUG', value: '1' }] },
    { name: 'sidecar', image: 'app' },
  ];
  const before = [deployment({ containers, hostNetwork: true }), secret({ user: 'me', token: 'x' })];
  const byHelm = async (web: Scene, version: Version): Promise<void> => {
    const files = { 'templates/all.yaml': before.map(toYaml).join('---\n') };
    await web.deployWithHelm(version, files);
  };
  /** Flux applies as Helm 4 does, under a name of its own. Once Helm 4 has followed it, both hold every field. */
  const byFlux = async (web: Scene, isShared: boolean): Promise<void> => {
    await byHelm(web, 'helm4');
    for (const resource of [WEB, 'secret/web']) {
      const [entry] = JSON.parse(await web.get(resource, '.metadata.managedFields')) as [Fields];
      const managedFields = [{ ...entry, manager: 'helm-controller' }, ...(isShared ? [entry] : [])];
      await web.patch(resource, 'test', { metadata: { managedFields } }, '--type=merge');
    }
  };

  test.each<[string, (web: Scene) => Promise<void>]>([
    ['Helm 3', (web) => byHelm(web, 'helm3')],
    ['Flux', (web) => byFlux(web, false)],
    ['Flux and then Helm 4', (web) => byFlux(web, true)],
  ])('%s', async (_, install) => {
    const web = await newScene();
    await install(web);
    expect(await web.correctDrift()).toEqual([]);
    await web.apply([deployment(main({}), { strategy: { type: 'Recreate' } }), secret({ user: 'me' })]);
    const pod = '.spec.template.spec';
    expect(await web.get(WEB, `${pod}.containers[*].name}{${pod}.containers[0].env}{${pod}.hostNetwork`)).toBe('main');
    expect(await web.get(WEB, '.spec.strategy')).toBe('{"type":"Recreate"}');
    expect(await web.get(WEB, '.metadata.managedFields[*].manager')).toBe('helm');
    expect(await web.get('secret/web', '.data')).toBe(`{"user":"${btoa('me')}"}`);
  });
});

describe.concurrent('numbers and text', () => {
  const ID = '1234567890123456789';
  const exact = (group: string, name: string, annotations = '{empty: null}'): string => `apiVersion: ${group}/v1
kind: Widget
metadata:   {name: ${name}, annotations: ${annotations}}   # as written
spec:
  id: ${ID}
  ratio: 1.0
  day: 2024-01-31
  word: "yes"
  script: |
    echo
`;
  const patching = (name: string, patch: Fields[]): RenderRequest['postRenderers'] => [
    { kustomize: { patches: [{ target: { name }, patch: JSON.stringify(patch) }] } },
  ];
  const label = [{ op: 'add', path: '/metadata/labels', value: { patched: 'yes' } }];

  test.each([false, true])('stay exact through a post-renderer, with postRenderHooks %s', async (postRenderHooks) => {
    const web = await newScene();
    const group = `${web.key.namespace}.example`;
    const crd = toYaml(widgets(group, { preset: { type: 'integer', format: 'int64', default: BigInt(ID) } }));
    const documents = [
      ...['selected', 'plain'].map((name) => exact(group, name)),
      ...['selected-hook', 'plain-hook'].map((name) => exact(group, name, '{helm.sh/hook: pre-install}')),
    ];
    const render = { postRenderers: patching('selected.*', label), postRenderHooks };
    await web.apply(documents, { render, files: { 'crds/widgets.yaml': crd } });

    const spec = `{"day":"2024-01-31","id":${ID},"preset":${ID},"ratio":1,"script":"echo\\n","word":"yes"}`;
    const all = await web.get(
      `widgets.${group}`,
      'range .items[*]}{.metadata.name} {.metadata.labels.patched} {.spec};{end',
    );
    expect(all.split(';')).toEqual([
      `plain  ${spec}`,
      `plain-hook  ${spec}`,
      `selected yes ${spec}`,
      `selected-hook ${postRenderHooks ? 'yes' : ''} ${spec}`,
      '',
    ]);
    const { manifest, hooks } = JSON.parse(await web.payload(1)) as { manifest: string; hooks: Fields[] };
    expect(manifest).toContain(documents[1]);
    expect(hooks.find(({ name }) => name === 'plain-hook')?.manifest).toContain(documents[3]?.trimEnd());
  });

  test('stay exact when drift in another field is corrected', async () => {
    const web = await newScene();
    const group = `${web.key.namespace}.example`;
    const resource = `widgets.${group}/web`;
    await web.apply([widgets(group), widget(group, { id: BigInt(ID), theirs: 1, word: 'ours' })]);
    await web.kubectl(['patch', resource, '--type=merge', `--patch={"spec": {"theirs": -${ID}, "word": "edited"}}`]);

    expect(await web.correctDrift()).toEqual([
      { state: 'corrected', what: expect.stringMatching(/differs in spec.word$/) },
    ]);
    expect(await web.get(resource, '.spec')).toBe(`{"id":${ID},"theirs":-${ID},"word":"ours"}`);
    expect(await web.correctDrift()).toEqual([]);
  });

  test('stay exact in an object that repeats a key', async () => {
    const web = await newScene();
    const account = { ...object('ServiceAccount', 'web'), secrets: [{ name: 'a' }, { name: 'a' }] };
    for (const value of ['first', '😀\n']) {
      const pod = {
        ...main({ env: [{ name: 'A' }, { name: 'A', value }] }),
        terminationGracePeriodSeconds: BigInt(ID),
      };
      await web.apply([account, deployment(pod)]);
      expect(await web.get(WEB, '..terminationGracePeriodSeconds} {..env[1].value')).toBe(`${ID} ${value.trim()}`);
    }
    expect(await web.correctDrift()).toEqual([]);
    expect(await web.get('serviceaccount/web', '.secrets[*].name')).toBe('a a');
  });

  test("a post-renderer can change a hook's policy, and leaves a hook with generateName to run", async () => {
    const web = await newScene();
    const policy = [{ op: 'add', path: '/metadata/annotations/helm.sh~1hook-delete-policy', value: 'hook-succeeded' }];
    const generated = { ...object('ConfigMap', ''), metadata: { name: '', generateName: 'made-' } };
    const documents = [object('ConfigMap', 'temporary'), generated].map((each) => hook(each, 'pre-install'));
    await web.apply(documents, { render: { postRenderers: patching('temporary', policy), postRenderHooks: true } });
    expect(await web.get('configmaps', '.items[*].metadata.name')).toMatch(/^made-\w{5}$/);
  });

  test('a null that a schema refuses is left out of an upgrade, a map can be emptied, and an unknown field is still refused', async () => {
    const web = await newScene();
    const group = `${web.key.namespace}.example`;
    const item = { type: 'object', properties: { size: { type: 'integer' } } };
    const crd = widgets(group, {
      list: { type: 'array', items: item },
      limits: { type: 'object', additionalProperties: item },
    });
    await web.apply([crd, widget(group, { list: [{ size: 1 }], limits: { 'a.b/c': { size: 1 } } })]);
    await web.apply([crd, widget(group, { list: [{ size: null }], limits: { 'a.b/c': null }, free: null })]);
    expect(await web.get(`widgets.${group}/web`, '.spec')).toBe('{"free":null,"limits":{},"list":[{}]}');

    await web.apply([crd, widget(group, { limits: { a: { size: 1 } } })]);
    await web.apply([crd, widget(group, { limits: { a: {} } })]);
    expect(await web.get(`widgets.${group}/web`, '.spec')).toBe('{"limits":{"a":{}}}');

    const env = [{ name: 'A' }, { name: 'A', valu: 'x' }];
    await expect(web.apply([deployment(main({ env }))])).rejects.toThrow(/valu/);
  });
});

describe.concurrent.each(VERSIONS)('rendering by %s', (version) => {
  test('reads a stub in place of the history, while lookup and the capabilities are live', async () => {
    const web = await newScene(version);
    const group = `${web.key.namespace}.example`;
    await web.serveWidgets(group);
    await web.kubectl(['create', 'configmap', 'found', '--from-literal=word=live']);
    const facts = [
      '.Release.Revision',
      '.Release.IsUpgrade',
      '(lookup "v1" "ConfigMap" .Release.Namespace "found").data.word',
      `.Capabilities.APIVersions.Has "${group}/v1/Widget"`,
    ];
    // A plain dry run would refuse both: an upgrade of no release, and a kind that is not served.
    const chart = await chartOf([widget('unserved.example', {})], {
      'templates/NOTES.txt': facts.map((fact) => `{{ ${fact} }}`).join(' '),
    });
    const firstDeployed = '2020-01-02T03:04:05Z';
    const request = {
      chart: chart.archive,
      values: [],
      mode: 'upgrade',
      revision: 7,
      firstDeployed,
    } as const;
    expect(await fixture.helm[version].render(web.target, request)).toMatchObject({
      release: {
        version: 7,
        info: { status: 'pending-upgrade', first_deployed: firstDeployed, notes: '7 true live true' },
      },
    });
    expect(await web.history()).toEqual([]);
  });

  test('stores other values than it rendered, so that those from Secrets are not on record', async () => {
    const web = await newScene(version);
    const documents = [{ ...object('ConfigMap', 'web'), data: { length: 'of {{ len .Values.db.password }}' } }];
    const options = {
      values: { db: { user: 'me' } },
      secretValues: { db: { password: 'hunter2' } },
      render: { omitsSecrets: true },
    };
    const files = { 'values.yaml': 'db: {password: ""}' };
    for (const revision of [1, 2]) {
      await web.apply(documents, { ...options, files });
      const payload = await web.payload(revision);
      expect(JSON.parse(payload)).toMatchObject({ config: options.values });
      expect(payload).not.toContain('hunter2');
    }
    expect(await web.get('configmap/web', '.data.length')).toBe('of 7');
  });
});
