import { expect, test } from 'vitest';
import { convertHelmRelease } from './convert';
import { convertInFiles } from './files';

const chartRef = { kind: 'OCIRepository', name: 'web' };
const helmRelease = (spec: object, rest = {}) => ({
  apiVersion: 'helm.toolkit.fluxcd.io/v2',
  kind: 'HelmRelease',
  metadata: { namespace: 'shop', name: 'web' },
  spec,
  ...rest,
});
const convert = (spec: object, rest = {}) => convertHelmRelease(helmRelease({ chartRef, ...spec }, rest));
const both = (settings: object) => ({ install: settings, upgrade: settings });

const STOP = { retries: 0, whenExhausted: 'Stop' };
const DEFAULTS = {
  chart: { sourceRef: chartRef },
  adopt: true,
  crds: 'Create',
  takeOver: true,
  remediation: STOP,
  flux: { originLabels: true },
  postRenderHooks: true,
};

test.each([
  [{}, {}],
  [{ suspend: null, values: null, install: {} }, {}],
  [{ targetNamespace: 'bank' }, { releaseName: 'bank-web', targetNamespace: 'bank' }],
  [{ targetNamespace: '${NS}' }, { releaseName: '${NS}-web', targetNamespace: '${NS}' }],
  [{ install: { createNamespace: true } }, {}],
  [
    { suspend: '${PAUSED}', interval: '${EVERY}' },
    { suspend: '${PAUSED}', interval: '${EVERY}' },
  ],
  [both({ disableWait: true }), { wait: false }],
  [{ upgrade: { disableWait: true, disableHooks: true } }, { upgrade: { wait: false, skipHooks: true } }],
  [
    both({ disableSchemaValidation: true, disableTakeOwnership: true }),
    { skipSchemaValidation: true, takeOver: undefined },
  ],
  [both({ disableWaitForJobs: true }), { health: { ignore: [{ group: 'batch', kind: 'Job' }] } }],
  [both({ crds: 'CreateReplace' }), { crds: 'CreateReplace' }],
  [{ install: { skipCRDs: true } }, { install: { crds: 'Skip' } }],
  [{ install: { timeout: '300s' }, upgrade: { timeout: '1h' } }, { upgrade: { timeout: '1h' } }],
  [
    { uninstall: { disableHooks: true, disableWait: true, timeout: '1h' } },
    { deletion: { skipHooks: true, timeout: '1h' } },
  ],
  [{ uninstall: { disableWait: false } }, {}],
  [both({ remediation: { retries: 2 } }), { remediation: { ...STOP, retries: 2, rollback: true } }],
  [both({ remediation: { retries: -1 } }), { remediation: { whenExhausted: 'Continue', rollback: true } }],
  [{ upgrade: { remediation: { remediateLastFailure: true } } }, { remediation: { ...STOP, rollback: true } }],
  [
    { upgrade: { remediation: { retries: 2, remediateLastFailure: false } } },
    { remediation: { ...STOP, retries: 2, rollback: true, keepLastFailure: true }, install: { remediation: STOP } },
  ],
  [
    both({ strategy: { name: 'RetryOnFailure' }, remediation: { retries: 2 } }),
    { remediation: { whenExhausted: 'Continue', retryInterval: '5m' } },
  ],
  [
    { healthCheckExprs: [{ apiVersion: 'db.io/v1', kind: 'Db', inProgress: 'a', current: 'b', failed: 'c' }] },
    { health: { rules: [{ group: 'db.io', kind: 'Db', current: '!(a) && (b)', failed: '!(a) && (c)' }] } },
  ],
])('%j becomes %j with no loss', (spec, converted) => {
  const { release, losses } = convert(spec);
  expect(release.spec).toEqual({ ...DEFAULTS, ...converted });
  expect(losses).toEqual([]);
});

test.each([
  [{ valeus: {} }, 'UnknownField spec.valeus'],
  [{ 'upgrade.force': true }, 'UnknownField spec.upgrade.force'],
  [{ upgrade: { remediation: { retry: 1 } } }, 'UnknownField spec.upgrade.remediation.retry'],
  [{ valuesFrom: [{ kind: 'Secret', name: 'a', key: 'b' }] }, 'UnknownField spec.valuesFrom[0].key'],
  [{ postRenderers: [{ kustomize: { labels: [] } }] }, 'UnknownField spec.postRenderers[0].kustomize.labels'],
  [{ upgrade: { remediation: { retries: '${N}' } } }, 'Variable spec.upgrade.remediation.retries'],
  [{ upgrade: { disableWait: 'true' } }, 'Invalid spec.upgrade.disableWait'],
  [{ upgrade: 'fast' }, 'Invalid spec.upgrade'],
  [{ maxHistory: 5000 }, 'Invalid spec.maxHistory'],
  [{ upgrade: { force: true } }, 'Unsupported spec.upgrade.force'],
  [{ upgrade: { preserveValues: true } }, 'Unsupported spec.upgrade.preserveValues'],
  [{ upgrade: { disableSchemaValidation: true } }, 'Unsupported spec.upgrade.disableSchemaValidation'],
  [{ upgrade: { disableWaitForJobs: true } }, 'Unsupported spec.upgrade.disableWaitForJobs'],
  [
    { upgrade: { remediation: { retries: 1, strategy: 'uninstall' } } },
    'Unsupported spec.upgrade.remediation.strategy',
  ],
  [
    { install: { remediation: { remediateLastFailure: true } } },
    'Unsupported spec.install.remediation.remediateLastFailure',
  ],
  [{ test: { enable: true, ignoreFailures: true } }, 'Unsupported spec.test.ignoreFailures'],
  [{ dependsOn: [{ name: 'db', readyExpr: 'true' }] }, 'Unsupported spec.dependsOn[0].readyExpr'],
  [{ kubeConfig: { configMapRef: { name: 'eks' } } }, 'Unsupported spec.kubeConfig.configMapRef'],
])('%j is named: %s', (spec, loss) => {
  expect(convert(spec).losses.map(({ type, field }) => `${type} ${field}`)).toEqual([loss]);
});

test('a HelmRelease for another cluster never becomes a Release for this one', () => {
  expect(convert({ kubeConfig: { configMapRef: { name: 'eks' } } }).release.spec.kubeConfig).toBeDefined();
});

test("a live HelmRelease loses what tools wrote on it, and the plunger's suspension", () => {
  const metadata = {
    ...{ namespace: 'shop', name: 'web', uid: '1', finalizers: ['finalizers.fluxcd.io'] },
    labels: { team: 'shop', 'kustomize.toolkit.fluxcd.io/name': 'apps' },
    annotations: { 'belay.dev/suspended': 'true', 'kubectl.kubernetes.io/last-applied-configuration': '{}' },
  };
  const { release } = convert({ suspend: true }, { metadata, status: {} });
  expect(release.metadata).toEqual({ namespace: 'shop', name: 'web', labels: { team: 'shop' } });
  expect(release.spec).toEqual({ ...DEFAULTS, releaseName: 'web' });
});

test("a live HelmRelease's owner is named as lost, and one in a file is kept", () => {
  const metadata = { name: 'web', ownerReferences: [{ kind: 'Tenant', name: 'shop' }] };
  const live = convert({}, { metadata: { ...metadata, uid: '1' } });
  expect(live.release.metadata).toEqual({ name: 'web' });
  expect(live.losses).toMatchObject([{ field: 'metadata.ownerReferences' }]);
  expect(convert({}, { metadata })).toMatchObject({ release: { metadata }, losses: [] });
});

test('a beta version has more lists of patches, and post-renders no hook', () => {
  const kustomize = {
    patchesJson6902: [{ target: { kind: 'Job' }, patch: [{ op: 'add', path: '/a', value: 9007199254740993n }] }],
    patches: [{ patch: 'b' }],
    patchesStrategicMerge: [{ kind: 'Pod' }],
  };
  const { release, losses } = convert(
    { postRenderers: [{ kustomize }] },
    { apiVersion: 'helm.toolkit.fluxcd.io/v2beta1' },
  );
  const patches = [
    { patch: '{"kind": "Pod"}' },
    { patch: 'b' },
    { target: { kind: 'Job' }, patch: '[{"op": "add", "path": "/a", "value": 9007199254740993}]' },
  ];
  expect(release.spec).toEqual({
    ...DEFAULTS,
    postRenderHooks: undefined,
    postRenderers: [{ kustomize: { patches } }],
  });
  expect(losses).toEqual([]);
});

const url = 'https://charts.example.com';
const repository = (spec = {}, namespace = 'shop') => ({
  apiVersion: 'source.toolkit.fluxcd.io/v1',
  kind: 'HelmRepository',
  metadata: { namespace, name: 'charts' },
  spec: { url, ...spec },
});
const template = (fields = {}, namespace?: string) => ({
  interval: '1h',
  chart: { spec: { chart: 'app', sourceRef: { kind: 'HelmRepository', name: 'charts', namespace }, ...fields } },
});
const login = { secretRef: { name: 'login' } };

test.each([
  [template(), [repository(login)], { repository: url, name: 'app', version: '*', ...login }],
  [
    template({ version: '1.x' }, 'flux'),
    [repository({ url: 'oci://registry', type: 'oci', insecure: true }, 'flux')],
    { repository: 'oci://registry', name: 'app', version: '1.x', plainHttp: true },
  ],
])('a plain repository is read without source-controller', (spec, known, chart) => {
  const { release, sources } = convertHelmRelease(helmRelease(spec), known);
  expect([release.spec.chart, sources]).toEqual([chart, []]);
});

test.each([
  ['it is not known', template(), [repository({}, 'other')]],
  ['overlays differ', template(), [repository(), repository({ url: `${url}/staging` })]],
  ['it signs in to a cloud', template(), [repository({ provider: 'aws' })]],
  ['its URL has a variable', template(), [repository({ url: 'https://${HOST}' })]],
  ['it has two Secrets', template(), [repository({ ...login, certSecretRef: { name: 'ca' } })]],
  ['its Secret is elsewhere', template({}, 'flux'), [repository(login, 'flux')]],
  ['signatures are checked', template({ verify: { provider: 'cosign' } }), [repository()]],
  ['it has values files', template({ valuesFiles: ['values-prod.yaml'] }), [repository()]],
])('the chart of a repository gets a HelmChart if %s', (_, spec, known) => {
  const { release, sources, losses } = convertHelmRelease(helmRelease(spec), known);
  const { sourceRef, ...fields } = spec.chart.spec;
  const { namespace, ...local } = sourceRef;
  const name = namespace ? 'shop-web-chart' : 'web-chart';
  expect(release.spec.chart).toEqual({ sourceRef: { kind: 'HelmChart', name, namespace } });
  expect(sources).toMatchObject([{ metadata: { name, namespace: namespace ?? 'shop' } }]);
  expect([sources[0].spec, losses]).toEqual([{ ...fields, sourceRef: local, interval: '1h' }, []]);
});

function patched(base: object | undefined, patch: object) {
  const object = helmRelease(patch);
  const bases = base ? [{ path: 'base/web.yaml', object: helmRelease(base) }] : [];
  return convertInFiles([
    ...bases,
    { path: 'sources.yaml', object: repository() },
    { path: 'prod/web.yaml', object },
  ]).get(object);
}

test.each([
  [template(), { values: { a: null } }, { values: { a: null } }],
  [template({ version: '1.0.0' }), { chart: { spec: { version: '1.0.0' } } }, { chart: { version: '1.0.0' } }],
  [
    { ...template(), ...both({ disableWait: true }) },
    { upgrade: { disableWait: false } },
    { wait: null, install: { wait: false } },
  ],
  [template(), { targetNamespace: 'bank' }, { targetNamespace: 'bank', releaseName: 'bank-web' }],
  [undefined, { timeout: '1h' }, { timeout: '1h' }],
])('over %j, the patch %j becomes %j', (base, patch, spec) => {
  expect(patched(base, patch)).toMatchObject({ isPatch: true, sources: [], losses: [] });
  expect(patched(base, patch).release.spec).toEqual(spec);
});

test('a patch that depends on a base that is not given says so', () => {
  const { release, losses } = patched(undefined, { chart: { spec: { version: '2.0.0' } } });
  expect([release.spec, losses.map(({ field }) => field)]).toEqual([{ chart: { version: '2.0.0' } }, ['spec.chart']]);
});
